package link

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/edgelink/edgelink/internal/problem"
)

func TestACodeIsFoundInItsOtherSpellingsAfterTheExactOne(t *testing.T) {
	for _, spellings := range [][2]string{
		{"caf\u00e9", "cafe\u0301"}, {"❤\ufe0f", "❤"}, {"i❤\ufe0f🔥", "i❤🔥"}, {"1\ufe0f\u20e3", "1\u20e3"},
	} {
		for i, visited := range spellings {
			assert.Equal(t, []string{visited, spellings[1-i]}, CandidateCodes("/" + visited)[:2])
		}
	}
}

func TestADomainAnswersWithWWWBeforeIt(t *testing.T) {
	domains := Domains{
		{ID: 1, Host: "sho.rt", Default: true},
		{ID: 2, Host: "pub.example"},
		{ID: 3, Host: "a.example"},
		{ID: 4, Host: "www.a.example"},
	}
	for host, want := range map[string]int64{"WWW.pub.example:443": 2, "www.a.example": 4, "www.other.example": 1} {
		assert.Equal(t, want, domains.ForHostHeader(host).ID, host)
	}
}

func TestAPastingAccidentIsRefusedWithItsCause(t *testing.T) {
	for given, cause := range map[string]string{
		"https://https://example.com/page":            "twice",
		"http://https://example.com/":                 "twice",
		"https://https//example.com":                  "twice",
		"https://example.com/a https://example.com/b": "two urls",
		"example.com/a\nhttps://example.com/b":        "two urls",
		"https://example.com:99999/":                  "port",
		"https://300.1.1.1/":                          "IP address",
		"https://":                                    "no host",
		"https://exa<mple.com/":                       "character",
		"https://xn--a.example/":                      "character",
	} {
		_, err := ParseDestination(given, nil)
		assert.Equal(t, "url_invalid", problem.Code(err), given)
		assert.ErrorContains(t, err, cause, given)
	}
}

func TestAnAddressIsSpelledOutUnlessItCouldDeceive(t *testing.T) {
	for stored, want := range map[string]string{
		"https://xn--fsqu00a.xn--fiqs8s/%E6%96%87?q=%E5%8C%97%20a%2Fb": "https://例子.中国/文?q=北%20a%2Fb",
		"*.xn--bcher-kva.example":                                      "*.bücher.example",
		"xn--e1afmkfd.xn--p1ai":                                        "пример.рф",
		"https://xn--80ak6aa92e.com/":                                  "https://xn--80ak6aa92e.com/",

		// A right-to-left override and bytes that are not UTF-8 stay escaped.
		"https://example.com/%E2%80%AEtxt.exe?gbk=%B1%B1": "https://example.com/%E2%80%AEtxt.exe?gbk=%B1%B1",
	} {
		assert.Equal(t, want, Readable(stored))
	}
}
