package api

import (
	"cmp"
	"context"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/bulk"
	"github.com/edgelink/edgelink/controlplane/internal/bulk/columns"
	"github.com/edgelink/edgelink/controlplane/internal/bulk/edits"
	"github.com/edgelink/edgelink/controlplane/internal/bulk/imports"
	"github.com/edgelink/edgelink/controlplane/internal/bulk/sheet"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/controlplane/internal/links/qr"
)

const importsPath = "/imports"

func (a *API) transferRoutes(r router) {
	start := func(id, path, summary string) huma.Operation {
		op := patient(operation(http.MethodPost, id, path, summary))
		op.DefaultStatus = http.StatusAccepted
		return op
	}
	route(
		r,
		start("start-import", importsPath, "Import the file that is the body, or the first file of a form"),
		a.startImport,
	)
	r.OpenAPI().Paths[prefix+importsPath].Post.RequestBody = &huma.RequestBody{
		Required: true,
		Content:  opaque("application/octet-stream"),
	}
	a.jobRoutes(r, bulk.Import, importsPath, "import")
	route(
		r,
		operation(
			http.MethodDelete,
			"delete-import",
			"/imports/{id}",
			"Remove an import and its file, and leave its links",
		),
		a.deleteImport,
	)
	download(
		r,
		get("get-import-result", "/imports/{id}/result", "Download the file, with each row's link and clicks"),
		a.importResult,
		sheet.CSV.MediaType(),
		sheet.TSV.MediaType(),
		sheet.XLSX.MediaType(),
		sheet.JSONL.MediaType(),
	)
	route(
		r,
		patient(get("get-import-clicks", "/imports/{id}/clicks", "Say what share of the rows was clicked")),
		a.importClicks,
	)

	for _, format := range []sheet.Format{sheet.CSV, sheet.TSV, sheet.XLSX, sheet.JSONL} {
		download(r, get("export-links-"+string(format), "/links."+string(format), "Export links"),
			func(ctx context.Context, actor accounts.Actor, in *links.Filter) (bulk.File, error) {
				return a.Exporter.Links(ctx, actor, *in, format)
			}, format.MediaType())
	}
	download(
		r,
		get("export-qr-codes", "/qr.zip", "Draw the QR codes of up to 100,000 links"),
		a.exportQRCodes,
		"application/zip",
	)

	route(
		r,
		patient(
			operation(
				http.MethodPost,
				"preview-bulk-edit",
				"/bulk-edits/preview",
				"Count the links that an edit would change",
			),
		),
		a.previewEdit,
	)
	route(r, start("start-bulk-edit", "/bulk-edits", "Edit all links that pass a filter"), a.startEdit)
	a.jobRoutes(r, bulk.BulkEdit, "/bulk-edits", "bulk edit")
}

type jobsRequest struct {
	Name  string `query:"name"`
	Limit int    `query:"limit" default:"50" minimum:"1" maximum:"1000"`
}

// JobList is the newest jobs.
type JobList struct {
	Jobs []bulk.Job `json:"jobs" nullable:"false"`
}

func (a *API) jobRoutes(r router, kind bulk.Kind, path, noun string) {
	id := strings.ReplaceAll(noun, " ", "-")
	route(
		r,
		get("list-"+id+"s", path, "List the "+noun+"s"),
		func(ctx context.Context, actor accounts.Actor, in *jobsRequest) (JobList, error) {
			found, err := a.BulkJobs.List(ctx, actor, kind, in.Name, in.Limit)
			return JobList{orEmpty(found)}, err
		},
	)
	route(
		r,
		get("get-"+id, path+"/{id}", "Read how far the "+noun+" has come"),
		func(ctx context.Context, actor accounts.Actor, in *IDPath) (bulk.Job, error) {
			return a.BulkJobs.Get(ctx, actor, kind, db.ParseID(in.ID))
		},
	)
	route(r, operation(http.MethodPost, "cancel-"+id, path+"/{id}/cancel", "Stop the "+noun+"; what it has done stays"),
		func(ctx context.Context, actor accounts.Actor, in *IDPath) (bulk.Job, error) {
			return a.BulkJobs.Cancel(ctx, actor, kind, db.ParseID(in.ID))
		})
}

type importRequest struct {
	Name string `query:"name" doc:"That of the file. An import with the name and the settings of an earlier one gives equal rows the same links."`
	bulk.Settings
	columns.Hints
	Upload
}

// startImport uses the request's own context, which lacks the route's deadline.
func (a *API) startImport(_ context.Context, actor accounts.Actor, in *importRequest) (bulk.Job, error) {
	file, name, err := in.file()
	if err != nil {
		return bulk.Job{}, err
	}
	return a.Importer.Start(in.request.Context(), actor, imports.Upload{
		Name: cmp.Or(in.Name, name), Size: in.request.ContentLength, Body: file, Settings: in.Settings, Hints: in.Hints,
	})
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

type qrCodesRequest struct {
	links.Filter
	Format string `query:"format" default:"png" enum:"png,svg"`
	QRSize
}

func (a *API) exportQRCodes(ctx context.Context, actor accounts.Actor, in *qrCodesRequest) (bulk.File, error) {
	return a.Exporter.QRCodes(ctx, actor, in.Filter, qr.Format(in.Format), in.Size)
}

func (a *API) previewEdit(
	ctx context.Context,
	actor accounts.Actor,
	in *struct{ Body bulk.Edit },
) (edits.Preview, error) {
	return a.BulkEditor.Preview(ctx, actor, in.Body)
}

// BulkEdit is the body of one.
type BulkEdit struct {
	bulk.Edit
	Expect *int `json:"expect,omitempty" doc:"The count of the preview. If the filter selects another number of links, nothing is changed."`
}

func (a *API) startEdit(ctx context.Context, actor accounts.Actor, in *struct{ Body BulkEdit }) (bulk.Job, error) {
	return a.BulkEditor.Start(ctx, actor, in.Body.Edit, in.Body.Expect)
}
