package qr

import (
	"strings"

	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/problem"
)

// An Address is a short URL that a QR code can have.
type Address struct {
	Domain link.Domain
	Code   string
}

// ShortURL returns the address as a URL.
func (a Address) ShortURL() string { return a.Domain.ShortURL(a.Code) }

// Addresses returns a link's own address, followed by its aliases.
func Addresses(l links.Link) []Address {
	all := []Address{{Domain: l.Domain, Code: l.Code}}
	for _, alias := range l.Aliases {
		all = append(all, Address{Domain: alias.Domain, Code: alias.Code})
	}
	return all
}

// ChooseAddress returns the first of a link's addresses that a short URL or a code names. The empty name stands for
// the link's own address.
func ChooseAddress(l links.Link, name string) (Address, error) {
	for _, address := range Addresses(l) {
		if name == "" || name == address.Code || readable(name) == readable(address.ShortURL()) {
			return address, nil
		}
	}
	return Address{}, problem.Invalid("address", "address_unknown",
		"%.300q is neither the link's address nor one of its aliases", name)
}

// readable returns a short URL without its scheme and its escapes.
func readable(shortURL string) string {
	if _, rest, hasScheme := strings.Cut(shortURL, "://"); hasScheme {
		shortURL = rest
	}
	return link.Readable("https://" + shortURL)
}
