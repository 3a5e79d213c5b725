package imports

import (
	"cmp"
	"context"
	"database/sql"
	"net/http"
	"slices"
	"strings"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/linktotals"
	"github.com/edgelink/edgelink/controlplane/internal/bulk"
	"github.com/edgelink/edgelink/controlplane/internal/bulk/columns"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/controlplane/internal/links/clicklimit"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/patch"
	"github.com/edgelink/edgelink/internal/problem"
)

// noOp is the opIndex of a link request that needs no write.
const noOp = -1

// A batch is one part of an import, with the link operations that its rows need.
type batch struct {
	job  bulk.Job
	rows []rowRequest
	ops  []links.Op
}

// A rowRequest is what one row asks for.
type rowRequest struct {
	storedRow
	entry   columns.Entry
	targets []linkRequest
	// aliases belong to the link of the first target.
	aliases []target
	// missingImage is the uploaded preview image that the row names, if the workspace does not have it.
	missingImage string
}

// A linkRequest is what a row asks for at one target. It ends with an existing link, an operation or an error.
type linkRequest struct {
	target
	// existing is the link to keep or to overwrite. Its id is zero if there is none.
	existing links.Link
	// opIndex is an index into the batch's ops, or noOp.
	opIndex int
	err     error
}

// Step writes the links of an import's next part, and records the outcomes of the part's rows in the same commit. For
// a dry run it records only the outcomes.
func (im *Importer) Step(ctx context.Context, actor accounts.Actor, j bulk.Job) error {
	rows, err := readRows(ctx, im.db, j.ID, j.Step)
	if err != nil {
		return err
	}
	resolver, err := newTargetResolver(ctx, im.db, &j)
	if err != nil {
		return err
	}
	b, err := newBatch(j, rows, resolver)
	if err != nil {
		return err
	}
	if err := b.dropMissingImages(ctx, im.links, actor); err != nil {
		return err
	}
	if err := b.planOps(ctx, im.links, actor); err != nil {
		return err
	}
	if j.DryRun {
		results, err := im.links.DryRun(ctx, actor, resolver.domains, b.ops)
		if err != nil {
			return err
		}
		return im.db.Tx(ctx, func(ctx context.Context, tx *sql.Tx) error { return b.summarize(results).save(ctx, tx) })
	}
	record := func(ctx context.Context, tx *changelog.Tx, results []links.Result) error {
		summary := b.summarize(results)
		summary.job.Seq = tx.NextSeq() - 1
		if err := linktotals.Add(ctx, im.db, tx.Tx, summary.totals); err != nil {
			return err
		}
		if err := clicklimit.ImportSpent(ctx, tx.Tx, summary.spent); err != nil {
			return err
		}
		return summary.save(ctx, tx.Tx)
	}
	return im.links.WriteStep(ctx, actor, b.ops, record)
}

// newBatch parses the rows of a part. A row that cannot be parsed gets a problem, and does not fail the batch.
func newBatch(j bulk.Job, rows []storedRow, resolver *targetResolver) (*batch, error) {
	zone, err := link.ParseZone(j.TimeZone)
	if err != nil {
		return nil, err
	}
	b := &batch{job: j, rows: make([]rowRequest, len(rows))}
	for i, stored := range rows {
		row := &b.rows[i]
		row.storedRow = stored
		if !j.Layout.IsData(row.Row) || row.Code != "" {
			continue
		}
		row.entry, err = j.Layout.Entry(row.Row, zone)
		if err != nil {
			row.addProblem(err)
			continue
		}
		targets, err := resolver.resolve(row.Row)
		if err == nil {
			row.aliases, err = resolver.resolveAliases(row.Row, targets[0])
		}
		for _, alias := range row.aliases {
			if err == nil {
				err = alias.checkDomain()
			}
		}
		if err != nil {
			row.addProblem(err)
			continue
		}
		for _, t := range targets {
			row.targets = append(row.targets, linkRequest{target: t, opIndex: noOp, err: t.checkDomain()})
		}
	}
	return b, nil
}

// dropMissingImages takes the uploaded images that the workspace does not have out of the rows' previews. A file holds
// only an upload's id, and a link without its image is better than no link.
func (b *batch) dropMissingImages(ctx context.Context, store *links.Store, actor accounts.Actor) error {
	var named []string
	for _, row := range b.rows {
		named = append(named, row.entry.Preview.Value.Image)
	}
	missing, err := store.MissingPreviewImages(ctx, actor, named)
	for i := range b.rows {
		row := &b.rows[i]
		if preview := &row.entry.Preview.Value; slices.Contains(missing, preview.Image) {
			row.missingImage = preview.Image
			preview.Image = ""
		}
	}
	return err
}

