package redact

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTextsAreFoundInOtherSpellingsAndInQuotations(t *testing.T) {
	long := "https://example.com/" + strings.Repeat("long/", 50)
	texts := NewTexts([]string{"https://example.org/%E6%96%87?u=ana", "Order of Ana Lee", "US", long})
	assert.True(t, texts.HasDestination(" example.org/文?u=ana"))
	assert.False(t, texts.HasDestination("example.org/文?u=anabel"))
	assert.False(t, texts.HasDestination("US"))
	for text, want := range map[string]bool{
		"taken by a link to " + long[:200]:           true,
		"replace https://example.org/文 by something": true,
		"ana lee":                             true,
		"us":                                  true,
		"the status is not known":             false,
		"https://example.org/other is broken": false,
		"":                                    false,
	} {
		assert.Equal(t, want, texts.MentionedIn(text), text)
	}
}

func TestAPersonsAddressIsReplacedButNotALongerOne(t *testing.T) {
	p := Person{ID: 7, Email: "ana@example.com"}
	const others = "diana@example.com, ana@example.com.au"
	assert.Equal(t, others+" and '[erased]'.", p.Without(others+" and 'ana@example.com'."))
	document := `{"actor":{"name":"Ana","user_id":"7"},"big":9007199254740993,"other":{"name":"Bo","user_id":"8"}}`
	assert.Equal(t, strings.Replace(document, "Ana", Placeholder, 1), string(Objects([]byte(document), p.Redact)))
}

func TestOnlyAWholeDestinationIsReplacedInOthersTexts(t *testing.T) {
	const url = "https://example.org/a"
	texts := NewTexts([]string{url, "phishing", "https:", "https://"})
	const others = "phishing at https://example.org/ab, https://example.org/a.html, https://x.example/?u=" + url
	assert.Equal(t, others+` and "[erased]".`, texts.WithoutDestinations(others+` and "`+url+`".`))
	assert.Equal(t, "\x00"+packText(Placeholder)+"b", texts.WithoutDestinations("\x00"+packText(url)+"b"))
}
