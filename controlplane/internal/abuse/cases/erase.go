package cases

import (
	"context"
	"fmt"
	"slices"

	"github.com/edgelink/edgelink/controlplane/internal/abuse"
	"github.com/edgelink/edgelink/controlplane/internal/audit"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/erasure/redact"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

// inForce is the SQL condition that the case c protects its links from erasure: it waits for a moderator, or has an
// effect. A case that has been dismissed or undone protects nothing.
const inForce = `(c.is_open OR c.effect <> 0)`

// IsEvidence reports whether the abuse desk needs a link. That is so if the desk has disabled the link, if the link is
// in a case that is in force, or if a takedown covers its owner or one of its present or past destinations.
func IsEvidence(ctx context.Context, q sqlscan.Querier, l links.Link) (bool, error) {
	var inCase bool
	const query = `SELECT EXISTS (SELECT 1 FROM case_links m JOIN cases c ON c.id = m.case_id
		WHERE m.link_id = ? AND ` + inForce + `)`
	if err := q.QueryRowContext(ctx, query, l.ID).Scan(&inCase); err != nil || inCase || l.Locked {
		return err == nil, err
	}
	bans, err := readBansInForce(ctx, q)
	if err != nil || len(bans) == 0 {
		return false, err
	}
	past, err := sqlscan.Select(
		ctx,
		q,
		sqlscan.One[string],
		`SELECT url FROM past_destinations WHERE link_id = ?`,
		l.ID,
	)
	owner := link.Owner{Workspace: l.Workspace, Creator: l.Creator, APIKey: l.Key}
	isBanned := func(url string) bool { return bans.Match(link.Record{ID: l.ID, URL: url, Owner: owner}) }
	return slices.ContainsFunc(append(past, l.Destinations()...), isBanned), err
}

// UserHasEvidence reports whether the abuse desk needs a link that a user has made, or has taken down the user or one
// of the user's keys.
func UserHasEvidence(ctx context.Context, q sqlscan.Querier, user int64) (bool, error) {
	keys, err := sqlscan.Select(ctx, q, sqlscan.One[int64], `SELECT id FROM api_keys WHERE user_id = ?`, user)
	if err != nil {
		return false, err
	}
	isAboutUser := func(b link.Ban) bool { return b.Creator == user || slices.Contains(keys, b.APIKey) }
	return hasEvidence(ctx, q, isAboutUser, `l.workspace_id IN (SELECT id FROM workspaces) AND l.creator = ?`, user)
}

// WorkspaceHasEvidence reports whether the abuse desk needs a link of a workspace, or has taken the workspace down.
func WorkspaceHasEvidence(ctx context.Context, q sqlscan.Querier, workspace int64) (bool, error) {
	isAboutWorkspace := func(b link.Ban) bool { return b.Workspace == workspace }
	return hasEvidence(ctx, q, isAboutWorkspace, `l.workspace_id = ?`, workspace)
}

// hasEvidence reports whether a takedown is about an owner, or the desk needs one of the links l that a condition
// selects. A link that is erased already is no evidence.
func hasEvidence(
	ctx context.Context, q sqlscan.Querier, isAboutOwner func(link.Ban) bool, owned string, owner int64,
) (found bool, _ error) {
	bans, err := readBansInForce(ctx, q)
	if err != nil || slices.ContainsFunc(bans, isAboutOwner) {
		return err == nil, err
	}
	query := `SELECT EXISTS (SELECT 1 FROM links l WHERE ` + owned + ` AND l.url <> '' AND (l.locked OR
		EXISTS (SELECT 1 FROM case_links m JOIN cases c ON c.id = m.case_id
			WHERE m.link_id = l.id AND ` + inForce + `)))`
	err = q.QueryRowContext(ctx, query, owner).Scan(&found)
	return found, err
}

func readBansInForce(ctx context.Context, q sqlscan.Querier) (bans link.Bans, _ error) {
	takedowns, err := Select(ctx, q, `WHERE kind = ? AND effect <> 0`, string(KindTakedown))
	for _, c := range takedowns {
		if c.Ban != nil {
			bans = append(bans, *c.Ban)
		}
	}
	return bans, err
}

// A CopyEraser applies an edit to the copies of a case's text that another package has stored.
type CopyEraser func(ctx context.Context, ed *redact.Editor, caseID int64, edit func(redact.Object)) error

// EraseLinks removes the text of erased links from their cases, and from those cases' reports, audit entries and
// copies. A case that is only about erased links loses all its text. In any other case, the reasons and the reports
// are passed through clean. The pattern of a takedown or a feed always stays, because it is a rule and not a link's
// text.
func EraseLinks(
	ctx context.Context, ed *redact.Editor, linkIDs []int64, clean func(string) string, eraseCopies CopyEraser,
) error {
	type linkCase struct {
		id            int64
		kind          Kind
		hasOtherLinks bool
	}
	const query = `SELECT c.id, c.kind,
			EXISTS (SELECT 1 FROM case_links m JOIN links l ON l.id = m.link_id WHERE m.case_id = c.id AND l.url <> '')
		FROM cases c WHERE c.id IN (SELECT case_id FROM case_links WHERE link_id IN %s)`
	columns := func(c *linkCase) []any { return []any{&c.id, &c.kind, &c.hasOtherLinks} }
	found, err := db.SelectIn(ctx, ed.DB, columns, query, linkIDs)
	if err != nil {
		return fmt.Errorf("find the cases of links: %w", err)
	}
	for _, c := range found {
		edit := redact.EditField("reason", clean)
		cleanReport := clean
		if !c.hasOtherLinks && c.kind != KindTakedown && c.kind != KindFeed {
			edit = redact.Fields(redact.Always, "reason", "subject")
			cleanReport = func(string) string { return redact.Placeholder }
		}
		if err := redactCase(ctx, ed, c.id, edit); err != nil {
			return err
		}
		if err := redactReports(ctx, ed, c.id, cleanReport); err != nil {
			return err
		}
		if err := eraseCopies(ctx, ed, c.id, edit); err != nil {
			return err
		}
	}
	return nil
}

func caseRows(where string, args ...any) redact.Rows {
	return redact.Rows{Table: "cases", Key: []string{"id"}, Columns: []string{"body"}, Where: where, Args: args}
}

func redactCase(ctx context.Context, ed *redact.Editor, id int64, edit func(redact.Object)) error {
	if err := ed.RewriteObjects(ctx, caseRows(`id = ?`, id), edit); err != nil {
		return err
	}
	return audit.Redact(
		ctx,
		ed,
		edit,
		`workspace_id = ? AND subject = ?`,
		audit.Installation,
		abuse.Subject("case", id),
	)
}

func redactReports(ctx context.Context, ed *redact.Editor, caseID int64, clean func(string) string) error {
	rows := redact.Rows{
		Table:   "reports",
		Key:     []string{"case_id", "reporter"},
		Columns: []string{"details"},
		Where:   `case_id = ? AND details <> ''`,
		Args:    []any{caseID},
	}
	return ed.Rewrite(ctx, rows, func(values [][]byte) { values[0] = []byte(clean(string(values[0]))) })
}

// ErasePerson removes a user's address from the cases that the user has decided, or that are about the user.
func ErasePerson(ctx context.Context, ed *redact.Editor, p redact.Person) error {
	return p.RedactColumn(ctx, ed, caseRows(""))
}

// EraseWorkspace removes a workspace's name from the takedowns of that workspace.
func EraseWorkspace(ctx context.Context, ed *redact.Editor, workspace int64) error {
	topic := Finding{Kind: KindTakedown, Source: abuse.Subject("workspace", workspace)}.Topic()
	ids, err := sqlscan.Select(ctx, ed.DB, sqlscan.One[int64], `SELECT id FROM cases WHERE topic = ?`, topic)
	if err != nil {
		return fmt.Errorf("find the takedowns of a workspace: %w", err)
	}
	for _, id := range ids {
		if err := redactCase(ctx, ed, id, redact.Fields(redact.Always, "subject")); err != nil {
			return err
		}
	}
	return nil
}