// planOps adds an operation for each requested link that does not exist yet, or that is to be overwritten.
func (b *batch) planOps(ctx context.Context, store *links.Store, actor accounts.Actor) error {
	var (
		earlierIDs  []int64
		keys        []link.Key
		externalIDs []string
	)
	for _, row := range b.rows {
		earlierIDs = append(earlierIDs, linkIDs(row.outcome)...)
		externalIDs = append(externalIDs, row.entry.ExternalID.Value)
		for _, request := range row.targets {
			if request.code != "" && request.err == nil {
				keys = append(keys, request.key())
			}
		}
	}
	byID, err := store.GetMany(ctx, actor, earlierIDs)
	if err != nil {
		return err
	}
	byKey, err := store.GetByKeys(ctx, actor, keys)
	if err != nil {
		return err
	}
	byExternalID, err := store.GetByExternalIDs(ctx, actor, externalIDs)
	if err != nil {
		return err
	}
	for _, row := range b.rows {
		for i := range row.targets {
			request := &row.targets[i]
			var earlier links.Link
			// A row's external_id names its link as an earlier import would, if the row may edit or keep that link.
			named := byExternalID[strings.TrimSpace(row.entry.ExternalID.Value)]
			if i == 0 && (b.job.Overwrite || leadsTo(named, row.entry.URL.Value)) {
				earlier = named
			}
			if at := slices.IndexFunc(row.Links, func(l rowLink) bool { return l.Target == i }); at >= 0 {
				earlier = byID[row.Links[at].ID]
			}
			b.chooseExisting(request, &row.entry, earlier, byKey[request.key()])
			if request.err == nil && (request.existing.ID == 0 || b.job.Overwrite) {
				request.opIndex = len(b.ops)
				b.ops = append(b.ops, b.buildOp(row.opFor(i), request))
			}
		}
	}
	return nil
}

// chooseExisting decides which existing link, if any, serves a request. The candidates are the link that the row had
// in an earlier import, and the holder, which is the link that has the requested code. Either may be the zero link.
func (b *batch) chooseExisting(request *linkRequest, entry *columns.Entry, earlier, holder links.Link) {
	if request.code == "" {
		if entry.ExpiresAt.Given || !b.replacesExpired(earlier) {
			request.existing = earlier
		}
		return
	}
	switch {
	case holder.ID == earlier.ID:
		request.existing = earlier
	case b.job.Overwrite || leadsTo(holder, entry.URL.Value):
		request.existing = holder
	case holder.ID != 0:
		request.err = problem.New(http.StatusConflict, "code_taken",
			"the code %q is taken on %s, by a link to %.200s; the import is not set to overwrite it",
			request.code, request.domain.Name(), holder.URL)
	}
}

// replacesExpired reports whether a link has expired although this import's expiry is in the future. Such a row gets
// a new link, because the same file, imported a month later with --expires 30d, is a new campaign.
func (b *batch) replacesExpired(l links.Link) bool {
	expiry, _ := link.ParseTime("", b.job.ExpiresAt) // The expiry is valid or empty.
	return l.State(b.job.CreatedAt) == link.Expired && expiry.After(b.job.CreatedAt)
}

// leadsTo reports whether a link exists and has the URL as its destination.
func leadsTo(l links.Link, url string) bool {
	if l.ID == 0 {
		return false
	}
	if l.URL == url {
		return true
	}
	destination, err := link.ParseDestination(url, nil)
	return err == nil && destination.URL == l.URL
}

// opFor returns what a row asks of the link at one of its targets. Only the first link gets the values that no two
// links can share.
func (row *rowRequest) opFor(index int) links.Op {
	op := row.entry.Op
	if index > 0 {
		op.ExternalID = patch.Field[string]{}
		return op
	}
	existing := row.targets[0].existing
	has := []target{{domain: existing.Domain, code: existing.Code}}
	for _, alias := range existing.Aliases {
		has = append(has, target{domain: alias.Domain, code: alias.Code})
	}
	for _, alias := range row.aliases {
		if !slices.ContainsFunc(has, alias.equals) {
			op.AddAliases = append(op.AddAliases, links.Address{Domain: alias.domain.Name(), Code: alias.code})
		}
	}
	return op
}

// buildOp completes a row's operation. It adds the import's settings, and keeps those UTM parameters, parts of the
// preview and tags of an existing link that the row does not give.
func (b *batch) buildOp(op links.Op, request *linkRequest) links.Op {
	op.ID = request.existing.ID
	if op.ID == 0 {
		op.Domain = request.domain.Name()
		op.Code = request.code
		op.Unguessable = wantsUnguessableCodes(b.job.Settings)
	}
	if op.ID != 0 && op.Disabled.Value && !op.Past.Locked {
		op.Abuse = new(false)
	}
	given := op.UTM.Value
	had := request.existing.UTM
	op.UTM.Value = link.UTM{
		Source:   cmp.Or(given.Source, had.Source),
		Medium:   cmp.Or(given.Medium, had.Medium),
		Campaign: cmp.Or(given.Campaign, had.Campaign),
		Term:     cmp.Or(given.Term, had.Term),
		Content:  cmp.Or(given.Content, had.Content),
	}
	preview := &op.Preview.Value
	preview.Title = cmp.Or(preview.Title, request.existing.Preview.Title)
	preview.Description = cmp.Or(preview.Description, request.existing.Preview.Description)
	preview.Image = cmp.Or(preview.Image, request.existing.Preview.Image)
	if !op.Tags.Given {
		op.Tags.Value = request.existing.Tags
	}
	if len(b.job.Tags) > 0 {
		op.Tags = patch.Set(slices.Concat(op.Tags.Value, b.job.Tags))
	}
	if !op.ExpiresAt.Given && b.job.ExpiresAt != "" {
		op.ExpiresAt = patch.Set(b.job.ExpiresAt)
	}
	return op
}
