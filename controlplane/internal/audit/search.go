package audit

import (
	"context"
	"slices"
	"strings"

	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/internal/link"
)

const (
	// searchPage is how many entries a search reads at a time.
	searchPage = 500
	// maxSearched is the most entries that a search reads for one page of results.
	maxSearched = 20_000
)

// search is [Read] for a query with words. It looks only at what users are shown, so that it cannot be used to
// guess a password's hash. A page may be short, or empty, and still be followed by another page.
func search(ctx context.Context, d *db.DB, q Query) (found []Entry, next string, _ error) {
	words := strings.Fields(strings.ToLower(q.Words))
	scan := q
	scan.Limit = searchPage
	for range maxSearched / searchPage {
		page, next, err := readPage(ctx, d, scan)
		if err != nil {
			return nil, "", err
		}
		for i, e := range page {
			text := e.searchText(q.ActionName)
			if slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) }) {
				continue
			}
			found = append(found, e)
			if len(found) == q.Limit && (i+1 < len(page) || next != "") {
				return found, e.cursor(), nil
			}
		}
		scan.Cursor = next
		if next == "" {
			break
		}
	}
	return found, scan.Cursor, nil
}

func (e Entry) searchText(actionName func(string) string) string {
	parts := []string{e.Action, e.Subject, e.Who.Name, e.Title(), link.Readable(e.Title())}
	if actionName != nil {
		parts = append(parts, actionName(e.Action))
	}
	shown := e.Shown()
	for _, values := range []Values{shown.Before, shown.After} {
		for name, value := range values {
			text := strings.Trim(string(value), `"`)
			parts = append(parts, name, text, link.Readable(text))
		}
	}
	return strings.ToLower(strings.Join(parts, " "))
}
