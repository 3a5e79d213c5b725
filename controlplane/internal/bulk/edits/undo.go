package edits

import (
	"context"
	"fmt"
	"net/http"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/bulk"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/problem"
)

// Undo starts a job that restores the links of a bulk delete that has ended.
func (ed *Editor) Undo(ctx context.Context, actor accounts.Actor, id int64) (bulk.Job, error) {
	if err := actor.Need(accounts.WriteLinks); err != nil {
		return bulk.Job{}, err
	}
	deletion, err := ed.jobs.Find(ctx, actor, bulk.BulkEdit, id)
	if err != nil {
		return bulk.Job{}, err
	}
	if !deletion.Edit.Delete {
		return bulk.Job{}, problem.Invalid("", "undo_invalid",
			"only a bulk delete can be undone as a whole; undo another edit in each link's history")
	}
	if deletion.State == bulk.StateRunning {
		return bulk.Job{}, problem.New(http.StatusConflict, "job_running",
			"the bulk delete is still running; wait for it, or cancel it")
	}
	restore := &bulk.Edit{Filter: links.Filter{State: string(link.Deleted)}, Restore: true}
	d := newDraft(actor, fmt.Sprint("undo the delete ", id), restore)
	d.Undoes = id
	return ed.start(ctx, d, ed.deletedIDs(ctx, actor, deletion), nil)
}

// deletedIDs returns the links that a job has deleted and that are still deleted. It leaves out a link that the job
// could not delete, or that was restored, even if somebody has deleted that link after the job.
func (ed *Editor) deletedIDs(ctx context.Context, actor accounts.Actor, deletion bulk.Job) idBatches {
	return func(yield func([]int64, error) bool) {
		for part := range deletion.Step {
			selected, err := ed.readPart(ctx, actor, deletion.ID, part)
			if err != nil {
				yield(nil, err)
				return
			}
			var ids []int64
			for _, l := range selected.links {
				if l.DeletedBy(deletion.Seq) {
					ids = append(ids, l.ID)
				}
			}
			if len(ids) > 0 && !yield(ids, nil) {
				return
			}
		}
	}
}
