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

// maxWordsBytes is the size of the column link_texts.words. Only the destinations of very many rules can fill it.
const maxWordsBytes = 60_000

// An index is a table that maps values, such as tags, to links. It is updated in the same transaction as the links.
type index struct {
	table, column string
	// keyed is true if the value is part of the table's primary key. Otherwise a link has a single value.
	keyed  bool
	values func(Link) []string
}

var (
	// A deleted link keeps its tags, for their statistics.
	byTag   = index{table: "link_tags", column: "tag", keyed: true, values: func(l Link) []string { return l.Tags }}
	byHost  = index{table: "link_hosts", column: "host", keyed: true, values: Link.hosts}
	byWords = index{table: "link_texts", column: "words", values: Link.words}
	indexes = []index{byTag, byHost, byWords}
)

// update replaces the changed values of the edited links, and adds the values of the created links.
func (x index) update(ctx context.Context, tx *sql.Tx, before, after, created []Link) error {
	// A keyPrefix is the start of the table's primary key, which the link's id completes.
	type keyPrefix struct {
		workspace int64
		value     string
	}
	var rows [][]any
	stale := map[keyPrefix][]int64{}
	add := func(l Link, values []string) {
		for _, value := range values {
			rows = append(rows, []any{l.Workspace, l.ID, value})
		}
	}
	for i, l := range after {
		old := x.values(before[i])
		values := x.values(l)
		for _, value := range without(old, values) {
			if !x.keyed {
				value = ""
			}
			prefix := keyPrefix{workspace: l.Workspace, value: value}
			stale[prefix] = append(stale[prefix], l.ID)
		}
		add(l, without(values, old))
	}
	for _, l := range created {
		add(l, x.values(l))
	}
	for prefix, ids := range stale {
		for some := range slices.Chunk(ids, db.MaxIn) {
			list, args := db.In(some)
			query := `DELETE FROM ` + x.table + ` WHERE link_id IN ` + list + ` AND workspace_id = ?`
			args = append(args, prefix.workspace)
			if x.keyed {
				query += ` AND ` + x.column + ` = ?`
				args = append(args, prefix.value)
			}
			if _, err := tx.ExecContext(ctx, query, args...); err != nil {
				return fmt.Errorf("update %s: %w", x.table, err)
			}
		}
	}
	return db.Insert(ctx, tx, x.table+" (workspace_id, link_id, "+x.column+")", rows)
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

// hostKey returns a host as it is stored: without any "www.", with its labels reversed and a dot after each. The
// subdomains of a host are then one range of keys.
func hostKey(host string) string {
	key := reverseLabels(link.TrimWWW(host)) + "."
	return key[:min(len(key), 255)] // A longer host is not a valid DNS name.
}

func reverseLabels(host string) string {
	labels := strings.Split(host, ".")
	slices.Reverse(labels)
	return strings.Join(labels, ".")
}

// words returns the lower-case text in which a search looks for the link, as a list of one value.
func (l Link) words() []string {
	if l.deletedSeq != 0 {
		return nil
	}
	parts := slices.Concat([]string{l.Code, l.Title, l.Notes, l.UTM.Campaign, l.ExternalID}, l.Tags)
	for _, a := range l.Aliases {
		parts = append(parts, "/"+a.Code)
	}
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

// foldURL is like fold, and decodes percent escapes, so that a URL is found by its readable text.
func foldURL(address string) string { return fold(link.Unescape(address)) }

// hasWord reports whether a link's words contain a search word. The words begin with the link's code, which also
// matches with a slash before it. [hasWordInSQL] is the same test, for a word and for that word without its slash.
func hasWord(words, word string) bool {
	return strings.Contains(words, word) || strings.HasPrefix(words, withoutSlash(word))
}

const hasWordInSQL = "(INSTR(link_texts.words, ?) > 0 OR INSTR(link_texts.words, ?) = 1)"

func withoutSlash(word string) string { return cmp.Or(strings.TrimPrefix(word, "/"), word) }

// identity returns all that two links must share for one to be reused in place of the other.
func (l Link) identity() []byte {
	return fmt.Appendf(nil, "%d %d %s", l.Workspace, l.Domain.ID, plainjson.Encode(l.Spec))
}

// digest returns the hash of the identity. The stored digest of a link that is not live is zero.
func (l Link) digest() int64 { return db.Digest(l.identity()) }
