package bulk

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
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/problem"
)

const editsKept = 30 * 24 * time.Hour

const idShelf shelf[[]int64] = "ids"

// prepare returns a job for an edit, and the ids of its links.
func (s *Store) prepare(
	ctx context.Context,
	actor accounts.Actor,
	e Edit,
) (j Job, _ iter.Seq2[[]int64, error], err error) {
	if err := BulkEdit.allow(actor); err != nil {
		return j, nil, err
	}
	zone, err := accounts.Zone(ctx, s.DB, actor.Workspace)
	if err != nil {
		return j, nil, err
	}
	j = Job{kind: BulkEdit, workspace: actor.Workspace, Plan: Plan{Creator: actor.Who, Edit: &e}}
	if j.Name, err = e.settle(actor, zone); err != nil {
		return j, nil, err
	}
	filter := e.Filter
	if e.Replace != nil && strings.HasPrefix(e.Replace.From, "http") {
		filter.Host = cmp.Or(filter.Host, e.Replace.From)
	}
	selection, err := s.Links.Select(ctx, actor, filter)
	if e.Replace == nil {
		return j, selection.IDs(ctx), err
	}
	return j, func(yield func([]int64, error) bool) {
		var ids []int64
		for l, err := range selection.Links(ctx) {
			if slices.ContainsFunc(l.Destinations(), func(url string) bool { return e.Replace.apply(url) != url }) {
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
	Samples  []Sample     `json:"samples,omitempty" doc:"The first of them, as they would be left."`
	Problems []RowProblem `json:"problems,omitempty" doc:"Those that the first would have."`
}

// Preview counts the links of an edit, and tries it out on the first.
func (s *Store) Preview(ctx context.Context, actor accounts.Actor, e Edit) (Preview, error) {
	j, selected, err := s.prepare(ctx, actor, e)
	if err != nil {
		return Preview{}, err
	}
	var first []int64
	for ids, err := range selected {
		if err != nil {
			return Preview{}, err
		}
		first = append(first, ids[:min(len(ids), maxSamples-len(first))]...)
		j.Total = j.Total + len(ids)
	}
	placer, err := s.newPlacer(ctx, &j)
	if err != nil {
		return Preview{}, err
	}
	before, ops, err := s.editOps(ctx, actor, j.Edit, first)
	if err != nil {
		return Preview{}, err
	}
	results, err := s.Links.DryRun(ctx, actor, placer.all, ops)
	j.count(before, results)
	return Preview{j.Name, j.Total, j.Samples, j.Problems}, err
}

// Edit starts a job for the links that pass the filter now. Unless expect is nil, that
// is how many they must be.
func (s *Store) Edit(ctx context.Context, actor accounts.Actor, e Edit, expect *int) (Job, error) {
	j, selected, err := s.prepare(ctx, actor, e)
	if err != nil {
		return Job{}, err
	}
	if err := s.begin(ctx, &j); err != nil {
		return Job{}, err
	}
	defer s.abandon(ctx, &j)
	for ids, err := range selected {
		if err == nil {
			err = idShelf.put(ctx, s.DB, j.ID, j.Parts, ids)
		}
		if err != nil {
			return Job{}, err
		}
		j.Parts, j.Total = j.Parts+1, j.Total+len(ids)
	}
	err = s.start(ctx, &j, editsKept, func(context.Context, *sql.Tx) error {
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

func (s *Store) editOps(
	ctx context.Context,
	actor accounts.Actor,
	e *Edit,
	ids []int64,
) (before []links.Link, ops []links.Op, err error) {
	before, err = s.Links.InOrder(ctx, actor, ids)
	for _, l := range before {
		ops = append(ops, e.op(l))
	}
	return before, ops, err
}

func (s *Store) editPart(ctx context.Context, actor accounts.Actor, j Job) error {
	ids, err := idShelf.get(ctx, s.DB, j.ID, j.step)
	if err != nil {
		return err
	}
	before, ops, err := s.editOps(ctx, actor, j.Edit, ids)
	if err != nil {
		return err
	}
	return s.Links.WriteStep(
		ctx,
		actor,
		ops,
		func(ctx context.Context, tx *changelog.Tx, results []links.Result) error {
			if slices.ContainsFunc(results, func(r links.Result) bool { return errors.Is(r.Err, links.ErrChanged) }) {
				return fmt.Errorf("a link was edited meanwhile: %w", errOvertaken)
			}
			next := j.next()
			next.count(before, results)
			next.Unchanged = next.Unchanged + len(ids) - len(before)
			next.Seq = tx.NextSeq() - 1 // those are deleted by now
			return next.stepped(ctx, tx.Tx)
		},
	)
}

func (p *Progress) count(before []links.Link, results []links.Result) {
	for i, r := range results {
		switch l := before[i]; {
		case r.Err != nil:
			var o outcome
			o.refuse(r.Err)
			p.fail(RowProblem{ShortURL: l.Domain.ShortURL(l.Code), Code: o.Code, Detail: o.Detail})
			continue
		case r.Changed:
			p.Updated++
		default:
			p.Unchanged++
		}
		p.show(r.Link)
	}
}
