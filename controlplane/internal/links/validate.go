package links

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/password"
	"github.com/edgelink/edgelink/internal/patch"
	"github.com/edgelink/edgelink/internal/problem"
)

// These limits bound what a link carries. Lengths are in characters.
const (
	maxTags       = 50
	maxTagLength  = 60
	maxTextLength = 500
	maxWeight     = 1_000_000
	// maxPasswords limits the distinct passwords of one write, because each takes long to hash.
	maxPasswords = 100
)

// A link has at most MaxRules rules, and its split at most MaxVariants destinations.
const (
	MaxRules    = 250
	MaxVariants = 20
)

// A validatedOp has passed the checks that need no lock, and has its fields in the form in which they are stored.
type validatedOp struct {
	Op
	custom              bool
	startsAt, expiresAt patch.Field[time.Time]
	destinations        []fieldDestination
	// schemes is set for a restore, which checks the link's stored destinations against them.
	schemes []string
}

// A fieldDestination is a parsed destination with the name of the field that it came from.
type fieldDestination struct {
	link.Destination
	field string
}

// A validator checks the ops of one write.
type validator struct {
	// schemes returns the schemes that are allowed besides http and https.
	schemes func() ([]string, error)
	// zone returns the name of the workspace's time zone.
	zone func() (string, error)
	// hashes caches the hash of each password.
	hashes map[string]string
}

func (v *validator) validate(op Op) (validatedOp, error) {
	c := validatedOp{Op: op, custom: op.Code != ""}
	// The first error is the one that the user sees.
	checks := []func(*validatedOp) error{
		v.validateURL,
		(*validatedOp).checkCode,
		(*validatedOp).checkAliases,
		v.validateFallback,
		(*validatedOp).checkTexts,
		(*validatedOp).cleanTags,
		(*validatedOp).cleanExternalID,
		(*validatedOp).cleanMetadata,
		(*validatedOp).parseTimes,
		(*validatedOp).checkStatusAndLimits,
		v.validateRules,
		(*validatedOp).checkAppLinks,
		v.validatePreview,
		v.validateSplit,
		v.validatePassword,
		v.prepareRestore,
	}
	for _, check := range checks {
		if err := check(&c); err != nil {
			return c, err
		}
	}
	return c, nil
}

// validateURL requires a url of a new link. The first destination of a split can stand in for it.
func (v *validator) validateURL(c *validatedOp) error {
	if c.ID == 0 {
		c.URL.Given = true
		if c.URL.Value == "" && len(c.Split.Value) > 0 {
			c.URL.Value = c.Split.Value[0].URL
		}
	}
	if !c.URL.Given {
		return nil
	}
	return v.parseDestination(c, "url", &c.URL.Value)
}

func (c *validatedOp) checkCode() error {
	if !c.custom {
		return nil
	}
	return link.ValidateCode(c.Code)
}

func (v *validator) validateFallback(c *validatedOp) error {
	if c.FallbackURL.Value == "" {
		return nil
	}
	return v.parseDestination(c, "fallback_url", &c.FallbackURL.Value)
}

func (v *validator) prepareRestore(c *validatedOp) (err error) {
	if c.Restore {
		c.schemes, err = v.schemes()
	}
	return err
}

// validatePassword replaces a password with its hash. Space around a password is not part of it.
func (v *validator) validatePassword(c *validatedOp) (err error) {
	given := c.Password.Value
	switch {
	case given == "":
	case !c.Hashed:
		c.Password.Value, err = v.hashPassword(cmp.Or(strings.TrimSpace(given), given))
	case !password.IsHash(given):
		err = problem.Invalid("password", "password_invalid", "the password's hash is not one that Edgelink has made")
	}
	return err
}

// parseDestination normalises a URL in place, and notes it for the checks that need the lock.
func (v *validator) parseDestination(c *validatedOp, field string, url *string) error {
	d, err := link.ParseDestination(*url, nil)
	// Nearly all destinations are web addresses, and their writes need not read the allowed schemes.
	if err != nil {
		schemes, readErr := v.schemes()
		if readErr != nil {
			return readErr
		}
		d, err = link.ParseDestination(*url, schemes)
	}
	*url = d.URL
	c.destinations = append(c.destinations, fieldDestination{Destination: d, field: field})
	return problem.WithField(field, err)
}

func (c *validatedOp) checkTexts() error {
	utm := &c.UTM.Value
	for _, value := range []*string{&utm.Source, &utm.Medium, &utm.Campaign, &utm.Term, &utm.Content} {
		*value = strings.TrimSpace(*value)
		if err := CheckText("utm", *value, maxTextLength); err != nil {
			return err
		}
	}
	if err := c.checkLengths(); err != nil {
		return err
	}
	return CheckText("reason", c.Reason, maxTextLength)
}

