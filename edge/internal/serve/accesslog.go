package serve

// Without nginx, the handler writes x.visit to the spool itself. Behind nginx, nginx writes the access log, so the
// handler passes the same values to it in response headers, which visitors never see.

// logLink logs the response under the link's name. The response then counts towards the link's hot set rank and, if
// it is a redirect, as a click.
func (x *exchange) logLink() {
	x.visit.Link = x.rec.LogName()
	if x.behindNginx() {
		x.w.Header().Set("X-Edgelink-Link", x.visit.Link)
	}
}

// logTarget gives the access log a target other than the answer's Location.
func (x *exchange) logTarget(target string) {
	x.visit.Target = target
	if x.behindNginx() {
		x.w.Header().Set("X-Edgelink-Target", target)
	}
}
