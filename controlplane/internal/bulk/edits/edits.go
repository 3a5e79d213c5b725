// Package edits applies one change to all the links that pass a filter. It previews the change, stores the ids of the
// selected links as a job, and takes the job's steps. Such jobs also rename, merge and delete tags, and undo a bulk
// delete.
package edits

import (
	"cmp"
	"context"
	"database/sql"
	"iter"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/bulk"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/problem"
)

// retention is how long the record of a bulk edit is kept.
const retention = 30 * 24 * time.Hour

// idParts holds the ids of the links that were selected when the job started.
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

// A Preview is what a bulk edit would do.
type Preview struct {
	Name     string            `json:"name" doc:"A description of the edit."`
	Links    int               `json:"links" doc:"The number of links that the edit selects."`
	Samples  []bulk.Sample     `json:"samples,omitempty" doc:"The first selected links, as the edit would leave them."`
	Problems []bulk.RowProblem `json:"problems,omitempty" doc:"The problems that the first selected links would have."`
}

// Preview counts the links that an edit selects, and makes a dry run on the first of them.
func (ed *Editor) Preview(ctx context.Context, actor accounts.Actor, e bulk.Edit) (Preview, error) {
	j, err := ed.prepare(ctx, actor, e)
	if err != nil {
		return Preview{}, err
	}
	selected, err := ed.selectIDs(ctx, actor, j.Edit)
	if err != nil {
		return Preview{}, err
	}
	var sampleIDs []int64
	for ids, err := range selected {
		if err != nil {
			return Preview{}, err
		}
		missing := min(len(ids), bulk.MaxSamples-len(sampleIDs))
		sampleIDs = append(sampleIDs, ids[:missing]...)
		j.Total += len(ids)
	}
	allDomains, err := origin.ReadDomains(ctx, ed.db)
	if err != nil {
		return Preview{}, err
	}
	samples, err := ed.links.GetEvenIfDeleted(ctx, actor, sampleIDs)
	if err != nil {
		return Preview{}, err
	}
	before := editable(j.Edit, samples)
	ops, err := buildOps(j.Edit, j.passwordHash, before)
	if err != nil {
		return Preview{}, err
	}
	results, err := ed.links.DryRun(ctx, actor, allDomains, ops)
	if err != nil {
		return Preview{}, err
	}
	countResults(&j.Progress, before, results)
	return Preview{Name: j.Name, Links: j.Total, Samples: j.Samples, Problems: j.Problems}, nil
}

// Start starts a job for the links that pass the edit's filter now. If expectedCount is not nil, the edit is refused
// unless it selects exactly that many links.
func (ed *Editor) Start(ctx context.Context, actor accounts.Actor, e bulk.Edit, expectedCount *int) (bulk.Job, error) {
	d, err := ed.prepare(ctx, actor, e)
	if err != nil {
		return bulk.Job{}, err
	}
	selected, err := ed.selectIDs(ctx, actor, d.Edit)
	if err != nil {
		return bulk.Job{}, err
	}
	return ed.start(ctx, d, selected, expectedCount)
}

// A draft is a job that is not stored yet.
type draft struct {
	bulk.Job
	// passwordHash is the hash of the password that the edit sets, if any.
	passwordHash string
}

func newDraft(actor accounts.Actor, name string, e *bulk.Edit) draft {
	return draft{Job: bulk.Job{
		Kind:      bulk.BulkEdit,
		Workspace: actor.Workspace,
		Name:      bulk.TruncateName(name),
		Plan:      bulk.Plan{Creator: actor.Who, Edit: e},
	}}
}

// start stores a job with the ids of its links, and lets it run.
func (ed *Editor) start(ctx context.Context, d draft, selected idBatches, expectedCount *int) (bulk.Job, error) {
	j := d.Job
	if err := ed.jobs.Create(ctx, &j); err != nil {
		return bulk.Job{}, err
	}
	defer ed.jobs.DiscardUnstarted(ctx, &j)
	if d.passwordHash != "" {
		if err := passwordPart.Put(ctx, ed.db, j.ID, 0, d.passwordHash); err != nil {
			return bulk.Job{}, err
		}
	}
	for ids, err := range selected {
		if err != nil {
			return bulk.Job{}, err
		}
		if err := idParts.Put(ctx, ed.db, j.ID, j.Parts, ids); err != nil {
			return bulk.Job{}, err
		}
		j.Parts++
		j.Total += len(ids)
	}
	err := ed.jobs.Start(ctx, &j, retention, func(context.Context, *sql.Tx) error {
		if expectedCount != nil && *expectedCount != j.Total {
			return problem.New(http.StatusConflict, "count_changed",
				"the filter selects %d links now, and not %d; nothing was changed", j.Total, *expectedCount)
		}
		return nil
	})
	return j, err
}

// prepare authorises, normalises and validates an edit.
func (ed *Editor) prepare(ctx context.Context, actor accounts.Actor, e bulk.Edit) (draft, error) {
	if err := bulk.BulkEdit.Authorize(actor); err != nil {
		return draft{}, err
	}
	zone, err := accounts.Zone(ctx, ed.db, actor.Workspace)
	if err != nil {
		return draft{}, err
	}
	if err := normalize(&e, actor, zone); err != nil {
		return draft{}, err
	}
	if err := ed.resolveDomain(ctx, actor, &e); err != nil {
		return draft{}, err
	}
	d := newDraft(actor, strings.Join(describeChanges(&e), "; "), &e)
	d.passwordHash, err = ed.validateValues(ctx, actor, &e)
	return d, err
}

// resolveDomain refuses a move to a domain that the workspace cannot use, and spells the domain as it is stored.
func (ed *Editor) resolveDomain(ctx context.Context, actor accounts.Actor, e *bulk.Edit) error {
	if e.Domain == "" {
		return nil
	}
	all, err := origin.ReadDomains(ctx, ed.db)
	if err != nil {
		return err
	}
	domain, err := all.ForWorkspace(actor.Workspace).ByName(e.Domain)
	e.Domain = domain.Name()
	return err
}

// idBatches yields link ids, at most [links.MaxBatch] at a time. An error is the last item.
type idBatches = iter.Seq2[[]int64, error]

// selectIDs returns the ids of the links that an edit selects.
func (ed *Editor) selectIDs(ctx context.Context, actor accounts.Actor, e *bulk.Edit) (idBatches, error) {
	filter := e.Filter
	if e.Replace != nil && strings.HasPrefix(e.Replace.From, "http") {
		filter.Host = cmp.Or(filter.Host, e.Replace.From)
	}
	selection, err := ed.links.Select(ctx, actor, filter)
	if err != nil {
		return nil, err
	}
	if e.Replace == nil {
		return selection.IDs(ctx), nil
	}
	return idsWithPrefix(ctx, selection, e.Replace), nil
}

// idsWithPrefix returns the ids of the selected links that have a destination which the replacement changes.
func idsWithPrefix(ctx context.Context, selection links.Selection, r *bulk.Replacement) idBatches {
	changes := func(url string) bool { return replacePrefix(r, url) != url }
	return func(yield func([]int64, error) bool) {
		var ids []int64
		for l, err := range selection.Links(ctx) {
			if err != nil {
				yield(nil, err)
				return
			}
			if slices.ContainsFunc(l.RedirectTargets(l.URL), changes) {
				ids = append(ids, l.ID)
			}
			if len(ids) == links.MaxBatch {
				if !yield(ids, nil) {
					return
				}
				ids = nil
			}
		}
		if len(ids) > 0 {
			yield(ids, nil)
		}
	}
}
