package main

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"

	"github.com/edgelink/edgelink/internal/testbed"
	"github.com/edgelink/edgelink/loadtest"
)

// A profile describes the simulated visitors of one /24 network.
type profile struct {
	network                      string
	location                     testbed.Location
	userAgent, referrer, channel string
}

// source returns the query string and the Referer header of the profile's requests.
func (p *profile) source() (query, referrer string) {
	if p.channel != "" {
		query = "?utm_source=" + p.channel
	}
	if p.referrer != "" {
		referrer = "https://" + p.referrer + "/"
	}
	return query, referrer
}

// userAgentFormats holds formats of user agents. Each takes two numbers, which vary the model and the version.
var userAgentFormats = []string{
	"Mozilla/5.0 (iPhone; CPU iPhone OS 17_%d like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) Mobile/15E148 MicroMessenger/8.0.%d",
	"Mozilla/5.0 (Linux; Android 14; V%dA; wv) AppleWebKit/537.36 (KHTML, like Gecko) Version/4.0 Chrome/116.0.0.0 Mobile Safari/537.36 MicroMessenger/8.0.%d NetType/WIFI",
	"Mozilla/5.0 (iPhone; CPU iPhone OS 17_%d like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) Version/17.%d Mobile/15E148 Safari/604.1",
	"Mozilla/5.0 (Linux; Android 14; SM-S%d) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/1%d.0.0.0 Mobile Safari/537.36",
	"Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/1%d.0.0.0 Safari/537.36 Edg/1%d.0.0.0",
	"Mozilla/5.0 (Linux; Android 13; M%dC; wv) AppleWebKit/537.36 (KHTML, like Gecko) Version/4.0 Chrome/120.0.0.0 Mobile Safari/537.36 aweme_%d",
	"Mozilla/5.0 (iPad; CPU OS 17_%d like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) Mobile/15E148 Instagram 3%d.0",
	"facebookexternalhit/%d.%d",
}

// newProfiles returns 20,000 networks of 250 addresses. Their 3,000 cities, 2,000 user agents, 200 referrers and 10
// channels each follow a Zipf distribution.
func newProfiles() []profile {
	random := rand.New(rand.NewPCG(2, 2))
	zipf := func(n uint64) *rand.Zipf { return rand.NewZipf(random, 1.01, 1, n-1) }
	cities := zipf(3000)
	agents := zipf(2000)
	referrers := zipf(200)
	channels := zipf(10)
	profiles := make([]profile, 20_000)
	for i := range profiles {
		city := cities.Uint64()
		agent := int(agents.Uint64())
		p := profile{
			network: fmt.Sprintf("10.%d.%d.", i/250, i%250),
			location: testbed.Location{
				fmt.Sprintf("%c%c", 'A'+city%60/10, 'A'+city%10),
				fmt.Sprint("Region ", city%600),
				fmt.Sprint("City ", city),
			},
			userAgent: fmt.Sprintf(userAgentFormats[agent%len(userAgentFormats)], agent/100, agent%100),
		}
		if random.IntN(2) == 0 {
			p.referrer = fmt.Sprintf("site-%d.example", referrers.Uint64())
		}
		if random.IntN(2) == 0 {
			p.channel = fmt.Sprint("channel-", channels.Uint64())
		}
		profiles[i] = p
	}
	return profiles
}

func (b *bench) geoDBPath() string { return filepath.Join(b.Dir, "places.mmdb") }

// writeProfiles writes wrk's script, its file of profiles, and the GeoIP database that locates the profiles' networks.
func (b *bench) writeProfiles() error {
	var lines bytes.Buffer
	locations := map[string]testbed.Location{}
	for _, p := range b.profiles {
		query, referrer := p.source()
		fmt.Fprintf(&lines, "%s\t%s\t%s\t%s\n", query, p.userAgent, referrer, p.network)
		locations[p.network+"0/24"] = p.location
	}
	return errors.Join(
		os.WriteFile(filepath.Join(b.Dir, "people.txt"), lines.Bytes(), 0o600),
		os.WriteFile(filepath.Join(b.Dir, "visitors.lua"), loadtest.Visitors, 0o600),
		testbed.WriteGeoDB(b.geoDBPath(), locations))
}
