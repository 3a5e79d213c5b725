package advice

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/problem"
)

// serverMessages returns every message that the server has for users, with B for each argument. The console's tests
// keep the keys of its Chinese catalogue equal to the formats in the source.
func serverMessages(t *testing.T) (messages []string) {
	data, err := os.ReadFile("../../../controlplane/internal/web/console/languages/messages.zh.json")
	require.NoError(t, err)
	var catalogue map[string]string
	require.NoError(t, json.Unmarshal(data, &catalogue))
	verb := regexp.MustCompile(`%[.\d]*[a-z]`)
	for format := range maps.Keys(catalogue) {
		messages = append(messages, verb.ReplaceAllString(format, "B"))
	}
	return messages
}

// Rewording a message on the server must not silently drop its advice, or give the advice to another message.
func TestEachCauseMatchesExactlyOneOfTheServersMessages(t *testing.T) {
	messages := serverMessages(t)
	for _, e := range table {
		if e.cause == "" {
			continue
		}
		cause := regexp.MustCompile(e.cause)
		matching := slices.DeleteFunc(slices.Clone(messages), func(m string) bool { return !cause.MatchString(m) })
		assert.Len(t, matching, 1, e.cause)
	}
}

func TestAnErrorGetsTheAdviceForItsCodeAndCause(t *testing.T) {
	for _, c := range []struct{ code, detail, want string }{
		{"cdn_invalid", "purging Varnish needs the URL of each server, up to 16", "--purge-url"},
		{"code_taken", "the import is not set to overwrite it", "--overwrite"},
		{"column_ambiguous", `"a" (column C) and "b" (column AB) could be the destination`, "url=C or --column url=AB"},
		{"column_missing", "if each whole line is a URL, or column A if", "--format list or --column url=A"},
		{"column_missing", "such as column D", "--column url=D"},
		{"column_missing", "any wording", "--column url=NAME"},
		{"database_incomplete", "any wording", "edgelink restore --in-place"},
		{"date_ambiguous", "any wording", "--date-order dmy, mdy or ymd"},
		{"domain_in_use", "which can be changed only when the server is started", "--domain"},
		{"domain_unknown", "choose one of your domains for the import", "--domain"},
		{"domain_unknown", "choose another for the import", "--domain"},
		{"encoding_wrong", "line 2 is not UTF-8 text", "--encoding gb18030"},
		{"filter_missing", "any wording", "--all"},
		{"password_invalid", "if its password columns are not used", "--column password= --column has_password="},
		{"sheet_unknown", "any wording", "--sheet"},
		{"url_scheme", "the scheme myapp: is not allowed; an admin can allow it", "settings allow --scheme myapp"},
		{"", "the scheme myapp: is not allowed; an admin can allow it", "--allow-scheme"},
	} {
		want := "^" + regexp.QuoteMeta(c.detail) + ` \(.*` + c.want + `.*\)$`
		assert.Regexp(t, want, Append(c.code, c.detail))
	}
}

func TestAnotherCauseOrCodeGetsNoAdvice(t *testing.T) {
	for code, detail := range map[string]string{
		"cdn_invalid":      "only Varnish is purged at more than one URL",
		"code_taken":       `the code "a" is taken on sho.rt`,
		"domain_in_use":    "sho.rt is the default domain, which all workspaces share",
		"domain_unknown":   `"a.cn" is not one of the short domains`,
		"password_invalid": "the new password is empty",
		"url_scheme":       "a link can never lead to a javascript: URL",
		"title_invalid":    "the scheme myapp: is not allowed; an admin can allow it",
		"":                 "the key is revoked",
	} {
		assert.Equal(t, detail, Append(code, detail))
	}
}

func TestAWrappedProblemGetsAdviceAndOtherErrorsStayAsTheyAre(t *testing.T) {
	err := Wrap(fmt.Errorf("start: %w", origin.ErrIncomplete))
	require.ErrorIs(t, err, origin.ErrIncomplete)
	assert.Regexp(t, `^start: the database lacks links .* "edgelink restore --in-place"\)$`, err.Error())
	for _, other := range []error{nil, errors.New("no disk"), problem.Invalid("url", "url_invalid", "no host")} {
		assert.Equal(t, other, Wrap(other))
	}
}
