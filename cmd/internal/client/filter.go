package client

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
)

// filter is the flags that select links.
type filter struct {
	Code    string   `group:"Filter" help:"Only the links with this code."`
	Domain  string   `group:"Filter" placeholder:"HOST" help:"Only those on this short domain."`
	Host    string   `group:"Filter" help:"Only those that lead to this host."`
	Tag     []string `group:"Filter" sep:"none" help:"Only those with this tag. If it is repeated, with all of them."`
	State   string   `group:"Filter" help:"active, scheduled, expired, used_up, disabled, in_review or blocked."`
	Broken  bool     `group:"Filter" help:"Only those with a destination that failed its last check."`
	Creator string   `group:"Filter" placeholder:"WHO" help:"A user's email address, or the id of a key."`
	From    string   `group:"Filter" placeholder:"DATE" help:"Only those made on this day or later."`
	To      string   `group:"Filter" placeholder:"DATE" help:"Only those made on this day or earlier."`
	Search  string   `group:"Filter" placeholder:"WORDS" help:"Only those with these words in their code, url, title, notes or tags."`
	IDs     string   `group:"Filter" name:"ids" placeholder:"ID,..." help:"Only those with these ids."`
}

// request returns a GET of a route that takes the filter.
func (f filter) request(path string) request {
	r := get(path, f.query())
	r.repeated = url.Values{"tag": f.Tag}
	return r
}

// object returns the filter as JSON has it.
func (f filter) object() fields {
	object := fields{}
	for name, value := range f.query() {
		if value != "" {
			object[name] = value
		}
	}
	if f.Broken {
		object["broken"] = true
	}
	if len(f.Tag) > 0 {
		object["tag"] = f.Tag
	}
	return object
}

// query returns the parameters that have one value.
func (f filter) query() map[string]string {
	return map[string]string{
		"broken": map[bool]string{true: "true"}[f.Broken],
		"q":      f.Search, "code": f.Code, "domain": f.Domain, "host": f.Host, "state": f.State,
		"creator": f.Creator, "created_from": f.From, "created_to": f.To, "ids": f.IDs,
	}
}

// Validate keeps a shell's empty variable from widening the filter.
func (f filter) Validate(line *kong.Context) error {
	if slices.ContainsFunc(f.Tag, func(tag string) bool { return strings.TrimSpace(tag) == "" }) {
		return errors.New("--tag is empty")
	}
	for _, given := range line.Path {
		flag := given.Flag
		if flag != nil && flag.Group != nil && flag.Group.Key == "Filter" &&
			strings.TrimSpace(flag.Target.String()) == "" {
			return fmt.Errorf("--%s is empty", flag.Name)
		}
	}
	return nil
}