// CheckText refuses a field that is not valid UTF-8, or has more than limit characters.
func CheckText(field, text string, limit int) error {
	if !utf8.ValidString(text) {
		return problem.Invalid(field, field+"_invalid", "the %s field is not UTF-8", field)
	}
	if n := utf8.RuneCountInString(text); n > limit {
		return problem.Invalid(field, field+"_too_long",
			"the %s field has %d characters; the limit is %d", field, n, limit)
	}
	return nil
}

func (c *validatedOp) cleanTags() (err error) {
	c.Tags.Value, err = CleanTags(c.Tags.Value)
	return err
}

// CleanTags returns the tags trimmed, sorted and distinct, as a link stores them.
func CleanTags(given []string) (tags []string, _ error) {
	if n := len(given); n > maxTags {
		return nil, problem.Invalid("tags", "too_many_tags", "the link has %d tags; the limit is %d", n, maxTags)
	}
	for _, tag := range given {
		tag = strings.TrimSpace(tag)
		if utf8.RuneCountInString(tag) > maxTagLength || !utf8.ValidString(tag) ||
			strings.ContainsFunc(tag, unicode.IsControl) {
			return nil, problem.Invalid("tags", "tag_invalid",
				"the tag %.70q is not one line of at most %d characters", tag, maxTagLength)
		}
		if tag != "" {
			tags = append(tags, tag)
		}
	}
	slices.Sort(tags)
	return slices.Compact(tags), nil
}

func (c *validatedOp) parseTimes() (err error) {
	c.startsAt.Given = c.StartsAt.Given
	c.startsAt.Value, err = link.ParseTime("starts_at", c.StartsAt.Value)
	if err != nil {
		return err
	}
	c.expiresAt.Given = c.ExpiresAt.Given
	c.expiresAt.Value, err = link.ParseTime("expires_at", c.ExpiresAt.Value)
	return err
}

// checkStatusAndLimits refuses an empty password and a limit of 0. Reading them as "none" could open a link by mistake.
func (c *validatedOp) checkStatusAndLimits() error {
	switch {
	case !slices.Contains([]int{0, 301, 302, 307, 308}, c.Status.Value):
		return problem.Invalid("redirect_status",
			"redirect_status_invalid",
			"a link redirects with 301, 302, 307 or 308")
	case c.Password.Given && !c.Password.Null && c.Password.Value == "":
		return problem.Invalid("password", "password_invalid", "the password is empty; for none, send null")
	case c.MaxClicks.Given && !c.MaxClicks.Null && c.MaxClicks.Value < 1:
		return problem.Invalid("max_clicks", "max_clicks_invalid", "max_clicks is 1 or more; for no limit, send null")
	}
	return nil
}

func (v *validator) validateRules(c *validatedOp) error {
	given := c.Rules.Value
	c.Rules.Value = nil
	if len(given) > MaxRules {
		return problem.Invalid("rules", "too_many_rules",
			"the link has %d rules; the limit is %d", len(given), MaxRules)
	}
	c.Rules.Value = slices.Grow(c.Rules.Value, len(given))
	for i, r := range given {
		zone, err := v.zone()
		if err != nil {
			return err
		}
		field := fmt.Sprintf("rules[%d]", i)
		r, err = r.Canonical(zone)
		if err != nil {
			return problem.WithField(field, err)
		}
		if err := v.parseDestination(c, field+".url", &r.URL); err != nil {
			return err
		}
		if r.FallbackURL != "" {
			if err := v.parseDestination(c, field+".fallback_url", &r.FallbackURL); err != nil {
				return err
			}
		}
		c.Rules.Value = append(c.Rules.Value, r)
	}
	return nil
}

func (v *validator) validateSplit(c *validatedOp) error {
	given := c.Split.Value
	c.Split.Value = nil
	if len(given) > MaxVariants {
		return problem.Invalid("split", "split_invalid",
			"the split has %d destinations; the limit is %d", len(given), MaxVariants)
	}
	total := 0
	for i, variant := range given {
		if variant.Weight < 0 || variant.Weight > maxWeight {
			return problem.Invalid("split", "split_invalid", "a weight is between 0 and %d", maxWeight)
		}
		if err := v.parseDestination(c, fmt.Sprintf("split[%d].url", i), &variant.URL); err != nil {
			return err
		}
		c.Split.Value = append(c.Split.Value, variant)
		total += variant.Weight
	}
	if len(given) > 0 && total == 0 {
		return problem.Invalid("split", "split_invalid", "a split needs a weight above 0")
	}
	return nil
}

func (v *validator) hashPassword(text string) (_ string, err error) {
	switch {
	case v.hashes[text] != "":
	case len(text) > password.MaxBytes:
		return "", problem.Invalid("password", "password_invalid", "a password has at most %d bytes", password.MaxBytes)
	case len(v.hashes) == maxPasswords:
		return "", problem.Invalid("password", "too_many_passwords",
			"a batch has at most %d different passwords", maxPasswords)
	default:
		v.hashes[text], err = password.Hash(text)
	}
	return v.hashes[text], err
}
