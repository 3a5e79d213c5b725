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

func (x *exchange) sendUnavailable() int {
	page.SetRetryAfter(x.w, 2*time.Second)
	return x.sendPage(page.Page{Kind: page.Unavailable}, http.StatusServiceUnavailable)
}

func (x *exchange) sendMethodNotAllowed(takesPost bool) int {
	allowed := "GET, HEAD"
	if takesPost {
		allowed += ", POST"
	}
	x.w.Header().Set("Allow", allowed)
	return sendText(x.w, http.StatusMethodNotAllowed, "Only these methods are allowed: "+allowed+".\n")
}

func sendURITooLong(w http.ResponseWriter) int {
	return sendText(w, http.StatusRequestURITooLong, "The address is too long for a short link.\n")
}

func sendText(w http.ResponseWriter, status int, text string) int {
	return sendBody(w, status, "text/plain; charset=utf-8", text)
}

func sendBody(w http.ResponseWriter, status int, contentType, text string) int {
	w.Header().Set("Content-Type", contentType)
	w.WriteHeader(status)
	_, _ = io.WriteString(w, text) // A write fails only if the visitor has disconnected.
	return status
}
