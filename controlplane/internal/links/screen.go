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

// Limits on what a link carries; lengths are in characters.
const (
	maxTags        = 50
	maxTagLength   = 60
	maxTextLength  = 500
	maxNotesLength = 5000
	maxWeight      = 1_000_000
	// maxPasswords is for one write, as each takes long to hash.
	maxPasswords = 100
)

// The most rules of a link, and the most destinations of its split.
const (
	MaxRules    = 250
	MaxVariants = 20
)

// A screened op has passed the checks that need no lock, and has its fields in
// the form in which they are stored.
type screened struct {
	Op
	custom              bool
	startsAt, expiresAt patch.Field[time.Time]
	leadsTo             []destination
}

type destination struct {
	link.Destination
	field string
}

// A screen checks the ops of one write.
type screen struct {
	schemes []string
	// zone returns the name of the workspace's time zone.
	zone   func() (string, error)
	hashes map[string]string
}

func (s *screen) check(op Op) (c screened, err error) {
	c = screened{Op: op, custom: op.Code != ""}
	if op.ID == 0 && op.URL.Value == "" && len(op.Split.Value) > 0 {
		c.URL.Value = op.Split.Value[0].URL
	}
	if c.URL.Given = c.URL.Given || op.ID == 0; c.URL.Given {
		if err := s.destination(&c, "url", &c.URL.Value); err != nil {
			return c, err
		}
	}
	if c.custom {
		if err := link.ValidateCode(op.Code); err != nil {
			return c, err
		}
	}
	if c.FallbackURL.Value != "" {
		if err := s.destination(&c, "fallback_url", &c.FallbackURL.Value); err != nil {
			return c, err
		}
	}
	if err := cmp.Or(
		c.checkTexts(),
		c.cleanTags(),
		c.parseTimes(),
		c.checkChoices(),
		s.rules(&c),
		s.split(&c),
	); err != nil {
		return c, err
	}
	switch {
	case c.Password.Value == "":
	case !op.Hashed:
		c.Password.Value, err = s.hash(cmp.Or(strings.TrimSpace(c.Password.Value), c.Password.Value))
	case !password.IsHash(c.Password.Value):
		err = problem.Invalid("password", "password_invalid", "the password's hash is not one that Edgelink has made")
	}
	return c, err
}

func (s *screen) destination(c *screened, field string, url *string) error {
	d, err := link.ParseDestination(*url, s.schemes)
	*url = d.URL
	c.leadsTo = append(c.leadsTo, destination{d, field})
	return problem.WithField(field, err)
}

func (c *screened) checkTexts() error {
	utm := &c.UTM.Value
	for _, value := range []*string{&utm.Source, &utm.Medium, &utm.Campaign, &utm.Term, &utm.Content} {
		*value = strings.TrimSpace(*value)
		if err := CheckText("utm", *value, maxTextLength); err != nil {
			return err
		}
	}
	return cmp.Or(
		CheckText("title", c.Title.Value, maxTextLength),
		CheckText("notes", c.Notes.Value, maxNotesLength),
		CheckText("reason", c.Reason, maxTextLength),
	)
}

// CheckText refuses a field that is not text of at most so many characters.
func CheckText(field, text string, limit int) error {
	if !utf8.ValidString(text) {
		return problem.Invalid(field, field+"_invalid", "the %s field is not UTF-8", field)
	}
	if n := utf8.RuneCountInString(text); n > limit {
		return problem.Invalid(
			field,
			field+"_too_long",
			"the %s field has %d characters; the limit is %d",
			field,
			n,
			limit,
		)
	}
	return nil
}

func (c *screened) cleanTags() (err error) {
	c.Tags.Value, err = CleanTags(c.Tags.Value)
	return err
}

