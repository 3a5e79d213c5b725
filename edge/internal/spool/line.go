package spool

import (
	"bytes"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/edgelink/edgelink/internal/link"
)

// version is the first field of a line. nginx/log.conf has the same format.
const version = "1"

// LinkName returns how the log names a link: its id, then its key.
func LinkName(r link.Record) string { return strconv.FormatInt(r.ID, 10) + ":" + r.Key.String() }

// A Visit is a request and its answer.
type Visit struct {
	Request *http.Request
	Time    time.Time
	Status  int
	// Link is the [LinkName] of the link that answered, if any did.
	Link   string
	Target string
}

func (v Visit) appendTo(line []byte) []byte {
	r := v.Request
	peer, _, _ := net.SplitHostPort(r.RemoteAddr)
	ms := v.Time.UnixMilli()
	line = fmt.Appendf(line, "%s\t%d.%03d\t%d", version, ms/1000, ms%1000, v.Status)
	for _, field := range [...]string{
		v.Link, v.Target, r.Method, peer, r.Header.Get("X-Forwarded-For"), r.URL.RawQuery,
		r.Referer(), r.UserAgent(), r.Header.Get("Sec-Purpose"),
	} {
		line = appendEscaped(append(line, '\t'), field)
	}
	return append(line, '\n')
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

// linkKey returns the key of the link that answered, which is empty if none did.
func linkKey(line []byte) (key []byte, ok bool) {
	var fields [4][]byte // version, time, status, link
	for i := range fields {
		if fields[i], line, ok = bytes.Cut(line, []byte{'\t'}); !ok {
			return nil, false
		}
	}
	name := fields[3]
	colon := bytes.IndexByte(name, ':')
	return name[colon+1:], string(fields[0]) == version && (colon > 0 || len(name) == 0)
}
