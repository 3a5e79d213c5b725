package ingest

import (
	"context"
	"database/sql"
	"strings"

	"github.com/edgelink/edgelink/controlplane/internal/analytics/clicks"
	"github.com/edgelink/edgelink/internal/wire"
)

// appendedLogPrefix begins the id of the click log that [Aggregator.Append] keeps in each epoch.
const appendedLogPrefix = "cdn-"

// wasAppended reports whether a batch comes from [Aggregator.Append]. Such a batch is in the stream only for other
// readers. If it were counted from there after a restore, the database would lack the record of its requests, and
// would count them again when their CDN log is sent again.
func wasAppended(d clicks.Delivery) bool { return strings.HasPrefix(d.LogID, appendedLogPrefix) }

// Append counts clicks that no edge has logged, by appending them to a click log of their own. It calls makeBatch in
// the transaction, which then holds that log's lock. It returns the encoded batch.
func (a *Aggregator) Append(
	ctx context.Context,
	epoch string,
	makeBatch func(context.Context, *sql.Tx) (*wire.ClickBatch, error),
) (data []byte, _ error) {
	if err := a.staged.AwaitRoom(ctx); err != nil {
		return nil, err
	}
	err := a.db.LongTx(ctx, func(ctx context.Context, tx *sql.Tx) error {
		logID := appendedLogPrefix + epoch
		log, err := a.lockLog(ctx, tx, logID)
		if err != nil {
			return err
		}
		batch, err := makeBatch(ctx, tx)
		if err != nil {
			return err
		}
		from := log.Applied.FirstUncovered(0)
		for i := range batch.Clicks {
			batch.Clicks[i].Offset = from + int64(i)
		}
		batch.LogID = logID
		batch.Range = wire.Range{From: from, To: from + int64(len(batch.Clicks))}
		workspaces, err := a.owners.Workspaces(ctx, tx, batch.Links)
		if err != nil {
			return err
		}
		data = batch.Encode()
		delivery := clicks.Delivery{ClickBatch: batch, Data: data}
		_, err = a.apply(ctx, tx, []resolvedDelivery{{Delivery: delivery, workspaces: workspaces}})
		return err
	})
	return data, err
}
