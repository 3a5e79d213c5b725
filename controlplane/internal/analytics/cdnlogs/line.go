package cdnlogs

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// A request is a line of a CDN's log.
type request struct {
	ID        scalar `json:"id"`
	Time      scalar `json:"time"`
	Host      scalar `json:"host"`
	Path      scalar `json:"path"`
	Method    scalar `json:"method"`
	Status    scalar `json:"status"`
	Cache     scalar `json:"cache"`
	IP        scalar `json:"ip"`
	UserAgent scalar `json:"user_agent"`
	Referrer  scalar `json:"referrer"`
	Country   scalar `json:"country"`
	Purpose   scalar `json:"purpose"`
	Location  scalar `json:"location"`
}

// A logpush is a request with the field names of Cloudflare's HTTP requests dataset.
type logpush struct {
	RayID, EdgeStartTimestamp, ClientRequestHost, ClientRequestURI, ClientRequestMethod, EdgeResponseStatus scalar
	CacheCacheStatus, ClientIP, ClientRequestUserAgent, ClientRequestReferer, ClientCountry                 scalar

	RequestHeaders struct {
		Purpose scalar `json:"sec-purpose"`
	}
	ResponseHeaders struct{ Location scalar }
	// Content is the only field of the file with which Logpush tests a new destination.
	Content scalar
}

// A scalar is a string or a number. It is empty where a log has "-" or null for a value that the request lacked.
type scalar string

func (s *scalar) UnmarshalJSON(data []byte) (err error) {
	text := string(data)
	if data[0] == '"' {
		err = json.Unmarshal(data, &text)
	}
	text = strings.TrimSpace(text)
	if text != "-" && text != "null" && text != "(null)" {
		*s = scalar(text)
	}
	return err
}

var errTestLine = errors.New("the line only tests the destination")

func parse(text []byte) (r request, at time.Time, _ error) {
	var line struct {
		request
		logpush
	}
	if err := json.Unmarshal(text, &line); err != nil {
		return r, at, errors.New("it is not a JSON object; each request is one, on a line of its own")
	}
	r = line.request
	c := line.logpush
	if c.RayID+c.ClientRequestHost+c.EdgeStartTimestamp != "" {
		r = request{
			ID:        c.RayID,
			Time:      c.EdgeStartTimestamp,
			Host:      c.ClientRequestHost,
			Path:      c.ClientRequestURI,
			Method:    c.ClientRequestMethod,
			Status:    c.EdgeResponseStatus,
			Cache:     c.CacheCacheStatus,
			IP:        c.ClientIP,
			UserAgent: c.ClientRequestUserAgent,
			Referrer:  c.ClientRequestReferer,
			Country:   c.ClientCountry,
			Purpose:   c.RequestHeaders.Purpose,
			Location:  c.ResponseHeaders.Location,
		}
	} else if c.Content != "" && r == (request{}) {
		return r, at, errTestLine
	}
	required := []struct {
		value scalar
		names string
	}{
		{value: r.ID, names: "id (RayID)"},
		{value: r.Time, names: "time (EdgeStartTimestamp)"},
		{value: r.Host, names: "host (ClientRequestHost)"},
		{value: r.Path, names: "path (ClientRequestURI)"},
		{value: r.Status, names: "status (EdgeResponseStatus)"},
		{value: r.Cache, names: "cache (CacheCacheStatus)"},
	}
	for _, field := range required {
		if field.value == "" {
			return r, at, fmt.Errorf("it has no %s", field.names)
		}
	}
	r.Status = scalar(strings.TrimSuffix(string(r.Status), ".0"))
	if strings.Trim(string(r.Status), "0123456789") != "" {
		return r, at, fmt.Errorf("its status %.20q is not a number", r.Status)
	}
	at, err := parseTime(string(r.Time))
	return r, at, err
}

// parseTime parses an RFC 3339 time, or a Unix time in any unit from seconds to nanoseconds.
func parseTime(text string) (time.Time, error) {
	number, err := strconv.ParseFloat(text, 64)
	if err == nil && number > 0 && number < 1e20 {
		for number >= 1e11 {
			number /= 1000
		}
		return time.UnixMilli(int64(number*1000 + .001)), nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05Z0700"} {
		if at, err := time.Parse(layout, strings.Replace(text, " ", "T", 1)); err == nil {
			return at, nil
		}
	}
	return time.Time{}, fmt.Errorf("its time %.40q is neither RFC 3339, with a zone, nor a Unix time", text)
}

// isCachedRedirect reports whether the CDN sent a redirect without asking an edge, which would have counted it.
// Fastly's HITPASS and Varnish's hitmiss mean that an edge was asked.
func (r request) isCachedRedirect() bool {
	cache := strings.ToLower(string(r.Cache))
	cached := cache == "hit" || cache == "stale" || cache == "updating" ||
		strings.HasPrefix(cache, "hit-") && !strings.Contains(cache, "synth")
	return cached && len(r.Status) == 3 && strings.HasPrefix(string(r.Status), "30")
}

// codeAndQuery splits the path into a code and a query. Both are empty if the path cannot be parsed.
func (r request) codeAndQuery() (code, query string) {
	if u, err := url.ParseRequestURI(string(r.Path)); err == nil {
		return strings.TrimPrefix(u.Path, "/"), u.RawQuery
	}
	return "", ""
}

func (r request) client() netip.Addr {
	addr, _ := netip.ParseAddr(string(r.IP)) // An address that cannot be parsed counts as unknown.
	return addr.Unmap().WithZone("")
}

func (r request) method() []byte { return []byte(strings.ToUpper(cmp.Or(string(r.Method), "GET"))) }
