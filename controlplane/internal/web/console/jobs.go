package console

import (
	"strings"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/bulk"
	"github.com/edgelink/edgelink/controlplane/internal/bulk/imports"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/receipts"
)

func jobPage(kind bulk.Kind) step {
	return func(v *visit) error {
		job, err := v.BulkJobs.Get(v.ctx, v.actor, kind, v.id())
		if err != nil {
			return err
		}
		page := struct {
			bulk.Job
			// Reach is known for an import that has ended.
			Reach *imports.ClickSummary
		}{Job: job}
		if kind == bulk.Import && !job.DryRun && job.State != "running" {
			reach, err := v.Importer.ClickSummary(v.ctx, v.actor, job.ID)
			if err != nil {
				return err
			}
			page.Reach = &reach
		}
		return v.render("job", page)
	}
}

func cancelJob(kind bulk.Kind) step {
	return func(v *visit) error {
		_, err := v.BulkJobs.Cancel(v.ctx, v.actor, kind, v.id())
		return v.done("stopped", err)
	}
}

func (v *visit) deleteImport() error {
	if _, err := v.BulkJobs.DeleteImport(v.ctx, v.actor, v.id()); err != nil {
		return err
	}
	v.announce("removed", receipts.Receipt{})
	return v.goTo("/imports")
}

// Does says what a bulk edit does, by the names of its buttons.
func (f *frame) Does(e *bulk.Edit) string {
	var parts []string
	add := func(action string, details ...string) {
		parts = append(parts, strings.TrimSuffix(action+": "+strings.Join(details, ", "), ": "))
	}
	if len(e.AddTags) > 0 {
		add(f.v.t("Tags to add"), e.AddTags...)
	}
	if len(e.RemoveTags) > 0 {
		add(f.v.t("Tags to remove"), e.RemoveTags...)
	}
	if expiry, err := time.Parse(time.RFC3339, e.ExpiresAt); err == nil {
		add(f.v.name("bulk", "expire"), f.When(expiry))
	} else if e.ExpiresAt != "" {
		add(f.v.name("bulk", "expire"), f.v.t("Never"))
	}
	if e.Replace != nil {
		add(f.v.name("bulk", "replace"), bare(e.Replace.From)+" → "+bare(e.Replace.To))
	}
	switch {
	case e.Delete:
		add(f.v.name("bulk", "delete"))
	case e.Disabled == nil:
	case !*e.Disabled:
		add(f.v.name("bulk", "enable"))
	case e.Abuse != nil && *e.Abuse:
		add(f.v.name("bulk", "stop"))
	default:
		add(f.v.name("bulk", "disable"))
	}
	return strings.Join(parts, " · ")
}
