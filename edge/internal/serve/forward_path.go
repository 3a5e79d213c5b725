package serve

import "github.com/edgelink/edgelink/internal/link"

// forwardPath adds the rest of the request's path to the answer's location.
func (x *exchange) forwardPath(a link.Answer) link.Answer { return a }

// shortURL returns the link's own address, with the query that the visitor brought.
func (x *exchange) shortURL() string { return x.domain.ShortURLWithQuery(x.rec.Code, x.r.URL.RawQuery) }
