package webhooks

import (
	"context"
	"database/sql"
	"encoding/json"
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

// QueueMilestones queues an event for each link that the clicks added by tx have taken to 100 clicks, 1,000 clicks, and
// so on.
func (s *Store) QueueMilestones(ctx context.Context, tx *sql.Tx, added linktotals.Totals) error {
	workspaces := []int64{audit.Installation}
	for _, t := range added {
		workspaces = append(workspaces, t.Workspace)
	}
	const query = `SELECT id, body FROM webhooks WHERE workspace_id IN %s`
	stored, err := db.SelectIn(ctx, tx, hookRowColumns, query, workspaces)
	if err != nil {
		return fmt.Errorf("read webhooks: %w", err)
	}
	hooks, _ := decodeHooks(stored) // The job that queues events quarantines the damaged webhooks.
	var watched []int64
	for id, t := range added {
		subscribes := func(h hook) bool { return h.wants(milestoneEvent, t.Workspace) }
		if t.Clicks > 0 && slices.ContainsFunc(hooks, subscribes) {
			watched = append(watched, id)
		}
	}
	totals, err := linktotals.Read(ctx, tx, watched)
	if err != nil {
		return err
	}
	reached := map[int64][]int64{}
	for id, t := range totals {
		for milestone := int64(firstMilestone); milestone <= t.Clicks; milestone *= 10 {
			if milestone > t.Clicks-added[id].Clicks {
				reached[id] = append(reached[id], milestone)
			}
		}
	}
	if len(reached) == 0 {
		return nil
	}
	var rows [][]any
	read := func(ids []int64) error {
		found, err := s.links.GetInOrder(ctx, accounts.SystemActor("webhooks"), ids)
		for _, l := range found {
			for _, milestone := range reached[l.ID] {
				rows = append(rows, rowsFor(hooks, milestoneOf(l, milestone), math.MaxInt64)...)
			}
		}
		return err
	}
	err = quarantine.Isolate(slices.Collect(maps.Keys(reached)), read, func(id int64, cause error) error {
		return badEvents.KeepIn(ctx, s.db, tx, fmt.Sprint("milestone of link ", id), cause, nil)
	})
	if err != nil {
		return err
	}
	return s.enqueue(ctx, tx, rows)
}

func milestoneOf(l links.Link, clicks int64) Event {
	data := audit.Values{"id": plainjson.Encode(fmt.Sprint(l.ID)), "clicks": plainjson.Encode(clicks)}
	_ = json.Unmarshal(plainjson.Encode(l.Summary()), &data) // The encoding of a struct is always an object.
	return Event{
		ID:        fmt.Sprintf("evt_%d_%d", l.ID, clicks),
		Type:      milestoneEvent,
		Time:      time.Now().UTC().Truncate(time.Millisecond),
		Workspace: l.Workspace,
		Data:      data,
	}
}
