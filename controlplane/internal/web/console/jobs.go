package console

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/bulk"
	"github.com/edgelink/edgelink/controlplane/internal/bulk/imports"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/receipts"
)

func jobPage(kind bulk.Kind) handler {
	return func(r *request) error {
		job, err := r.BulkJobs.Get(r.ctx, r.actor, kind, r.pathID())
		if err != nil {
			return err
		}
		page := struct {
			bulk.Job
			// ClickSummary is set only for an import that has ended.
			ClickSummary *imports.ClickSummary
		}{Job: job}
		if kind == bulk.Import && !job.DryRun && job.State != "running" {
			summary, err := r.Importer.ClickSummary(r.ctx, r.actor, job.ID)
			if err != nil {
				return err
			}
			page.ClickSummary = &summary
		}
		return r.render("job", page)
	}
}

func cancelJob(kind bulk.Kind) handler {
	return func(r *request) error {
		_, err := r.BulkJobs.Cancel(r.ctx, r.actor, kind, r.pathID())
		return r.finish("stopped", err)
	}
}

func (r *request) deleteImport() error {
	if _, err := r.BulkJobs.DeleteImport(r.ctx, r.actor, r.pathID()); err != nil {
		return err
	}
	r.setNotice("removed", receipts.Receipt{})
	return r.redirectInWorkspace("/imports")
}

// DescribeBulkEdit says what a bulk edit does, in the words of the buttons that start one.
func (f *frame) DescribeBulkEdit(e *bulk.Edit) string {
	var parts []string
	add := func(action string, details ...string) {
		parts = append(parts, strings.TrimSuffix(action+": "+strings.Join(details, ", "), ": "))
	}
	if len(e.Set) > 0 {
		var names []string
		for _, name := range slices.Sorted(maps.Keys(e.Set)) {
			names = append(names, f.req.name("field", name))
		}
		add(f.req.name("bulk", "set"), names...)
	}
	if e.Domain != "" {
		add(f.req.name("bulk", "move"), displayURL(e.Domain))
	}
	if len(e.AddTags) > 0 {
		add(f.req.t("Tags to add"), e.AddTags...)
	}
	if len(e.RemoveTags) > 0 {
		add(f.req.t("Tags to remove"), e.RemoveTags...)
	}
	expiry, err := time.Parse(time.RFC3339, e.ExpiresAt)
	if err == nil {
		add(f.req.name("bulk", "expire"), f.When(expiry))
	} else if e.ExpiresAt != "" {
		add(f.req.name("bulk", "expire"), f.req.t("Never"))
	}
	if e.Replace != nil {
		add(f.req.name("bulk", "replace"), displayURL(e.Replace.From)+" → "+displayURL(e.Replace.To))
	}
	switch {
	case e.Delete:
		add(f.req.name("bulk", "delete"))
	case e.Restore:
		add(f.req.name("bulk", "restore"))
	case e.Disabled == nil:
	case !*e.Disabled:
		add(f.req.name("bulk", "enable"))
	case e.Abuse != nil && *e.Abuse:
		add(f.req.name("bulk", "stop"))
	default:
		add(f.req.name("bulk", "disable"))
	}
	return strings.Join(parts, " · ")
}
