package client

import (
	"fmt"
	"strings"

	"github.com/alecthomas/kong"
)

// filter is the flags that select links.
type filter struct {
	Code    string `group:"Filter" help:"Only the links with this code."`
	Domain  string `group:"Filter" placeholder:"HOST" help:"Only those on this short domain."`
	Host    string `group:"Filter" help:"Only those that lead to this host."`
	Tag     string `group:"Filter" help:"Only those with this tag."`
	State   string `group:"Filter" help:"active, scheduled, expired, used_up, disabled, in_review or blocked."`
	Broken  bool   `group:"Filter" help:"Only those with a destination that failed its last check."`
	Creator string `group:"Filter" placeholder:"WHO" help:"A user's email address, or the id of a key."`
	From    string `group:"Filter" placeholder:"DATE" help:"Only those made on this day or later."`
	To      string `group:"Filter" placeholder:"DATE" help:"Only those made on this day or earlier."`
	Search  string `group:"Filter" placeholder:"WORDS" help:"Only those with these words in their code, url, title, notes or tags."`
	IDs     string `group:"Filter" name:"ids" placeholder:"ID,..." help:"Only those with these ids."`
}

func (f filter) query() map[string]string {
	return map[string]string{
		"broken": map[bool]string{true: "true"}[f.Broken],
		"q":      f.Search, "code": f.Code, "domain": f.Domain, "host": f.Host, "tag": f.Tag, "state": f.State,
		"creator": f.Creator, "created_from": f.From, "created_to": f.To, "ids": f.IDs,
	}
}

// Validate keeps a shell's empty variable from widening the filter.
func (filter) Validate(line *kong.Context) error {
	for _, given := range line.Path {
		if f := given.Flag; f != nil && f.Group != nil && f.Group.Key == "Filter" && strings.TrimSpace(f.Target.String()) == "" {
			return fmt.Errorf("--%s is empty", f.Name)
		}
	}
	return nil
}
