package link_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/edgelink/edgelink/internal/link"
)

func TestAMissFallsThroughWithItsBytes(t *testing.T) {
	for _, c := range []struct{ notFoundURL, path, query, want string }{
		{"https://old.example/", "/", "", "https://old.example/"},
		{"https://old.example/", "/a%2Fb/C%2b+", "x=%2B+&&x&y=", "https://old.example/a%2Fb/C%2b+?x=%2B+&&x&y="},
		{"https://old.example/go?via=new#top", "/a", "via=x&b=1", "https://old.example/go/a?via=new&b=1#top"},
		{"https://old.example/", "/@evil.example", "a=<#", "https://old.example/@evil.example?a=%3C%23"},
		{"https://old.example/", "//evil.example", "", ""},
		{"https://old.example/go/", "/%2e%2e/admin", "", ""},
	} {
		site := link.Site{NotFoundURL: c.notFoundURL}
		got, safe := site.FallThroughURL(c.path, c.query)
		if assert.Equal(t, c.want != "", safe, c.path) && safe {
			assert.Equal(t, c.want, got)
		}
	}
}

func TestAMissNeverFallsThroughTheEdgesForEver(t *testing.T) {
	domains := link.Domains{{ID: 1, Host: "sho.rt", Default: true}, {ID: 2, Host: "brand.example"}}
	for _, c := range []struct {
		notFoundURL, host string
		loops             bool
	}{
		{"https://brand.example/", "sho.rt", true},
		{"https://old.sho.rt/", "sho.rt", false},
		{"https://old.sho.rt/", "www.sho.rt", false},
		{"https://old.sho.rt/", "OLD.sho.rt:443", true},
		{"https://www.brand.example/", "brand.example", false},
		{"https://www.brand.example/", "www.brand.example", true},
		{"https://www.brand.example/", "www.sho.rt", true},
		{"http://127.0.0.1:9000/", "127.0.0.1:8080", false},
	} {
		assert.Equal(t, c.loops, domains.WouldLoop(c.notFoundURL, c.host), "%+v", c)
	}
}
