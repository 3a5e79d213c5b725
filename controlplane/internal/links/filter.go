package links

import (
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/problem"
)

// A Filter selects among an actor's links. Empty fields select all.
type Filter struct {
	IDs      string `query:"ids" json:"ids,omitempty" doc:"Up to 500 ids, with commas between them."`
	ShortURL string `query:"short_url" json:"short_url,omitempty" doc:"Selects the link with this short URL. Moderators and admins find it in any workspace."`
	Domain   string `query:"domain" json:"domain,omitempty"`
	Code     string `query:"code" json:"code,omitempty"`
	Host     string `query:"host" json:"host,omitempty" doc:"The host of any of a link's destinations, with or without www."`
	Text     string `query:"q" json:"q,omitempty" doc:"Words that must all occur in the link's code, destinations, title, notes, tags or UTM campaign. Case is ignored."`
	Tags     Tags   `query:"tag,explode" json:"tag,omitempty" doc:"A tag that the link must have. Repeat it, or give a list in JSON, to require several tags."`
	State    string `query:"state" json:"state,omitempty" doc:"The link's state: active, scheduled, expired, used_up, disabled, in_review or blocked."`
	Broken   bool   `query:"broken" json:"broken,omitempty" doc:"Selects only links with a destination that failed its last check."`
	Creator  string `query:"creator" json:"creator,omitempty" doc:"A user's email address or id, or the id of a key that acts for no user."`
	From     string `query:"created_from" json:"created_from,omitempty" doc:"A date in the workspace's time zone, or an RFC 3339 time."`
	To       string `query:"created_to" json:"created_to,omitempty" doc:"A date, which is included, or an RFC 3339 time."`
}

// Empty reports whether the filter selects all links.
func (f Filter) Empty() bool {
	f.Text = foldURL(f.Text)
	if len(f.Tags) == 0 {
		f.Tags = nil
	}
	return reflect.ValueOf(f).IsZero()
}

func (f Filter) hostKey() (string, error) {
	d, err := link.ParseDestination(f.Host, nil)
	if err != nil {
		return "", problem.Invalid("host", "host_invalid", "%.100q is not a host; write it like example.com", f.Host)
	}
	return hostKey(link.HostOf(d.URL)), nil
}

// stillMatches reports whether a link that the filter once selected matches it now. It reads the link itself rather
// than an index, and checks only what can change.
func (f Filter) stillMatches(l Link, now time.Time) bool {
	if f.State != "" && !strings.EqualFold(f.State, string(l.Record().State(now))) {
		return false
	}
	if f.Broken && l.Broken == "" {
		return false
	}
	if len(without(f.Tags.distinct(), l.Tags)) > 0 {
		return false
	}
	if f.Host != "" {
		host, err := f.hostKey()
		if err != nil || !slices.Contains(l.hosts(), host) {
			return false
		}
	}
	if f.Text == "" {
		return true
	}
	text := strings.Join(l.words(), " ")
	isMissing := func(word string) bool { return !hasWord(text, word) }
	return !slices.ContainsFunc(strings.Fields(foldURL(f.Text)), isMissing)
}
