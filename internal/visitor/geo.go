package visitor

import (
	"cmp"
	"strings"
)

// A Geo is a location: a country's ISO code, and the English names of a region and a city. Any may be empty.
type Geo struct{ Country, Region, City string }

// Override returns the location with the fields that a trusted proxy has supplied. Fields that the proxy has
// left empty are kept, unless it names a different country.
func (g Geo) Override(fromProxy Geo) Geo {
	country := strings.ToUpper(fromProxy.Country)
	if isCountry(country) && country != g.Country {
		g = Geo{Country: country}
	}
	g.Region = cmp.Or(fromProxy.Region, g.Region)
	g.City = cmp.Or(fromProxy.City, g.City)
	return g
}

// isCountry reports whether code looks like a country's code. It rejects the placeholders of CDNs: XX, ZZ and T1.
func isCountry(code string) bool {
	letter := func(c byte) bool { return 'A' <= c && c <= 'Z' }
	return len(code) == 2 && letter(code[0]) && letter(code[1]) && code != "XX" && code != "ZZ"
}
