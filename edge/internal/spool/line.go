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

// The fields of a line. A new one goes at the end, here and in nginx/log.conf, which raises [version].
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
	// Purpose is the headers that mark a prefetch, one after the other.
	Purpose
	// The next four are the [Headers].
	Forwarded
	Country
	Region
	City
	fieldVia
	fieldTook
	fieldTier
	fields
)

// Headers names the headers in which proxies give a visitor's address and place.
// A name may be empty.
type Headers [fieldVia - Forwarded]string

// The indices of [Headers], in the order of their fields.
const (
	ClientHeader = iota
	CountryHeader
	RegionHeader
	CityHeader
)

// Values returns what a request has in the headers.
func (h Headers) Values(r *http.Request) (values [len(Headers{})]string) {
	for i, name := range h {
		if name != "" {
			values[i] = strings.Join(r.Header.Values(name), ", ")
		}
	}
	return values
}

// PurposeOf returns a request's field [Purpose].
func PurposeOf(r *http.Request) string {
	return r.Header.Get("Sec-Purpose") + r.Header.Get("Purpose") + r.Header.Get("X-Purpose") + r.Header.Get("X-Moz")
}

// A Visit is a request and its answer.
type Visit struct {
	Request *http.Request
	// Time is when the answer was given.
	Time   time.Time
	Took   time.Duration
	Status int
	// Link is the [link.Record.LogName] of the link that answered, if any did.
	Link   string
	Target string
	// Via is as in [visitor.Route].
	Via string
	// Tier is empty if nothing was looked up.
	Tier string
}

func (v Visit) appendTo(line []byte, headers Headers) []byte {
	r := v.Request
	peer, _, _ := net.SplitHostPort(r.RemoteAddr)
	ms := v.Time.UnixMilli()
	line = fmt.Appendf(line, "%d\t%d.%03d\t%d", version, ms/1000, ms%1000, v.Status)
	for _, field := range [...]string{v.Link, v.Target, r.Method, peer, r.URL.RawQuery, r.Referer(), r.UserAgent(), PurposeOf(r)} {
		line = appendEscaped(append(line, '\t'), field)
	}
	for _, value := range headers.Values(r) {
		line = appendEscaped(append(line, '\t'), value)
	}
	took := v.Took.Milliseconds()
	return fmt.Appendf(appendEscaped(append(line, '\t'), v.Via), "\t%d.%03d\t%s\n", took/1000, took%1000, v.Tier)
}

// appendEscaped escapes as nginx does: like JSON, but leaving bytes that are not
// UTF-8 as they are. Tabs are the only control bytes that net/http lets in.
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

// Text returns a field without its escapes, as valid UTF-8.
func Text(field []byte) string {
	if bytes.IndexByte(field, '\\') < 0 && utf8.Valid(field) {
		return string(field)
	}
	var text string
	_ = json.Unmarshal(slices.Concat([]byte{'"'}, field, []byte{'"'}), &text) // what no writer produces stays empty
	return text
}

// A Line is the fields of a line, still escaped. They point into the text.
type Line struct {
	Field [fields][]byte
	// Time is in Unix milliseconds.
	Time int64
}

// Parse fills the line from its text, and reports whether that is a whole line of any version.
func (l *Line) Parse(text []byte) bool {
	text, whole := bytes.CutSuffix(text, []byte{'\n'})
	if !whole || !split(text, l.Field[:]) {
		return false
	}
	l.Time = digits(l.Field[fieldTime])
	return l.Time >= 0
}

// digits reads a number without its point, which makes milliseconds of nginx's seconds.
// It returns -1 for any other text.
func digits(field []byte) (n int64) {
	for _, c := range field {
		if '0' <= c && c <= '9' {
			n = 10*n + int64(c-'0')
		} else if c != '.' {
			return -1
		}
	}
	return n
}

// Route returns how the request came.
func (l *Line) Route() visitor.Route {
	return visitor.Route{
		Peer:      string(l.Field[Peer]),
		Forwarded: string(l.Field[Forwarded]),
		CDNInfo:   string(l.Field[fieldVia]),
	}
}

// IsClick reports whether a link sent the visitor on.
func (l *Line) IsClick() bool {
	return len(l.Field[Link]) > 0 && bytes.HasPrefix(l.Field[fieldStatus], []byte("30"))
}

// NoTarget is the [Target] of a request for a code that no link has.
const NoTarget = "-"

// IsMiss reports whether the request was one.
func (l *Line) IsMiss() bool { return string(l.Field[Target]) == NoTarget }

// linkKey returns the key of the link that answered, which is empty if none did.
// It is all that ranking needs of a line, and much quicker than [Line.Parse].
func linkKey(text []byte) (key []byte) {
	_, key, _ = bytes.Cut(fieldOf(text, Link), []byte{':'})
	return key
}

// Outcome returns how a request ended, much quicker than [Line.Parse]. nginx names no tier
// for Lua's own answers. Of a damaged line, the status is mostly none that there is.
func Outcome(text []byte) (status, millis int, tier []byte) {
	text = bytes.TrimSuffix(text, []byte{'\n'})
	for range declaredFields(text) - (fieldTier + 1) { // the fields that later versions have added
		text = text[:max(0, bytes.LastIndexByte(text, '\t'))]
	}
	last := bytes.LastIndexByte(text, '\t')
	if last < 0 {
		return 0, 0, nil
	}
	took := text[bytes.LastIndexByte(text[:last], '\t')+1 : last]
	return int(digits(fieldOf(text, fieldStatus))), int(digits(took)), text[last+1:]
}

// fieldOf returns one of a line's first fields, without reading the rest.
func fieldOf(text []byte, index int) (field []byte) {
	for range index + 1 {
		field, text, _ = bytes.Cut(text, []byte{'\t'})
	}
	return field
}
