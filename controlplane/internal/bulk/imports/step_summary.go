package imports

import (
	"context"
	"database/sql"
	"slices"

	"github.com/edgelink/edgelink/controlplane/internal/analytics/linktotals"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/rollup"
	"github.com/edgelink/edgelink/controlplane/internal/bulk"
	"github.com/edgelink/edgelink/controlplane/internal/bulk/columns"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

// A stepSummary is what a step stores besides its links.
type stepSummary struct {
	// job is a copy of the job, with the step's rows added to its progress.
	job      *bulk.Job
	outcomes []outcome
	// totals holds the clicks that the file reports for the new links.
	totals linktotals.Totals
	// spent holds, by link id, how much of a new link's click limit is already used.
	spent map[int64]int64
}

// summarize counts a batch's rows by the results of its operations. It does not change the batch, so a transaction
// that is retried can call it again.
func (b *batch) summarize(results []links.Result) *stepSummary {
	s := &stepSummary{job: b.job.Clone(), totals: linktotals.Totals{}, spent: map[int64]int64{}}
	for _, row := range b.rows {
		o := row.outcome
		if b.job.Layout.IsData(row.Row) {
			o = s.addRow(row, results)
		}
		s.outcomes = append(s.outcomes, o)
	}
	return s
}

// addRow counts a row in the job's progress, and returns the row's outcome.
func (s *stepSummary) addRow(row rowRequest, results []links.Result) outcome {
	o := outcome{Code: row.Code, Detail: row.Detail}
	if len(row.targets) == 0 {
		o.Links = row.Links // A refused row keeps its earlier links, so that the next import finds them.
	}
	// The clicks that the file reports for a row go to the first link that is ever made of that row.
	clicksCounted := slices.ContainsFunc(row.targets, func(r linkRequest) bool { return r.existing.ID != 0 })
	var created, updated, dead bool
	for i, request := range row.targets {
		result := links.Result{Link: request.existing, Err: request.err}
		if request.opIndex != noOp {
			result = results[request.opIndex]
		}
		updated = updated || result.Changed
		if result.Err != nil {
			o.addProblem(result.Err)
			continue
		}
		l := result.Link
		isNew := request.existing.ID == 0
		created = created || isNew
		if isNew && !clicksCounted && row.entry.Clicks+row.entry.Bots > 0 {
			s.totals[l.ID] = importedTotal(l.Workspace, &row.entry)
			l.Clicks = row.entry.Clicks
			clicksCounted = true
		}
		if isNew && l.Spent > 0 {
			s.spent[l.ID] = l.Spent
		}
		if state := l.State(s.job.CreatedAt); state != link.Active && state != link.Scheduled {
			dead = true
		}
		s.job.AddSample(l)
		if request.opIndex != noOp {
			s.warnOfLosses(row, l)
		}
		if !s.job.DryRun || !isNew {
			key := link.Key{Domain: l.Domain.ID, Code: l.Code}
			o.Links = append(o.Links, rowLink{ID: l.ID, Target: i, Key: key})
		}
	}
	if dead {
		s.job.Dead++
	}
	switch {
	case o.Code != "":
		s.job.AddFailure(bulk.RowProblem{Line: row.Line, Code: o.Code, Detail: o.Detail})
	case created:
		s.job.Created++
	case updated:
		s.job.Updated++
	default:
		s.job.Unchanged++
	}
	return o
}

// warnOfLosses reports what a row asks for that its link has not got.
func (s *stepSummary) warnOfLosses(row rowRequest, l links.Link) {
	warning := bulk.RowProblem{Line: row.Line}
	if l.Code != "" { // A dry run generates no code.
		warning.ShortURL = l.ShortURL()
	}
	if row.missingImage != "" {
		warning.Code = "preview_image_missing"
		warning.Detail = problem.Textf(
			"the uploaded preview image %s is not in this workspace, so the row was imported without it",
			row.missingImage)
		s.job.AddWarning(warning)
	}
	if row.entry.HadWarning && l.Hold == link.ModerationNone {
		warning.Code = "warning_page_lost"
		warning.Detail = problem.Textf(
			"the link had a warning page, which an import cannot bring along; a moderator can warn of it again")
		s.job.AddWarning(warning)
	}
}

// importedTotal returns the clicks that a row had before it was imported.
func importedTotal(workspace int64, entry *columns.Entry) linktotals.Total {
	return linktotals.Total{
		Workspace: workspace,
		Count:     rollup.Count{Clicks: entry.Clicks, Bots: entry.Bots},
		Earlier:   entry.Clicks,
		First:     sqlscan.Millis(entry.FirstClick),
	}
}

// save stores the job's progress and the outcomes of the step's rows.
func (s *stepSummary) save(ctx context.Context, tx *sql.Tx) error {
	if err := bulk.SaveStep(ctx, tx, s.job); err != nil {
		return err
	}
	return outcomeParts.Put(ctx, tx, s.job.ID, s.job.Step, s.outcomes)
}
