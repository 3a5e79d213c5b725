package links

import "github.com/edgelink/edgelink/internal/link"

// An Address is a domain and a code, as a user has given them.
type Address struct {
	Code   string `json:"code"`
	Domain string `json:"domain,omitempty" nullable:"true" doc:"The short domain. The default is the link's own."`
}

// An Alias is another address of a link.
type Alias struct {
	Domain link.Domain
	Code   string
	// Custom is false for a generated code that the link had before it was renamed.
	Custom bool
	// id is that of the alias's row in the table of links.
	id int64
}

// ShortURL returns the alias's address.
func (a Alias) ShortURL() string { return a.Domain.ShortURL(a.Code) }
