package spool

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/edgelink/edgelink/internal/link"
)

// version is the first field of a line. nginx/log.conf has the same format.
const version = "1"

// The fields of a line.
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
	fieldTier
	fields
)

// Headers names the headers in which proxies give a visitor's address, country,
// region and city, in that order. A name may be empty.
type Headers [fieldTier - Forwarded]string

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

// LinkName returns how the log names a link: its id, then its key.
func LinkName(r link.Record) string { return strconv.FormatInt(r.ID, 10) + ":" + r.Key.String() }

// ParseLinkName is the inverse of [LinkName].
func ParseLinkName(name string) (id int64, key link.Key, ok bool) {
	number, rest, _ := strings.Cut(name, ":")
	id, err := strconv.ParseInt(number, 10, 64)
	key, ok = link.ParseKey(rest)
	return id, key, ok && err == nil
}

// A Visit is a request and its answer.
type Visit struct {
	Request *http.Request
	Time    time.Time
	Status  int
	// Link is the [LinkName] of the link that answered, if any did.
	Link   string
	Target string
	// Tier is empty if nothing was looked up.
	Tier string
}

func (v Visit) appendTo(line []byte, headers Headers) []byte {
	r := v.Request
	peer, _, _ := net.SplitHostPort(r.RemoteAddr)
	ms := v.Time.UnixMilli()
	line = fmt.Appendf(line, "%s\t%d.%03d\t%d", version, ms/1000, ms%1000, v.Status)
	for _, field := range [...]string{v.Link, v.Target, r.Method, peer, r.URL.RawQuery, r.Referer(), r.UserAgent(), PurposeOf(r)} {
		line = appendEscaped(append(line, '\t'), field)
	}
	for _, value := range headers.Values(r) {
		line = appendEscaped(append(line, '\t'), value)
	}
	return append(append(append(line, '\t'), v.Tier...), '\n')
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

// Parse fills the line from its text, and reports whether that is a good one. A
// line that a full disk has cut short runs into the next, and has too many fields.
func (l *Line) Parse(text []byte) bool {
	text, whole := bytes.CutSuffix(text, []byte{'\n'})
	for i := range fields - 1 {
		var found bool
		if l.Field[i], text, found = bytes.Cut(text, []byte{'\t'}); !found {
			return false
		}
	}
	l.Field[fields-1], l.Time = text, 0
	for _, c := range l.Field[fieldTime] { // seconds with three decimals
		if '0' <= c && c <= '9' {
			l.Time = 10*l.Time + int64(c-'0')
		} else if c != '.' {
			return false
		}
	}
	return whole && string(l.Field[fieldVersion]) == version && bytes.IndexByte(text, '\t') < 0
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
	for range Link + 1 {
		key, text, _ = bytes.Cut(text, []byte{'\t'})
	}
	_, key, _ = bytes.Cut(key, []byte{':'})
	return key
}

// TierOf returns the tier that a line names. nginx names none for Lua's own answers.
func TierOf(text []byte) []byte {
	return bytes.TrimSuffix(text[bytes.LastIndexByte(text, '\t')+1:], []byte{'\n'})
}
