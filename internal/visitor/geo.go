package visitor

import (
	"cmp"
	"strings"
)

// A Geo is a country's ISO code, and English names. Any may be empty.
type Geo struct{ Country, Region, City string }

// Override returns the place by a trusted proxy's word. What that leaves out is
// kept if it agrees on the country.
func (p Geo) Override(told Geo) Geo {
	if country := strings.ToUpper(told.Country); isCountry(country) && country != p.Country {
		p = Geo{Country: country}
	}
	return Geo{p.Country, cmp.Or(told.Region, p.Region), cmp.Or(told.City, p.City)}
}

// isCountry turns away what CDNs send in place of a country: XX, ZZ and T1.
func isCountry(code string) bool {
	letter := func(c byte) bool { return 'A' <= c && c <= 'Z' }
	return len(code) == 2 && letter(code[0]) && letter(code[1]) && code != "XX" && code != "ZZ"
}
