package imagecache

import (
	"context"
	"errors"
	"log/slog"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/internal/imagefile"
)

type fakeOrigin struct{ err error }

func (o *fakeOrigin) ReadImage(ctx context.Context, id imagefile.ID) (imagefile.File, error) {
	return imagefile.File{Data: []byte(id)}, errors.Join(o.err, ctx.Err())
}

func TestAnImageOutlastsAnOutageAndAFailureIsNotKept(t *testing.T) {
	origin := &fakeOrigin{err: errors.New("SELECT command denied")}
	c := New(origin, nil, slog.New(slog.DiscardHandler))
	defer c.Close()
	_, err := c.Get(t.Context(), "a")
	require.Error(t, err)

	origin.err = nil
	left, leave := context.WithCancel(t.Context())
	leave()
	_, err = c.Get(left, "a")
	require.NoError(t, err)

	origin.err = errors.New("connection refused")
	f, err := c.Get(t.Context(), "a")
	require.NoError(t, err)
	assert.Equal(t, "a", string(f.Data))
}
