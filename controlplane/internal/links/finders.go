package links

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/plainjson"
)

// maxWordsBytes is the size of its column. Only the destinations of very many rules can fill it.
const maxWordsBytes = 60_000

// A finder is a table by whose values links are found.
type finder struct {
	table, column string
	// keyed is false if a link has a single value, which is no part of the key.
	keyed  bool
	values func(Link) []string
}

var (
	// A deleted link keeps its tags, for their statistics.
	byTag   = finder{"link_tags", "tag", true, func(l Link) []string { return l.Tags }}
	byHost  = finder{"link_hosts", "host", true, Link.hosts}
	byWords = finder{"link_texts", "words", false, Link.words}
	finders = []finder{byTag, byHost, byWords}
)

// update replaces the values of the edited links that differ, and adds those of the new.
func (f finder) update(ctx context.Context, tx *sql.Tx, before, after, created []Link) error {
	// Each place is the start of the table's key, which the link's id completes.
	type place struct {
		workspace int64
		value     string
	}
	var rows [][]any
	stale := map[place][]int64{}
	add := func(l Link, values []string) {
		for _, value := range values {
			rows = append(rows, []any{l.Workspace, l.ID, value})
		}
	}
	for i, l := range after {
		old := f.values(before[i])
		values := f.values(l)
		for _, value := range without(old, values) {
			if !f.keyed {
				value = ""
			}
			stale[place{l.Workspace, value}] = append(stale[place{l.Workspace, value}], l.ID)
		}
		add(l, without(values, old))
	}
	for _, l := range created {
		add(l, f.values(l))
	}
	for at, ids := range stale {
		for some := range slices.Chunk(ids, db.MaxIn) {
			list, args := db.In(some)
			query := `DELETE FROM ` + f.table + ` WHERE link_id IN ` + list + ` AND workspace_id = ?`
			args = append(args, at.workspace)
			if f.keyed {
				query = query + ` AND ` + f.column + ` = ?`
				args = append(args, at.value)
			}
			if _, err := tx.ExecContext(ctx, query, args...); err != nil {
				return fmt.Errorf("update %s: %w", f.table, err)
			}
		}
	}
	return db.Insert(ctx, tx, f.table+" (workspace_id, link_id, "+f.column+")", rows)
}

func (l Link) hosts() (hosts []string) {
	for _, destination := range l.Destinations() {
		if host := link.HostOf(destination); host != "" && l.deletedSeq == 0 {
			hosts = append(hosts, hostKey(host))
		}
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

// hostKey returns a host as it is stored: without any "www.", and from its last label
// to its first, each with a dot.
func hostKey(host string) string {
	key := backToFront(link.TrimWWW(host)) + "."
	return key[:min(len(key), 255)] // a longer one is no name in the DNS
}

func backToFront(host string) string {
	labels := strings.Split(host, ".")
	slices.Reverse(labels)
	return strings.Join(labels, ".")
}

func (l Link) words() []string {
	if l.deletedSeq != 0 {
		return nil
	}
	parts := slices.Concat([]string{l.Code, l.Title, l.Notes, l.UTM.Campaign}, l.Tags)
	for _, destination := range l.Destinations() {
		parts = append(parts, link.Unescape(destination))
		if strings.Contains(destination, "xn--") {
			parts = append(parts, link.Unescape(link.Readable(destination)))
		}
	}
	text := fold(strings.Join(parts, " "))
	return []string{strings.ToValidUTF8(text[:min(len(text), maxWordsBytes)], "")}
}

func fold(text string) string { return strings.ToLower(strings.Join(strings.Fields(text), " ")) }

// foldURL lets an address be found by the text that its escapes stand for.
func foldURL(address string) string { return fold(link.Unescape(address)) }

// hasWord reports whether a link's words have one of a search. They begin with its code, which is also found with
// the slash that is shown before it. [hasWordInSQL] is the same for a word and that word without its slash.
func hasWord(words, word string) bool {
	return strings.Contains(words, word) || strings.HasPrefix(words, withoutSlash(word))
}

const hasWordInSQL = "(INSTR(link_texts.words, ?) > 0 OR INSTR(link_texts.words, ?) = 1)"

func withoutSlash(word string) string { return cmp.Or(strings.TrimPrefix(word, "/"), word) }

// identity is all that two links must share for one to be reused for the other.
func (l Link) identity() []byte {
	return fmt.Appendf(nil, "%d %d %s", l.Workspace, l.Domain.ID, plainjson.Encode(l.Spec))
}

func (l Link) digest() int64 { return db.Digest(l.identity()) } // zero is for links that are not live