// CleanTags returns tags as a link has them, or the problem with them.
func CleanTags(given []string) (tags []string, _ error) {
	if n := len(given); n > maxTags {
		return nil, problem.Invalid("tags", "too_many_tags", "the link has %d tags; the limit is %d", n, maxTags)
	}
	for _, tag := range given {
		tag = strings.TrimSpace(tag)
		if utf8.RuneCountInString(tag) > maxTagLength || !utf8.ValidString(tag) ||
			strings.ContainsFunc(tag, unicode.IsControl) {
			return nil, problem.Invalid(
				"tags",
				"tag_invalid",
				"the tag %.70q is not one line of at most %d characters",
				tag,
				maxTagLength,
			)
		}
		if tag != "" {
			tags = append(tags, tag)
		}
	}
	slices.Sort(tags)
	return slices.Compact(tags), nil
}

func (c *screened) parseTimes() (err error) {
	c.startsAt.Given, c.expiresAt.Given = c.StartsAt.Given, c.ExpiresAt.Given
	if c.startsAt.Value, err = link.ParseTime("starts_at", c.StartsAt.Value); err == nil {
		c.expiresAt.Value, err = link.ParseTime("expires_at", c.ExpiresAt.Value)
	}
	return err
}

// checkChoices takes neither 0 nor "" for none, which would open a link by mistake.
func (c *screened) checkChoices() error {
	switch {
	case !slices.Contains([]int{0, 301, 302, 307, 308}, c.Status.Value):
		return problem.Invalid(
			"redirect_status",
			"redirect_status_invalid",
			"a link redirects with 301, 302, 307 or 308",
		)
	case c.Password.Given && !c.Password.Null && c.Password.Value == "":
		return problem.Invalid("password", "password_invalid", "the password is empty; for none, send null")
	case c.MaxClicks.Given && !c.MaxClicks.Null && c.MaxClicks.Value < 1:
		return problem.Invalid("max_clicks", "max_clicks_invalid", "max_clicks is 1 or more; for no limit, send null")
	}
	return nil
}

func (s *screen) rules(c *screened) error {
	given := c.Rules.Value
	c.Rules.Value = nil
	if len(given) > MaxRules {
		return problem.Invalid(
			"rules",
			"too_many_rules",
			"the link has %d rules; the limit is %d",
			len(given),
			MaxRules,
		)
	}
	c.Rules.Value = slices.Grow(c.Rules.Value, len(given))
	for i, r := range given {
		zone, err := s.zone()
		if err != nil {
			return err
		}
		field := fmt.Sprintf("rules[%d]", i)
		if r, err = r.Canonical(zone); err != nil {
			return problem.WithField(field, err)
		}
		if err := s.destination(c, field+".url", &r.URL); err != nil {
			return err
		}
		c.Rules.Value = append(c.Rules.Value, r)
	}
	return nil
}

func (s *screen) split(c *screened) error {
	given := c.Split.Value
	c.Split.Value = nil
	if len(given) > MaxVariants {
		return problem.Invalid(
			"split",
			"split_invalid",
			"the split has %d destinations; the limit is %d",
			len(given),
			MaxVariants,
		)
	}
	total := 0
	for i, v := range given {
		if v.Weight < 0 || v.Weight > maxWeight {
			return problem.Invalid("split", "split_invalid", "a weight is between 0 and %d", maxWeight)
		}
		if err := s.destination(c, fmt.Sprintf("split[%d].url", i), &v.URL); err != nil {
			return err
		}
		c.Split.Value = append(c.Split.Value, v)
		total = total + v.Weight
	}
	if len(given) > 0 && total == 0 {
		return problem.Invalid("split", "split_invalid", "a split needs a weight above 0")
	}
	return nil
}

func (s *screen) hash(text string) (_ string, err error) {
	switch {
	case s.hashes[text] != "":
	case len(text) > password.MaxBytes:
		return "", problem.Invalid("password", "password_invalid", "a password has at most %d bytes", password.MaxBytes)
	case len(s.hashes) == maxPasswords:
		return "", problem.Invalid(
			"password",
			"too_many_passwords",
			"a batch has at most %d different passwords",
			maxPasswords,
		)
	default:
		s.hashes[text], err = password.Hash(text)
	}
	return s.hashes[text], err
}
