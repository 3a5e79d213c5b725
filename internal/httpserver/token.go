package httpserver

import (
	"crypto/subtle"
	"net/http"
	"strings"
)

// BearerToken returns the token in a request's Authorization header, or "".
func BearerToken(r *http.Request) string {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}

// HasToken reports whether a request carries the given bearer token. No request carries an empty one.
func HasToken(r *http.Request, token string) bool {
	return token != "" && subtle.ConstantTimeCompare([]byte(BearerToken(r)), []byte(token)) == 1
}
