package signin

import (
	"net/http"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
)

// cookieName is that of the session which the gate and the console share.
const cookieName = "edgelink_session"

// SessionToken returns that of a browser's session, or "".
func SessionToken(r *http.Request) string {
	if cookie, err := r.Cookie(cookieName); err == nil {
		return cookie.Value
	}
	return ""
}

// SetCookie has a browser keep a session or, if that is zero, forget the one that it has.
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
