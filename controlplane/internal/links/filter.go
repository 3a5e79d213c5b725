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
	IDs         string `query:"ids" json:"ids,omitempty" doc:"Up to 500 ids, with commas between them."`
	ShortURL    string `query:"short_url" json:"short_url,omitempty" doc:"Selects the link with this short URL or alias. Moderators and admins find it in any workspace."`
	Domain      string `query:"domain" json:"domain,omitempty"`
	Code        string `query:"code" json:"code,omitempty" doc:"The link's code, or the code of one of its aliases."`
	ExternalID  string `query:"external_id" json:"external_id,omitempty" doc:"The link's id in another system."`
	URL         string `query:"url" json:"url,omitempty" doc:"The link's exact url. It is normalised as on a write."`
	Host        string `query:"host" json:"host,omitempty" doc:"The host of any of a link's destinations, with or without www."`
	Text        string `query:"q" json:"q,omitempty" doc:"Words that must all occur in the link's code, destinations, title, notes, tags or UTM campaign. Case is ignored."`
	Tags        Tags   `query:"tag,explode" json:"tag,omitempty" doc:"A tag that the link must have. Repeat it, or give a list in JSON, to require several tags."`
	State       string `query:"state" json:"state,omitempty" doc:"The link's state: active, scheduled, expired, used_up, disabled, in_review, blocked or deleted. Only state=deleted selects deleted links, the newest deletion first."`
	Broken      bool   `query:"broken" json:"broken,omitempty" doc:"Selects only links with a destination that failed its last check."`
	Creator     string `query:"creator" json:"creator,omitempty" doc:"A user's email address or id, or the id of a key that acts for no user."`
	From        string `query:"created_from" json:"created_from,omitempty" doc:"A date in the workspace's time zone, or an RFC 3339 time."`
	To          string `query:"created_to" json:"created_to,omitempty" doc:"A date, which is included, or an RFC 3339 time."`
	UpdatedFrom string `query:"updated_from" json:"updated_from,omitempty" doc:"Selects the links that were created, imported, changed or moderated since this date or RFC 3339 time. A list then has the latest change first."`
}

// Empty reports whether the filter selects all links.
func (f Filter) Empty() bool {
	f.Text = foldURL(f.Text)
	if len(f.Tags) == 0 {
		f.Tags = nil
	}
	return reflect.ValueOf(f).IsZero()
}

// SelectsDeleted reports whether the filter selects deleted links. Any other filter selects none of them.
func (f Filter) SelectsDeleted() bool { return strings.EqualFold(f.State, string(link.Deleted)) }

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
	if f.ExternalID != "" && f.ExternalID != l.ExternalID {
		return false
	}
	if f.URL != "" {
		url, err := f.storedURL()
		if err != nil || url != l.URL {
			return false
		}
	}
	// With a code, the domain may be that of an alias.
	if f.Domain != "" && f.Code == "" {
		if _, err := (link.Domains{l.Domain}).ByName(f.Domain); err != nil {
			return false
		}
	}
	return f.matchesHostAndText(l)
}

// matchesHostAndText tests the fields that the tables link_hosts and link_texts answer for a link that is not deleted.
func (f Filter) matchesHostAndText(l Link) bool {
	l.deletedSeq = 0 // A deleted link is matched by the hosts and words that it had.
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
