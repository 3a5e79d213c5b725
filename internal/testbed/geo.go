package testbed

import (
	"bytes"
	"net"
	"os"

	"github.com/maxmind/mmdbwriter"
	"github.com/maxmind/mmdbwriter/mmdbtype"
)

// A Location is a geographic location: a country code, a region and a city.
type Location [3]string

// WriteGeoDB writes an mmdb file in GeoLite2's layout, which maps each network to a location.
func WriteGeoDB(path string, places map[string]Location) error {
	tree, err := mmdbwriter.New(mmdbwriter.Options{DatabaseType: "Test-City", IncludeReservedNetworks: true})
	if err != nil {
		return err
	}
	named := func(name string) mmdbtype.Map {
		return mmdbtype.Map{"names": mmdbtype.Map{"en": mmdbtype.String(name)}}
	}
	for text, p := range places {
		_, network, err := net.ParseCIDR(text)
		if err != nil {
			return err
		}
		err = tree.Insert(network, mmdbtype.Map{
			"country":      mmdbtype.Map{"iso_code": mmdbtype.String(p[0])},
			"subdivisions": mmdbtype.Slice{named(p[1])},
			"city":         named(p[2]),
		})
		if err != nil {
			return err
		}
	}
	var file bytes.Buffer
	if _, err := tree.WriteTo(&file); err != nil {
		return err
	}
	return os.WriteFile(path, file.Bytes(), 0o600)
}
