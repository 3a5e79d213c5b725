package console

import (
	"slices"
	"strings"

	"github.com/edgelink/edgelink/controlplane/internal/abuse/policy"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/receipts"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/problem"
)

// maxEntries is how many of a list the page shows. Its search finds the rest.
const maxEntries = 200

func (v *visit) listName() string {
	if v.query.Get("list") == "allow" {
		return "allow"
	}
	return "block"
}

func (v *visit) listsPage() error {
	all, err := v.PolicyEditor.Entries(v.ctx, v.actor, v.listName())
	if err != nil {
		return err
	}
	isWanted := entrySearch(v.query.Get("q"))
	all = slices.DeleteFunc(all, func(e policy.ListEntry) bool { return !isWanted(e.Pattern) })
	return v.render("lists", struct {
		List    string
		Entries []policy.ListEntry
		More    int
	}{v.listName(), all[:min(len(all), maxEntries)], max(0, len(all)-maxEntries)})
}

// entrySearch returns what finds the entries that have a text in any spelling, or that cover it if it is an address.
func entrySearch(text string) func(link.Pattern) bool {
	text = link.Refang(text)
	var covering []link.Pattern
	if d, err := link.ParseDestination(text, nil); err == nil {
		covering = slices.Collect(link.PatternsOf(d.URL))
	}
	wanted := strings.ToLower(bare(text))
	return func(p link.Pattern) bool {
		spellings := string(p) + " " + link.Readable(string(p))
		isBelow := len(covering) > 0 && strings.Contains(string(p), string(covering[0]))
		return strings.Contains(spellings, wanted) || isBelow || slices.Contains(covering, p)
	}
}

func (v *visit) enlist() error {
	listing := policy.Listing{
		Patterns: append([]string{}, v.read(v.form).lines("pattern")...),
		Reason:   v.form.Get("reason"),
	}
	if err := conform(listing); err != nil {
		return problem.WithField("pattern", err)
	}
	_, err := v.PolicyEditor.AddToList(v.ctx, v.actor, v.listName(), listing)
	return v.listed("saved", err)
}

func (v *visit) delist() error {
	_, err := v.PolicyEditor.RemoveFromList(
		v.ctx,
		v.actor,
		v.listName(),
		policy.Listing{Patterns: v.query["pattern"], Reason: v.form.Get("reason")},
	)
	return v.listed("removed", err)
}

func (v *visit) listed(notice string, err error) error {
	if err != nil {
		return err
	}
	v.announce(notice, receipts.Receipt{})
	return v.goTo("/abuse/lists?list=%s", v.listName())
}
