package api

import (
	"cmp"
	"context"
	"net/http"
	"strings"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/bulk"
	"github.com/edgelink/edgelink/controlplane/internal/bulk/columns"
	"github.com/edgelink/edgelink/controlplane/internal/bulk/edits"
	"github.com/edgelink/edgelink/controlplane/internal/bulk/imports"
	"github.com/edgelink/edgelink/controlplane/internal/bulk/sheet"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/links"
)

func (a *API) bulkRoutes(r router) {
	op := r.post("start-import", "/imports", "Import links from an uploaded file").needs(accounts.WriteLinks).slow()
	op.DefaultStatus = http.StatusAccepted
	uploadRoute(op, a.startImport)
	a.jobRoutes(r, bulk.Import, "/imports", "import")
	route(r.delete("delete-import", "/imports/{id}", "Delete an import, but keep its links"), a.deleteImport)

	formats := []sheet.Format{sheet.CSV, sheet.TSV, sheet.XLSX, sheet.JSONL}
	op = r.get("get-import-result", "/imports/{id}/result", "Download an imported file with each row's link and clicks")
	download(op, a.importResult, mapSlice(formats, sheet.Format.MediaType)...)
	op = r.get("get-import-clicks", "/imports/{id}/clicks", "Read the share of an import's rows that were clicked")
	route(op.slow(), a.importClicks)

	for _, format := range formats {
		extension := string(format)
		op = r.get("export-links-"+extension, "/links."+extension, "Export links as "+strings.ToUpper(extension))
		download(op, a.exportLinks(format), format.MediaType())
	}

	op = r.post("preview-bulk-edit", "/bulk-edits/preview", "Count the links that a bulk edit would change").
		needs(accounts.WriteLinks | accounts.Moderate).
		slow()
	route(op, a.previewEdit)
	op = r.post("start-bulk-edit", "/bulk-edits", "Edit all links that match a filter").
		needs(accounts.WriteLinks | accounts.Moderate).
		slow()
	op.DefaultStatus = http.StatusAccepted
	route(op, a.startEdit)
	op = r.post("undo-bulk-edit", "/bulk-edits/{id}/undo", "Restore the links of a bulk delete").slow()
	op.DefaultStatus = http.StatusAccepted
	route(op, a.undoBulkDelete)
	a.jobRoutes(r, bulk.BulkEdit, "/bulk-edits", "bulk edit")
}

type jobsRequest struct {
	Name  string `query:"name"`
	Limit int    `query:"limit" default:"50" minimum:"1" maximum:"1000"`
}

// JobList lists the newest imports or bulk edits.
type JobList struct {
	Jobs []bulk.Job `json:"jobs" nullable:"false"`
}

// jobRoutes adds the operations that imports and bulk edits have in common.
func (a *API) jobRoutes(r router, kind bulk.Kind, path, noun string) {
	list := func(ctx context.Context, actor accounts.Actor, in *jobsRequest) (JobList, error) {
		found, err := a.BulkJobs.List(ctx, actor, kind, in.Name, in.Limit)
		return JobList{Jobs: orEmpty(found)}, err
	}
	get := func(ctx context.Context, actor accounts.Actor, in *IDPath) (bulk.Job, error) {
		return a.BulkJobs.Get(ctx, actor, kind, db.ParseID(in.ID))
	}
	cancel := func(ctx context.Context, actor accounts.Actor, in *IDPath) (bulk.Job, error) {
		return a.BulkJobs.Cancel(ctx, actor, kind, db.ParseID(in.ID))
	}
	id := strings.ReplaceAll(noun, " ", "-")
	route(r.get("list-"+id+"s", path, "List the "+noun+"s"), list)
	route(r.get("get-"+id, path+"/{id}", "Read the progress of one "+noun), get)
	route(r.post("cancel-"+id, path+"/{id}/cancel", "Cancel one "+noun+", and keep the changes made so far"), cancel)
}

type importRequest struct {
	Name string `query:"name" doc:"The name of the file. If an earlier import had the same name and settings, equal rows get the same links."`
	bulk.Settings
	columns.Hints
	Upload
}

// startImport uses the request's own context, because the route's deadline would cut off a slow upload.
func (a *API) startImport(_ context.Context, actor accounts.Actor, in *importRequest) (bulk.Job, error) {
	file, name, err := in.file()
	if err != nil {
		return bulk.Job{}, err
	}
	upload := imports.Upload{
		Name:     cmp.Or(in.Name, name),
		Size:     in.request.ContentLength,
		Body:     file,
		Settings: in.Settings,
		Hints:    in.Hints,
	}
	return a.Importer.Start(in.request.Context(), actor, upload)
}

func (a *API) deleteImport(ctx context.Context, actor accounts.Actor, in *IDPath) (bulk.Job, error) {
	return a.BulkJobs.DeleteImport(ctx, actor, db.ParseID(in.ID))
}

type resultRequest struct {
	IDPath
	imports.ResultOptions
}

func (a *API) importResult(ctx context.Context, actor accounts.Actor, in *resultRequest) (bulk.File, error) {
	return a.Importer.Result(ctx, actor, db.ParseID(in.ID), in.ResultOptions)
}

func (a *API) importClicks(ctx context.Context, actor accounts.Actor, in *IDPath) (imports.ClickSummary, error) {
	return a.Importer.ClickSummary(ctx, actor, db.ParseID(in.ID))
}

func (a *API) exportLinks(format sheet.Format) handler[links.Filter, bulk.File] {
	return func(ctx context.Context, actor accounts.Actor, in *links.Filter) (bulk.File, error) {
		return a.Exporter.Links(ctx, actor, *in, format)
	}
}

type previewEditRequest struct{ Body bulk.Edit }

func (a *API) previewEdit(ctx context.Context, actor accounts.Actor, in *previewEditRequest) (edits.Preview, error) {
	return a.BulkEditor.Preview(ctx, actor, in.Body)
}

// BulkEdit is the request body that starts a bulk edit.
type BulkEdit struct {
	bulk.Edit
	Expect *int `json:"expect,omitempty" doc:"The number of links that the preview counted. If the filter now selects a different number, nothing is changed."`
}

func (a *API) startEdit(ctx context.Context, actor accounts.Actor, in *struct{ Body BulkEdit }) (bulk.Job, error) {
	return a.BulkEditor.Start(ctx, actor, in.Body.Edit, in.Body.Expect)
}

func (a *API) undoBulkDelete(ctx context.Context, actor accounts.Actor, in *IDPath) (bulk.Job, error) {
	return a.BulkEditor.Undo(ctx, actor, db.ParseID(in.ID))
}
