package serve

// Behind nginx, what the access log needs goes to it in headers.

// logLink makes the answer count for the link's rank and, if it is a redirect, as its click.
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
