package webhooks

import (
	"context"
	"database/sql"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/linktotals"
	"github.com/edgelink/edgelink/controlplane/internal/audit"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/jobs/quarantine"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/plainjson"
)

const firstMilestone = 100

// QueueMilestones queues an event for each link whose clicks have reached 100, 1,000 and so on
// by those that tx has added.
func (s *Store) QueueMilestones(ctx context.Context, tx *sql.Tx, added linktotals.Totals) error {
	workspaces := []int64{audit.Installation}
	for _, t := range added {
		workspaces = append(workspaces, t.Workspace)
	}
	stored, err := db.SelectIn(
		ctx,
		tx,
		hookRowColumns,
		`SELECT id, body FROM webhooks WHERE workspace_id IN %s`,
		workspaces,
	)
	if err != nil {
		return fmt.Errorf("read webhooks: %w", err)
	}
	hooks, _ := decodeHooks(stored) // The job that queues events notes the damaged ones.
	var watched []int64
	for id, t := range added {
		if t.Clicks > 0 &&
			slices.ContainsFunc(hooks, func(h hook) bool { return h.wants(milestoneEvent, t.Workspace) }) {
			watched = append(watched, id)
		}
	}
	totals, err := linktotals.Read(ctx, tx, watched)
	if err != nil {
		return err
	}
	marks := map[int64][]int64{}
	for id, t := range totals {
		for mark := int64(firstMilestone); mark <= t.Clicks; mark *= 10 {
			if mark > t.Clicks-added[id].Clicks {
				marks[id] = append(marks[id], mark)
			}
		}
	}
	if len(marks) == 0 {
		return nil
	}
	var rows [][]any
	read := func(ids []int64) error {
		found, err := s.links.InOrder(ctx, accounts.SystemActor("webhooks"), ids)
		for _, l := range found {
			for _, mark := range marks[l.ID] {
				rows = append(rows, rowsFor(hooks, milestoneOf(l, mark), math.MaxInt64)...)
			}
		}
		return err
	}
	err = quarantine.Isolate(slices.Collect(maps.Keys(marks)), read, func(id int64, cause error) error {
		return badEvents.KeepIn(ctx, s.db, tx, fmt.Sprint("milestone of link ", id), cause, nil)
	})
	if err != nil {
		return err
	}
	return s.enqueue(ctx, tx, rows)
}

func milestoneOf(l links.Link, clicks int64) Event {
	return Event{
		ID: fmt.Sprintf(
			"evt_%d_%d",
			l.ID,
			clicks,
		),
		Type:      milestoneEvent,
		Time:      time.Now().UTC().Truncate(time.Millisecond),
		Workspace: l.Workspace,
		Data: audit.Values{
			"id":        plainjson.Encode(fmt.Sprint(l.ID)),
			"short_url": plainjson.Encode(l.ShortURL()),
			"url":       plainjson.Encode(l.URL),
			"clicks":    plainjson.Encode(clicks),
		},
	}
}
