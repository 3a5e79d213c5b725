package signin

import (
	"net/http"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
)

// cookieName names the session cookie, which the gate and the console share.
const cookieName = "edgelink_session"

// SessionToken returns the token in the request's session cookie, or "" if there is no such cookie.
func SessionToken(r *http.Request) string {
	if cookie, err := r.Cookie(cookieName); err == nil {
		return cookie.Value
	}
	return ""
}

// SetCookie stores the session in the browser's cookie. A zero session deletes the cookie.
func SetCookie(w http.ResponseWriter, s accounts.Session, secure bool) {
	cookie := &http.Cookie{
		Name:     cookieName,
		Value:    s.Token,
		Path:     "/",
		Expires:  s.ExpiresAt,
		HttpOnly: true,
		Secure:   secure,
		SameSite: http.SameSiteLaxMode,
	}
	if s.Token == "" {
		cookie.MaxAge = -1
	}
	http.SetCookie(w, cookie)
}
