package edits

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/bulk"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/problem"
)

var errEditedMeanwhile = fmt.Errorf("a link was edited meanwhile: %w", bulk.ErrStale)

// A part is the links of one step as they are now, deleted or not.
type part struct {
	links []links.Link
	// size is the number of links that the part had when its job started.
	size int
}

func (ed *Editor) readPart(ctx context.Context, actor accounts.Actor, job int64, number int) (part, error) {
	ids, err := idParts.Get(ctx, ed.db, job, number)
	if err != nil {
		return part{}, err
	}
	found, err := ed.links.GetEvenIfDeleted(ctx, actor, ids)
	return part{links: found, size: len(ids)}, err
}

// Step edits the links of a job's next part, and records the job's progress in the same commit. If one of the links
// has changed since the step read it, the step fails with [bulk.ErrStale] and is repeated.
func (ed *Editor) Step(ctx context.Context, actor accounts.Actor, j bulk.Job) error {
	selected, err := ed.readPart(ctx, actor, j.ID, j.Step)
	if err != nil {
		return err
	}
	if j.TagAction != "" {
		return ed.stepTags(ctx, actor, j, selected)
	}
	hash, err := ed.readPasswordHash(ctx, j)
	if err != nil {
		return err
	}
	before := editable(j.Edit, selected.links)
	ops, err := buildOps(j.Edit, hash, before)
	if err != nil {
		return err
	}
	record := func(ctx context.Context, tx *changelog.Tx, results []links.Result) error {
		if slices.ContainsFunc(results, wasEdited) {
			return errEditedMeanwhile
		}
		next := j.Clone()
		next.Unchanged += selected.size - len(before)
		return saveStep(ctx, tx, next, before, results)
	}
	return ed.links.WriteStep(ctx, actor, ops, record)
}

// editable leaves out the links that have been deleted since they were selected or, for a restore, brought back.
func editable(e *bulk.Edit, selected []links.Link) []links.Link {
	return slices.DeleteFunc(selected, func(l links.Link) bool { return l.Deleted() != e.Restore })
}

func wasEdited(r links.Result) bool { return errors.Is(r.Err, links.ErrChanged) }

// saveStep adds the results of a step to a copy of its job, and stores that copy.
func saveStep(ctx context.Context, tx *changelog.Tx, j *bulk.Job, before []links.Link, results []links.Result) error {
	countResults(&j.Progress, before, results)
	j.Seq = tx.NextSeq() - 1
	return bulk.SaveStep(ctx, tx.Tx, j)
}

// countResults adds the result for each link to a job's progress.
func countResults(p *bulk.Progress, before []links.Link, results []links.Result) {
	for i, r := range results {
		if r.Err != nil {
			shortURL := before[i].Domain.ShortURL(before[i].Code)
			p.AddFailure(bulk.RowProblem{ShortURL: shortURL, Code: bulk.ProblemCode(r.Err), Detail: r.Err.Error()})
			continue
		}
		if r.Changed {
			p.Updated++
		} else {
			p.Unchanged++
		}
		for _, alias := range r.LostAliases {
			detail := problem.Textf(
				"the link is back without its alias %s, which is not available any more",
				alias.ShortURL(),
			)
			p.AddWarning(bulk.RowProblem{ShortURL: r.Link.ShortURL(), Code: "alias_lost", Detail: detail})
		}
		p.AddSample(r.Link)
	}
}
