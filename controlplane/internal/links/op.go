package links

import (
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/problem"
)

// Limits on what a link carries; lengths are in characters.
const (
	maxTags       = 50
	maxTagLength  = 60
	maxTextLength = 500
)

// An Op is one write to one link, with its input as the user gave it. A field
// that is nil stays as it is.
type Op struct {
	// ID is the link to change, or zero to create one.
	ID int64
	// Domain and Code place a new link. They default to the default domain and
	// a generated code.
	Domain, Code string

	URL   *string
	Title *string
	Tags  *[]string
	// ExpiresAt is an RFC 3339 time, or empty for never.
	ExpiresAt *string
	Disabled  *bool
	// Reason goes with disabling.
	Reason string
	Delete bool
}

// A screened op has passed the checks that need no database.
type screened struct {
	Op
	workspace   int64
	custom      bool
	destination link.Destination
	tags        []string
	expiresAt   int64
}

func (s *Store) screen(op Op) (c screened, err error) {
	c = screened{Op: op, custom: op.Code != ""}
	if op.ID == 0 && op.URL == nil {
		c.URL = new("")
	}
	if c.URL != nil {
		if c.destination, err = link.ParseDestination(*c.URL, s.schemes); err != nil {
			return c, err
		}
	}
	if c.custom {
		if err := link.CheckCode(op.Code); err != nil {
			return c, err
		}
	}
	if op.Title != nil {
		if err := checkText("title", *op.Title); err != nil {
			return c, err
		}
	}
	if op.Tags != nil {
		if c.tags, err = cleanTags(*op.Tags); err != nil {
			return c, err
		}
	}
	if op.ExpiresAt != nil && *op.ExpiresAt != "" {
		if c.expiresAt, err = parseExpiry(*op.ExpiresAt); err != nil {
			return c, err
		}
	}
	return c, checkText("reason", op.Reason)
}

// applyTo returns l with the fields that the op sets.
func (c screened) applyTo(l Link) Link {
	if c.URL != nil {
		l.URL = c.destination.URL
	}
	if c.Title != nil {
		l.Title = *c.Title
	}
	if c.Tags != nil {
		l.Tags = c.tags
	}
	if c.ExpiresAt != nil {
		l.ExpiresAt = c.expiresAt
	}
	// Disabling twice keeps the first reason, unless a new one is given.
	if c.Disabled != nil && (*c.Disabled != l.Disabled || c.Reason != "") {
		l.Disabled, l.DisabledReason = *c.Disabled, c.Reason
	}
	return l
}

func checkText(field, text string) error {
	if !utf8.ValidString(text) {
		return problem.Invalid(field, field+"_invalid", "the %s is not UTF-8", field)
	}
	if n := utf8.RuneCountInString(text); n > maxTextLength {
		return problem.Invalid(field, field+"_too_long", "the %s has %d characters; the limit is %d", field, n, maxTextLength)
	}
	return nil
}

func cleanTags(given []string) ([]string, error) {
	if len(given) > maxTags {
		return nil, problem.Invalid("tags", "too_many_tags", "the link has %d tags; the limit is %d", len(given), maxTags)
	}
	var tags []string
	for _, tag := range given {
		tag = strings.TrimSpace(tag)
		if utf8.RuneCountInString(tag) > maxTagLength || !utf8.ValidString(tag) || strings.ContainsFunc(tag, unicode.IsControl) {
			return nil, problem.Invalid("tags", "tag_invalid", "the tag %.70q is not one line of at most %d characters", tag, maxTagLength)
		}
		if tag != "" {
			tags = append(tags, tag)
		}
	}
	slices.Sort(tags)
	return slices.Compact(tags), nil
}

func parseExpiry(text string) (int64, error) {
	t, err := time.Parse(time.RFC3339, strings.ToUpper(strings.Replace(strings.TrimSpace(text), " ", "T", 1)))
	switch {
	case err != nil:
		return 0, problem.Invalid("expires_at", "expires_at_invalid",
			"%.40q is not a time with its offset; write it like 2030-01-01T12:00:00+08:00", text)
	case t.UnixMilli() <= 0 || t.UTC().Year() > 9999:
		return 0, problem.Invalid("expires_at", "expires_at_invalid",
			"%.40q is not between 1970 and 9999; for a link that never expires, send null", text)
	}
	return t.UnixMilli(), nil
}
