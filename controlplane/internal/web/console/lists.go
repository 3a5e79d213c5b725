package console

import (
	"slices"
	"strings"

	"github.com/edgelink/edgelink/controlplane/internal/abuse/policy"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/receipts"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/problem"
)

// maxEntries is how many entries of a list the page shows. The search finds the others.
const maxEntries = 200

func (r *request) listName() string {
	if r.query.Get("list") == "allow" {
		return "allow"
	}
	return "block"
}

func (r *request) listsPage() error {
	all, err := r.PolicyEditor.Entries(r.ctx, r.actor, r.listName())
	if err != nil {
		return err
	}
	isWanted := entrySearch(r.query.Get("q"))
	all = slices.DeleteFunc(all, func(e policy.ListEntry) bool { return !isWanted(e.Pattern) })
	return r.render("lists", struct {
		List    string
		Entries []policy.ListEntry
		More    int
	}{List: r.listName(), Entries: all[:min(len(all), maxEntries)], More: max(0, len(all)-maxEntries)})
}

// entrySearch returns a filter for list entries. It matches the entries that contain the text in their ASCII or Unicode
// spelling and, if the text is an address, the entries that cover the address or lie below it.
func entrySearch(text string) func(link.Pattern) bool {
	text = link.Refang(text)
	var covering []link.Pattern
	if d, err := link.ParseDestination(text, nil); err == nil {
		covering = slices.Collect(link.PatternsOf(d.URL))
	}
	wanted := strings.ToLower(displayURL(text))
	return func(p link.Pattern) bool {
		spellings := string(p) + " " + link.Readable(string(p))
		isBelow := len(covering) > 0 && strings.Contains(string(p), string(covering[0]))
		return strings.Contains(spellings, wanted) || isBelow || slices.Contains(covering, p)
	}
}

func (r *request) addListEntries() error {
	listing := policy.Listing{
		Patterns: append([]string{}, r.reader(r.form).lines("pattern")...),
		Reason:   r.form.Get("reason"),
	}
	if err := validateSchema(listing); err != nil {
		return problem.WithField("pattern", err)
	}
	_, err := r.PolicyEditor.AddToList(r.ctx, r.actor, r.listName(), listing)
	return r.finishListEdit("saved", err)
}

func (r *request) removeListEntries() error {
	listing := policy.Listing{Patterns: r.query["pattern"], Reason: r.form.Get("reason")}
	_, err := r.PolicyEditor.RemoveFromList(r.ctx, r.actor, r.listName(), listing)
	return r.finishListEdit("removed", err)
}

// finishListEdit is [request.finish] for a list. It redirects to the list without any search.
func (r *request) finishListEdit(notice string, err error) error {
	if err != nil {
		return err
	}
	r.setNotice(notice, receipts.Receipt{})
	return r.redirectInWorkspace("/abuse/lists?list=%s", r.listName())
}
