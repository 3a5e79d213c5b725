package links

import (
	"fmt"
	"strings"

	"github.com/edgelink/edgelink/internal/problem"
)

// checkAppLinks refuses a rule's fallback that no visitor could be sent to. The rules' URLs must have been parsed.
func (c *validatedOp) checkAppLinks() error {
	for i, r := range c.Rules.Value {
		var cause error
		switch {
		case r.FallbackURL == "":
			continue
		case isWebURL(r.URL):
			cause = problem.Invalid("", "rule_invalid",
				"only a rule whose url opens an app, such as myapp://page, has a fallback; a web address always opens")
		case !isWebURL(r.FallbackURL):
			cause = problem.Invalid("", "rule_invalid",
				"the fallback is for visitors without the app, so it is an http or https address, such as a store's")
		default:
			continue
		}
		return problem.WithField(fmt.Sprintf("rules[%d].fallback_url", i), cause)
	}
	return nil
}

// isWebURL reports whether a normalised URL has the scheme http or https.
func isWebURL(url string) bool {
	return strings.HasPrefix(url, "https:") || strings.HasPrefix(url, "http:")
}
