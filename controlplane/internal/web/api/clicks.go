package api

import (
	"context"
	"fmt"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/clicks"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/rollup"
	"github.com/edgelink/edgelink/controlplane/internal/bulk/sheet"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/internal/plainjson"
)

const (
	// maxLiveClicks is the largest number of clicks that the live feed shows in a second.
	maxLiveClicks = 100
	// maxLiveLag is the age of the oldest click that the live feed shows when it starts.
	maxLiveLag = 10 * time.Second
)

func (a *API) clickRoutes(r router) {
	op := r.get("read-clicks", "/clicks", "Read individual clicks as JSON lines")
	stream(op, jsonLinesType, a.readClicks(jsonLinesWriter))
	stream(r.get("export-clicks", "/clicks.csv", "Export individual clicks as CSV"), csvType, a.readClicks(csvWriter))
	stream(r.get("watch-clicks", "/clicks/live", "Watch clicks as server-sent events"), eventStreamType, a.watchClicks)
}

// ClickFilter names the links whose clicks are wanted.
type ClickFilter struct {
	Link string `query:"link" doc:"Selects the clicks of the link with this id."`
	LinkGroup
}

func (f ClickFilter) readRequest() clicks.ReadRequest {
	var request clicks.ReadRequest
	request.Subject = f.subject()
	if f.Link != "" {
		request.Link = db.ParseID(f.Link)
	}
	return request
}

type clicksRequest struct {
	ClickFilter
	Since  string `query:"since" doc:"The start of the period: a date, an RFC 3339 time, or an age such as 15m or 2d. If it is omitted, all clicks that the click stream still holds are read."`
	Until  string `query:"until" doc:"The end of the period: a date (inclusive), or an RFC 3339 time."`
	Follow bool   `query:"follow" doc:"If true, the response stays open and continues with new clicks."`
}

// A clickFormat starts an export of clicks, and returns the function that writes a page of them.
type clickFormat func(*streamWriter) func(clicks.Page) error

func (a *API) readClicks(start clickFormat) handler[clicksRequest, streamBody] {
	return func(ctx context.Context, actor accounts.Actor, in *clicksRequest) (streamBody, error) {
		since, err := a.Stats.ParseSince(ctx, actor, in.Since)
		if err != nil {
			return nil, err
		}
		until, err := a.Stats.ParseUntil(ctx, actor, in.Until)
		if err != nil {
			return nil, err
		}
		request := in.readRequest()
		request.Since = since
		request.Until = until
		request.Past = true
		request.Future = in.Follow
		reader, err := a.Clicks.Open(ctx, actor, request)
		if err != nil {
			return nil, err
		}
		return func(ctx context.Context, w *streamWriter) error {
			defer reader.Close()
			writePage := start(w)
			// The first page is empty, so that the client gets the headers without waiting for a click.
			var page clicks.Page
			for {
				if err := writePage(page); err != nil {
					return err
				}
				if err := w.Flush(); err != nil {
					return err
				}
				if !reader.More() {
					return nil
				}
				page, err = reader.Next(ctx)
				if err != nil {
					return err
				}
			}
		}, nil
	}
}

func jsonLinesWriter(w *streamWriter) func(clicks.Page) error {
	return func(page clicks.Page) error {
		for i := range page.Len() {
			line := append(page.At(i).JSON(), '\n')
			if _, err := w.Write(line); err != nil {
				return err
			}
		}
		return nil
	}
}

func csvWriter(w *streamWriter) func(clicks.Page) error {
	table := sheet.NewText(w, sheet.ShapeOf(sheet.CSV))
	_ = table.Row(sheet.Cells(clicks.Columns())...) // Flush returns the error of any row.
	return func(page clicks.Page) error {
		for i := range page.Len() {
			_ = table.Row(sheet.Cells(page.At(i).Cells())...)
		}
		return table.Flush()
	}
}

// watchClicks sends an event for each of the first [maxLiveClicks] clicks of a second, and once a second an event with
// the count of all clicks.
func (a *API) watchClicks(ctx context.Context, actor accounts.Actor, in *ClickFilter) (streamBody, error) {
	request := in.readRequest()
	request.Since = time.Now().Add(-maxLiveLag)
	request.Future = true
	reader, err := a.Clicks.Open(ctx, actor, request)
	return func(ctx context.Context, w *streamWriter) error {
		defer reader.Close()
		var count rollup.Count
		second := time.Tick(time.Second)
		for {
			page, err := reader.Next(ctx)
			if ctx.Err() != nil {
				return nil
			}
			if err != nil {
				return err
			}
			var events []byte
			for i := range page.Len() {
				if count.Clicks+count.Bots < maxLiveClicks {
					events = appendEvent(events, "click", page.At(i).JSON())
				}
				count = count.Plus(rollup.CountOf(page.Raw(i)))
			}
			select {
			case <-second:
				events = appendEvent(events, "count", count)
				count = rollup.Count{}
			default:
			}
			if _, err := w.Write(events); err != nil {
				return err
			}
			if err := w.Flush(); err != nil {
				return err
			}
		}
	}, err
}

func appendEvent(events []byte, name string, data any) []byte {
	return fmt.Appendf(events, "event: %s\ndata: %s\n\n", name, plainjson.Encode(data))
}
