package client

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/alecthomas/kong"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/plainjson"
)

func TestALinksBodyHasExactlyTheGivenFlags(t *testing.T) {
	for args, want := range map[string]string{
		"":                                `{}`,
		"--title=a --notes=b":             `{"title": "a", "notes": "b"}`,
		"--title= --no-forward-query":     `{"title": "", "forward_query": false}`,
		"--tag=a,b --tag=c":               `{"tags": ["a,b", "c"]}`,
		"--fallback=a.cn --status=301":    `{"fallback_url": "a.cn", "redirect_status": 301}`,
		"--max-clicks=0":                  `{"max_clicks": 0}`,
		"--no-limit --no-password":        `{"max_clicks": null, "password": null}`,
		"--open-in-browser":               `{"open_in_browser": true}`,
		"--members-only":                  `{"members_only": true}`,
		"--starts= --expires= --rules=":   `{"starts_at": "", "expires_at": "", "rules": null}`,
		"--preview-description=b":         `{"preview": {"title": "a", "description": "b"}}`,
		`--metadata={"n":1}`:              `{"metadata": {"n": 1}}`,
		"--split=3=a.cn":                  `{"split": [{"url": "a.cn", "weight": 3}]}`,
		"--utm-source= --utm-medium=a":    `{"utm": {"source": "", "medium": "a"}}`,
		"--utm-campaign=a --utm-term=b":   `{"utm": {"source": "sms", "campaign": "a", "term": "b"}}`,
		"--utm-content=a --forward-query": `{"utm": {"source": "sms", "content": "a"}, "forward_query": true}`,
	} {
		var flags linkFlags
		_, err := kong.Must(&flags).Parse(strings.Fields(args))
		require.NoError(t, err, args)
		body, err := flags.body(object{"utm": []byte(`{"source": "sms"}`), "preview": []byte(`{"title": "a"}`)})
		require.NoError(t, err, args)
		assert.JSONEq(t, want, string(plainjson.Encode(body)), args)
	}
}

func TestANewFieldOfALinksBehaviourIsShownAfterTheOtherSettings(t *testing.T) {
	type extended struct {
		Status  int  `json:"redirect_status,omitempty"`
		NoIndex bool `json:"no_index,omitempty"`
	}
	want := linkDetailNames(reflect.TypeFor[struct{}]())
	want = slices.Insert(want, slices.Index(want, "clicks"), "no_index")
	assert.Equal(t, want, linkDetailNames(reflect.TypeFor[extended]()))
}

func TestALinksPasswordHashIsNeverShown(t *testing.T) {
	assert.NotContains(t, linkDetailNames(reflect.TypeFor[link.Behaviour]()), "password")
}
