package api

import (
	"context"
	"errors"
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
	// liveClicks is the most clicks that the live feed shows in a second.
	liveClicks = 100
	// liveLag is the oldest that a click may be when the live feed begins.
	liveLag = 10 * time.Second
)

func (a *API) clickRoutes(r router) {
	stream(
		r,
		get("read-clicks", "/clicks", "Read single clicks, one JSON object a line"),
		linesType,
		a.readClicks(writeLines),
	)
	stream(r, get("export-clicks", "/clicks.csv", "Export single clicks"), csvType, a.readClicks(writeTable))
	stream(r, get("watch-clicks", "/clicks/live", "Watch clicks as server-sent events"), eventsType, a.watchClicks)
}

// ClickFilter names the links whose clicks are wanted.
type ClickFilter struct {
	Link string `query:"link" doc:"A link's id."`
	Group
}

func (f ClickFilter) wish() (w clicks.ReadRequest) {
	w.Subject = f.subject()
	if f.Link != "" {
		w.Link = db.ParseID(f.Link)
	}
	return w
}

type clicksRequest struct {
	ClickFilter
	Since  string `query:"since" doc:"A date, an RFC 3339 time, or how long ago, as in 15m or 2d. Without it, all that the stream holds."`
	Until  string `query:"until" doc:"A date, which is included, or an RFC 3339 time."`
	Follow bool   `query:"follow" doc:"Go on with the clicks to come."`
}

// A format starts an export, and returns what adds a page to it.
type format func(*flow) func(clicks.Page) error

func (a *API) readClicks(start format) handler[clicksRequest, body] {
	return func(ctx context.Context, actor accounts.Actor, in *clicksRequest) (body, error) {
		since, err := a.Stats.ParseSince(ctx, actor, in.Since)
		if err != nil {
			return nil, err
		}
		wish := in.wish()
		if wish.Until, err = a.Stats.ParseUntil(ctx, actor, in.Until); err != nil {
			return nil, err
		}
		wish.Since = since
		wish.Past = true
		wish.Future = in.Follow
		reader, err := a.Clicks.Open(ctx, actor, wish)
		return func(ctx context.Context, w *flow) error {
			defer reader.Close()
			write := start(w)
			for page := (clicks.Page{}); ; {
				err := errors.Join(write(page), w.Flush())
				if err != nil || !reader.More() {
					return err
				}
				if page, err = reader.Next(ctx); err != nil {
					return err
				}
			}
		}, err
	}
}

func writeLines(w *flow) func(clicks.Page) error {
	return func(page clicks.Page) error {
		for i := range page.Len() {
			if _, err := w.Write(append(page.At(i).JSON(), '\n')); err != nil {
				return err
			}
		}
		return nil
	}
}

func writeTable(w *flow) func(clicks.Page) error {
	table := sheet.NewText(w, sheet.ShapeOf(sheet.CSV))
	_ = table.Row(sheet.Cells(clicks.Columns())...) // Flush has the error
	return func(page clicks.Page) error {
		for i := range page.Len() {
			_ = table.Row(sheet.Cells(page.At(i).Cells())...)
		}
		return table.Flush()
	}
}

// watchClicks sends single clicks as far as an eye can follow them, and each
// second the count of all.
func (a *API) watchClicks(ctx context.Context, actor accounts.Actor, in *ClickFilter) (body, error) {
	wish := in.wish()
	wish.Since = time.Now().Add(-liveLag)
	wish.Future = true
	reader, err := a.Clicks.Open(ctx, actor, wish)
	return func(ctx context.Context, w *flow) error {
		defer reader.Close()
		var count rollup.Count
		for second := time.Tick(time.Second); ; {
			page, err := reader.Next(ctx)
			if ctx.Err() != nil {
				return nil
			}
			if err != nil {
				return err
			}
			var events []byte
			for i := range page.Len() {
				if count.Clicks+count.Bots < liveClicks {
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
