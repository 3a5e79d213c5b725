package serve

import (
	"io"
	"net/http"
	"time"

	"github.com/edgelink/edgelink/internal/page"
)

func (x *exchange) redirect(status int, location string) int {
	x.w.Header().Set("Location", location)
	x.w.WriteHeader(status)
	return status
}

func (x *exchange) unavailable() int {
	page.SetRetryAfter(x.w, 2*time.Second)
	return unavailable.Send(x.w, x.r, http.StatusServiceUnavailable)
}

func (x *exchange) wrongMethod(takesPost bool) int {
	allowed := "GET, HEAD"
	if takesPost {
		allowed += ", POST"
	}
	x.w.Header().Set("Allow", allowed)
	return plain(x.w, http.StatusMethodNotAllowed, "Only these methods are allowed: "+allowed+".\n")
}

func tooLong(w http.ResponseWriter) int {
	return plain(w, http.StatusRequestURITooLong, "The address is too long for a short link.\n")
}

func plain(w http.ResponseWriter, status int, text string) int {
	return write(w, status, "text/plain; charset=utf-8", text)
}

func write(w http.ResponseWriter, status int, contentType, text string) int {
	w.Header().Set("Content-Type", contentType)
	w.WriteHeader(status)
	_, _ = io.WriteString(w, text) // a visitor who has left is no error
	return status
}
