package link

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestALinkHasTheTagOfEveryBanThatMatchesIt(t *testing.T) {
	for _, destination := range []string{
		"https://example.com/",
		"https://www.www.a.example.co.uk:8443/a/b?c=d#e",
		"https://www.com/a",
		"https://example.com./a/..%2Fb",
		"http://localhost/a",
		"http://192.0.2.1/a",
		"http://[2001:db8::1]/a",
		"http://[::ffff:c000:201]/a",
	} {
		rec := Record{ID: 1, URL: "mailto:a@example.org", Owner: Owner{Workspace: 1, Creator: 2, APIKey: 3}}
		rec.Behaviour = &StrictBehaviour{Behaviour: Behaviour{FallbackURL: destination}}
		for ban := range rec.MatchingBans() {
			if tag, ok := ban.Tag(); ok {
				assert.Contains(t, rec.BanTags(), tag, "%s, %+v", destination, ban)
			}
		}
	}
}

func TestABanOnOneHostLacksTheTagsOfItsNeighbours(t *testing.T) {
	rec := Record{ID: 1, URL: "https://good.example.com/", Owner: Owner{Workspace: 1, Creator: 2}}
	for _, ban := range []Ban{{Pattern: "bad.example.com"}, {Pattern: "*.example.org"}, {Owner: Owner{Workspace: 2}}} {
		tag, ok := ban.Tag()
		assert.True(t, ok)
		assert.NotContains(t, rec.BanTags(), tag, ban)
	}
}
