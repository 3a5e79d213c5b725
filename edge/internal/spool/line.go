package spool

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/edgelink/edgelink/internal/visitor"
)

// The indices of a line's fields. Add a new field at the end, here and in nginx/log.conf. That increments [version].
const (
	fieldVersion = iota
	fieldTime
	fieldStatus
	Link
	Target
	Method
	Peer
	Query
	Referrer
	UserAgent
	// Purpose is the concatenated values of the headers that mark a prefetch.
	Purpose
	// The next four fields are the values of the [Headers].
	Forwarded
	Country
	Region
	City
	fieldVia
	fieldTook
	fieldTier
	// fieldCount is the number of fields in a line.
	fieldCount
)

// Headers names the request headers in which proxies send a visitor's address and location.
// An empty name means that the header is not configured.
type Headers [fieldVia - Forwarded]string

// The indices of [Headers], in the order of their fields.
const (
	ClientHeader = iota
	CountryHeader
	RegionHeader
	CityHeader
)

// Values returns a request's value for each of the headers.
func (h Headers) Values(r *http.Request) (values [len(Headers{})]string) {
	for i, name := range h {
		if name != "" {
			values[i] = strings.Join(r.Header.Values(name), ", ")
		}
	}
	return values
}

// PurposeOf returns the value of the [Purpose] field for a request.
func PurposeOf(r *http.Request) string {
	return r.Header.Get("Sec-Purpose") + r.Header.Get("Purpose") + r.Header.Get("X-Purpose") + r.Header.Get("X-Moz")
}

// A Visit is a request and its response, as they are logged.
type Visit struct {
	Request *http.Request
	// Time is when the response was sent.
	Time   time.Time
	Took   time.Duration
	Status int
	// Link is the [link.Record.LogName] of the link that matched, or empty if none did.
	Link   string
	Target string
	// Via is the value of [visitor.Route.CDNInfo].
	Via string
	// Tier names the cache tier that answered. It is empty if no link was looked up.
	Tier string
}

// appendTo appends the visit as one log line, in the same format as nginx/log.conf.
func (v Visit) appendTo(line []byte, headers Headers) []byte {
	r := v.Request
	peer, _, _ := net.SplitHostPort(r.RemoteAddr)
	ms := v.Time.UnixMilli()
	line = fmt.Appendf(line, "%d\t%d.%03d\t%d", version, ms/1000, ms%1000, v.Status)
	values := [...]string{v.Link, v.Target, r.Method, peer, r.URL.RawQuery, r.Referer(), r.UserAgent(), PurposeOf(r)}
	for _, field := range values {
		line = appendEscaped(append(line, '\t'), field)
	}
	for _, value := range headers.Values(r) {
		line = appendEscaped(append(line, '\t'), value)
	}
	line = appendEscaped(append(line, '\t'), v.Via)
	took := v.Took.Milliseconds()
	return fmt.Appendf(line, "\t%d.%03d\t%s\n", took/1000, took%1000, v.Tier)
}

// appendEscaped escapes a field as nginx does: like JSON, but bytes that are not valid UTF-8 are left as they are.
// The tab is the only control byte that needs escaping, because net/http rejects the others.
func appendEscaped(line []byte, field string) []byte {
	for _, c := range []byte(field) {
		switch c {
		case '"', '\\':
			line = append(line, '\\', c)
		case '\t':
			line = append(line, '\\', 't')
		default:
			line = append(line, c)
		}
	}
	return line
}

// Text unescapes a field and returns it as valid UTF-8.
func Text(field []byte) string {
	if bytes.IndexByte(field, '\\') < 0 && utf8.Valid(field) {
		return string(field)
	}
	var text string
	// Only a damaged field fails to decode. It is returned as empty.
	_ = json.Unmarshal(slices.Concat([]byte{'"'}, field, []byte{'"'}), &text)
	return text
}

// A Line is a parsed log line. Its fields are still escaped, and alias the text that was parsed.
type Line struct {
	Field [fieldCount][]byte
	// Time is in Unix milliseconds.
	Time int64
}

// Parse splits text into the line's fields. It reports whether text is a complete line of any format version.
func (l *Line) Parse(text []byte) bool {
	text, whole := bytes.CutSuffix(text, []byte{'\n'})
	if !whole || !splitFields(text, l.Field[:]) {
		return false
	}
	l.Time = parseDigits(l.Field[fieldTime])
	return l.Time >= 0
}

// parseDigits parses a number and ignores its decimal point, which turns nginx's seconds ("1.250") into milliseconds.
// It returns -1 if the field has any other character.
func parseDigits(field []byte) (n int64) {
	for _, c := range field {
		if '0' <= c && c <= '9' {
			n = 10*n + int64(c-'0')
		} else if c != '.' {
			return -1
		}
	}
	return n
}

// Route returns the fields from which the client's address is resolved.
func (l *Line) Route() visitor.Route {
	return visitor.Route{
		Peer:      string(l.Field[Peer]),
		Forwarded: string(l.Field[Forwarded]),
		CDNInfo:   string(l.Field[fieldVia]),
	}
}

// IsClick reports whether a link sent the visitor on: with a redirect, or with a page that stands in for one.
func (l *Line) IsClick() bool {
	return len(l.Field[Link]) > 0 && isClick(l.Field[fieldStatus], l.Field[Target])
}

// isClick is [Line.IsClick] for the fields of a line that names a link. A gate's page has no target.
func isClick(status, target []byte) bool {
	return bytes.HasPrefix(status, []byte("30")) || string(status) == "200" && len(target) > 0
}

// NoTarget is the [Target] of a request for a code that no link has.
const NoTarget = "-"

// IsMiss reports whether the request was for a code that no link has.
func (l *Line) IsMiss() bool { return string(l.Field[Target]) == NoTarget }
