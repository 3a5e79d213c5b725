package client

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
)

// linkFilter holds the flags that select links.
type linkFilter struct {
	Code        string   `group:"Filter" help:"Only links with this code, or with an alias that has it."`
	ExternalID  string   `group:"Filter" name:"external-id" placeholder:"ID" help:"Only the link with this id in another system."`
	URL         string   `group:"Filter" help:"Only links with exactly this destination."`
	Domain      string   `group:"Filter" placeholder:"HOST" help:"Only links on this short domain."`
	Host        string   `group:"Filter" help:"Only links that lead to this host."`
	Tag         []string `group:"Filter" sep:"none" help:"Only links with this tag. Repeat the flag to require several tags."`
	State       string   `group:"Filter" help:"Only links in this state: active, scheduled, expired, used_up, disabled, in_review, blocked or deleted."`
	Broken      bool     `group:"Filter" help:"Only links with a destination that failed its last check."`
	Creator     string   `group:"Filter" placeholder:"WHO" help:"Only links created by this user (an email address) or this key (an id)."`
	From        string   `group:"Filter" placeholder:"DATE" help:"Only links created on this day or later."`
	To          string   `group:"Filter" placeholder:"DATE" help:"Only links created on this day or earlier."`
	UpdatedFrom string   `group:"Filter" placeholder:"WHEN" help:"Only links created or changed since this date or RFC 3339 time."`
	Search      string   `group:"Filter" placeholder:"WORDS" help:"Only links with these words in their code, url, title, notes or tags."`
	IDs         string   `group:"Filter" name:"ids" placeholder:"ID,..." help:"Only links with these ids."`
}

// request returns a GET request for path, with the filter as its query.
func (f linkFilter) request(path string) request {
	r := get(path, f.query())
	r.repeated = url.Values{"tag": f.Tag}
	return r
}

// body returns the filter as a JSON object.
func (f linkFilter) body() fields {
	body := fields{}
	for name, value := range f.query() {
		if value != "" {
			body[name] = value
		}
	}
	if f.Broken {
		body["broken"] = true
	}
	if len(f.Tag) > 0 {
		body["tag"] = f.Tag
	}
	return body
}

// query returns the filter's single-valued query parameters.
func (f linkFilter) query() map[string]string {
	broken := ""
	if f.Broken {
		broken = "true"
	}
	return map[string]string{
		"broken":       broken,
		"q":            f.Search,
		"code":         f.Code,
		"domain":       f.Domain,
		"host":         f.Host,
		"state":        f.State,
		"creator":      f.Creator,
		"created_from": f.From,
		"created_to":   f.To,
		"updated_from": f.UpdatedFrom,
		"url":          f.URL,
		"external_id":  f.ExternalID,
		"ids":          f.IDs,
	}
}

// Validate refuses an empty filter flag, so that an unset shell variable cannot make the filter match more links.
func (f linkFilter) Validate(parsed *kong.Context) error {
	if slices.ContainsFunc(f.Tag, func(tag string) bool { return strings.TrimSpace(tag) == "" }) {
		return errors.New("--tag is empty")
	}
	for _, given := range parsed.Path {
		flag := given.Flag
		if flag != nil && flag.Group != nil && flag.Group.Key == "Filter" &&
			strings.TrimSpace(flag.Target.String()) == "" {
			return fmt.Errorf("--%s is empty", flag.Name)
		}
	}
	return nil
}
