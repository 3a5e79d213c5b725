package origin

import (
	"context"
	"fmt"

	"github.com/edgelink/edgelink/internal/imagefile"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

// ReadImage returns an uploaded image. The error wraps [database/sql.ErrNoRows] if there is none with the id.
func ReadImage(ctx context.Context, q sqlscan.Querier, id imagefile.ID) (f imagefile.File, err error) {
	const query = `SELECT content_type, data FROM images WHERE id = ?`
	err = q.QueryRowContext(ctx, query, string(id)).Scan(&f.ContentType, &f.Data)
	if err != nil {
		return f, fmt.Errorf("read an image: %w", err)
	}
	return f, nil
}
