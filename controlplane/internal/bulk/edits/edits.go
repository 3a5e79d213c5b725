// Package edits applies one change to all the links that pass a filter. It previews the change, stores the ids of the
// selected links as a job, and takes the job's steps.
package edits

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/bulk"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/problem"
)

const editsKept = 30 * 24 * time.Hour

const idParts bulk.PartSet[[]int64] = "ids"

// An Editor previews and starts bulk edits, and takes their steps.
type Editor struct {
	db    *db.DB
	jobs  *bulk.Store
	links *links.Store
}

// New returns an editor. Its jobs advance when a runner calls [Editor.Step].
func New(d *db.DB, jobStore *bulk.Store, linkStore *links.Store) *Editor {
	return &Editor{db: d, jobs: jobStore, links: linkStore}
}

// prepare returns a job for an edit, and the ids of its links.
func (s *Editor) prepare(
	ctx context.Context,
	actor accounts.Actor,
	e bulk.Edit,
) (j bulk.Job, _ iter.Seq2[[]int64, error], err error) {
	if err := bulk.BulkEdit.Authorize(actor); err != nil {
		return j, nil, err
	}
	zone, err := accounts.Zone(ctx, s.db, actor.Workspace)
	if err != nil {
		return j, nil, err
	}
	j = bulk.Job{Kind: bulk.BulkEdit, Workspace: actor.Workspace, Plan: bulk.Plan{Creator: actor.Who, Edit: &e}}
	if j.Name, err = normalize(&e, actor, zone); err != nil {
		return j, nil, err
	}
	filter := e.Filter
	if e.Replace != nil && strings.HasPrefix(e.Replace.From, "http") {
		filter.Host = cmp.Or(filter.Host, e.Replace.From)
	}
	selection, err := s.links.Select(ctx, actor, filter)
	if e.Replace == nil {
		return j, selection.IDs(ctx), err
	}
	return j, func(yield func([]int64, error) bool) {
		var ids []int64
		for l, err := range selection.Links(ctx) {
			if slices.ContainsFunc(l.Destinations(), func(url string) bool { return replacePrefix(e.Replace, url) != url }) {
				ids = append(ids, l.ID)
			}
			if err != nil || len(ids) == links.MaxBatch {
				if !yield(ids, err) || err != nil {
					return
				}
				ids = nil
			}
		}
		if len(ids) > 0 {
			yield(ids, nil)
		}
	}, err
}

// A Preview is what an edit would do.
type Preview struct {
	Name  string `json:"name" doc:"What it does, in words."`
	Links int    `json:"links" doc:"How many it selects."`
	// Both are about its first links.
	Samples  []bulk.Sample     `json:"samples,omitempty" doc:"The first of them, as they would be left."`
	Problems []bulk.RowProblem `json:"problems,omitempty" doc:"Those that the first would have."`
}

// Preview counts the links of an edit, and tries it out on the first.
func (s *Editor) Preview(ctx context.Context, actor accounts.Actor, e bulk.Edit) (Preview, error) {
	j, selected, err := s.prepare(ctx, actor, e)
	if err != nil {
		return Preview{}, err
	}
	var first []int64
	for ids, err := range selected {
		if err != nil {
			return Preview{}, err
		}
		first = append(first, ids[:min(len(ids), bulk.MaxSamples-len(first))]...)
		j.Total = j.Total + len(ids)
	}
	allDomains, err := origin.ReadDomains(ctx, s.db)
	if err != nil {
		return Preview{}, err
	}
	before, ops, err := s.editOps(ctx, actor, j.Edit, first)
	if err != nil {
		return Preview{}, err
	}
	results, err := s.links.DryRun(ctx, actor, allDomains, ops)
	countResults(&j.Progress, before, results)
	return Preview{j.Name, j.Total, j.Samples, j.Problems}, err
}

// Edit starts a job for the links that pass the filter now. Unless expect is nil, that
// is how many they must be.
func (s *Editor) Start(ctx context.Context, actor accounts.Actor, e bulk.Edit, expect *int) (bulk.Job, error) {
	j, selected, err := s.prepare(ctx, actor, e)
	if err != nil {
		return bulk.Job{}, err
	}
	if err := s.jobs.Create(ctx, &j); err != nil {
		return bulk.Job{}, err
	}
	defer s.jobs.DiscardUnstarted(ctx, &j)
	for ids, err := range selected {
		if err == nil {
			err = idParts.Put(ctx, s.db, j.ID, j.Parts, ids)
		}
		if err != nil {
			return bulk.Job{}, err
		}
		j.Parts, j.Total = j.Parts+1, j.Total+len(ids)
	}
	err = s.jobs.Start(ctx, &j, editsKept, func(context.Context, *sql.Tx) error {
		if expect != nil && *expect != j.Total {
			return problem.New(
				http.StatusConflict,
				"count_changed",
				"the filter selects %d links now, and not %d; nothing was changed",
				j.Total,
				*expect,
			)
		}
		return nil
	})
	return j, err
}

func (s *Editor) editOps(
	ctx context.Context,
	actor accounts.Actor,
	e *bulk.Edit,
	ids []int64,
) (before []links.Link, ops []links.Op, err error) {
	before, err = s.links.InOrder(ctx, actor, ids)
	for _, l := range before {
		ops = append(ops, editOp(e, l))
	}
	return before, ops, err
}

func (s *Editor) Step(ctx context.Context, actor accounts.Actor, j bulk.Job) error {
	ids, err := idParts.Get(ctx, s.db, j.ID, j.Step)
	if err != nil {
		return err
	}
	before, ops, err := s.editOps(ctx, actor, j.Edit, ids)
	if err != nil {
		return err
	}
	return s.links.WriteStep(
		ctx,
		actor,
		ops,
		func(ctx context.Context, tx *changelog.Tx, results []links.Result) error {
			if slices.ContainsFunc(results, func(r links.Result) bool { return errors.Is(r.Err, links.ErrChanged) }) {
				return fmt.Errorf("a link was edited meanwhile: %w", bulk.ErrStale)
			}
			next := j.Clone()
			countResults(&next.Progress, before, results)
			next.Unchanged = next.Unchanged + len(ids) - len(before)
			next.Seq = tx.NextSeq() - 1 // those are deleted by now
			return bulk.SaveStep(ctx, tx.Tx, next)
		},
	)
}

func countResults(p *bulk.Progress, before []links.Link, results []links.Result) {
	for i, r := range results {
		switch l := before[i]; {
		case r.Err != nil:
			p.AddFailure(bulk.RowProblem{ShortURL: l.Domain.ShortURL(l.Code), Code: bulk.ProblemCode(r.Err), Detail: r.Err.Error()})
			continue
		case r.Changed:
			p.Updated++
		default:
			p.Unchanged++
		}
		p.AddSample(r.Link)
	}
}
