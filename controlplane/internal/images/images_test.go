package images

import (
	"bytes"
	"context"
	"database/sql"
	"image"
	"image/gif"
	"image/jpeg"
	"image/png"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/db/dbtest"
	"github.com/edgelink/edgelink/internal/imagefile"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/ratelimit"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

func encodePNG(t *testing.T, width, height int) []byte {
	var file bytes.Buffer
	require.NoError(t, png.Encode(&file, image.NewGray(image.Rect(0, 0, width, height))))
	return file.Bytes()
}

func TestOnlyWholeImagesWithinTheLimitsAreDecoded(t *testing.T) {
	var jpegFile, gifFile bytes.Buffer
	require.NoError(t, jpeg.Encode(&jpegFile, image.NewGray(image.Rect(0, 0, 2, 2)), nil))
	require.NoError(t, gif.Encode(&gifFile, image.NewGray(image.Rect(0, 0, 2, 2)), nil))
	const webpFile = "RIFF\x1a\x00\x00\x00WEBPVP8L" +
		"\x0d\x00\x00\x00\x2f\x00\x00\x00\x10\x07\x10\x11\x11\x88\x88\xfe\x07\x00"
	for want, data := range map[string][]byte{
		"image/png":  encodePNG(t, 2, 2),
		"image/jpeg": jpegFile.Bytes(),
		"image/gif":  gifFile.Bytes(),
		"image/webp": []byte(webpFile),
	} {
		_, contentType, err := Decode(data)
		require.NoError(t, err, want)
		assert.Equal(t, want, contentType)
	}
	for want, data := range map[string][]byte{
		"is not a PNG":     []byte(`<svg xmlns="http://www.w3.org/2000/svg"/>`),
		"is damaged":       encodePNG(t, 50, 50)[:60],
		"at most 2 MiB":    append(encodePNG(t, 1, 1), make([]byte, MaxBytes)...),
		"has 8001 by 1":    encodePNG(t, maxSide+1, 1),
		"has 4000 by 4000": []byte("GIF89a\xa0\x0f\xa0\x0f\x00\x00\x00"),
	} {
		_, _, err := Decode(data)
		assert.ErrorContains(t, err, want)
	}
}

type fixture struct {
	*testing.T
	store *Store
	actor accounts.Actor
}

func newFixture(t *testing.T) fixture {
	return fixture{T: t, store: New(dbtest.Open(t, 2), ratelimit.New(nil)), actor: accounts.SystemActor("test")}
}

func (f fixture) upload(width int) imagefile.ID {
	stored, err := f.store.Upload(f.Context(), f.actor, encodePNG(f.T, width, 1))
	require.NoError(f, err)
	return stored.ID
}

func (f fixture) inTx(do func(context.Context, *sql.Tx) error) {
	require.NoError(f, f.store.db.Tx(f.Context(), do))
}

func (f fixture) use(holder Holder, ids ...imagefile.ID) {
	f.inTx(func(ctx context.Context, tx *sql.Tx) error { return SetUses(ctx, f.store.db, tx, holder, ids...) })
}

// keptAfter lets time pass, runs the job, and returns the images that remain.
func (f fixture) keptAfter(passed time.Duration) []imagefile.ID {
	_, err := f.store.db.ExecContext(
		f.Context(),
		`UPDATE images SET kept_until = kept_until - ?`,
		passed.Milliseconds(),
	)
	require.NoError(f, err)
	require.NoError(f, f.store.Job().Do(f.Context()))
	ids, err := sqlscan.Select(f.Context(), f.store.db, sqlscan.One[imagefile.ID], `SELECT id FROM images`)
	require.NoError(f, err)
	return ids
}

func TestAnImageExpiresUnlessItIsUsed(t *testing.T) {
	f := newFixture(t)
	unused := f.upload(1)
	replaced := f.upload(2)
	used := f.upload(3)
	f.use(OfLink(1), replaced)
	f.use(OfLink(1), used)
	assert.Equal(t, replaced, f.upload(2), "a repeated upload must not shorten the image's life")

	assert.Len(t, f.keptAfter(keepUnused+time.Minute), 3)
	assert.Equal(t, "image_not_found", problem.Code(Require(t.Context(), f.store.db, f.actor.Workspace, unused)))
	assert.ElementsMatch(t, []imagefile.ID{replaced, used}, f.keptAfter(deleteAfter))
	assert.Equal(t, []imagefile.ID{used}, f.keptAfter(keepReplaced))
	assert.NoError(t, Require(t.Context(), f.store.db, f.actor.Workspace, used))
}

func TestErasureRemovesPastImagesAndSparesSharedOnes(t *testing.T) {
	f := newFixture(t)
	shared := f.upload(1)
	unused := f.upload(2)
	f.use(OfLink(1), f.upload(3))
	f.use(OfLink(1), shared)
	f.use(OfDomain(1), shared, "")
	f.inTx(func(ctx context.Context, tx *sql.Tx) error { return Erase(ctx, tx, OfLink(1)) })
	assert.ElementsMatch(t, []imagefile.ID{shared, unused}, f.keptAfter(0))

	f.use(OfDomain(1))
	f.inTx(func(ctx context.Context, tx *sql.Tx) error { return EraseWorkspace(ctx, tx, f.actor.Workspace) })
	assert.Empty(t, f.keptAfter(0))
}

func TestAWorkspaceHasAQuotaAndARate(t *testing.T) {
	f := newFixture(t)
	f.upload(1)
	_, err := f.store.db.ExecContext(t.Context(), `UPDATE images SET bytes = ?`, quotaBytes)
	require.NoError(t, err)
	_, err = f.store.Upload(t.Context(), f.actor, encodePNG(t, 2, 1))
	assert.Equal(t, "image_quota_exceeded", problem.Code(err))

	for range uploadsPerDay {
		_, err = f.store.Upload(t.Context(), f.actor, nil)
	}
	assert.Equal(t, "rate_limited", problem.Code(err))
	_, err = f.store.Upload(t.Context(), accounts.Anonymous(2), encodePNG(t, 2, 1))
	assert.Equal(t, "forbidden", problem.Code(err))
}
