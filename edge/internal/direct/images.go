package direct

import (
	"context"

	"github.com/edgelink/edgelink/internal/imagefile"
	"github.com/edgelink/edgelink/internal/origin"
)

// ReadImage calls [origin.ReadImage].
func (o *Origin) ReadImage(ctx context.Context, id imagefile.ID) (imagefile.File, error) {
	return origin.ReadImage(ctx, o.db, id)
}
