package settings

import (
	"context"

	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/plainjson"
)

// AnnounceErasure tells the edges to replace the files that may hold erased text. It returns the sequence number of
// the announcement, which an edge reports once it has done so. The edges get it as a setting, so that an edge which
// has missed a part of the change log gets it too.
func AnnounceErasure(ctx context.Context, tx *changelog.Tx) (seq int64, _ error) {
	settings, err := origin.ReadSettings(ctx, tx)
	if err != nil {
		return 0, err
	}
	settings.ErasedSeq = tx.NextSeq()
	tx.AppendSettings(settings)
	_, err = tx.ExecContext(ctx, `UPDATE edge_settings SET body = ? WHERE id = 1`, string(plainjson.Encode(settings)))
	return settings.ErasedSeq, err
}
