// Package images stores uploaded images, such as those of links' previews and domains' logos. An image belongs to a
// workspace. It is kept while a link or a domain uses it, and expires otherwise.
package images

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/internal/imagefile"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/ratelimit"
)

const (
	// uploadsPerDay and quotaBytes limit each workspace.
	uploadsPerDay = 1000
	quotaBytes    = 500 << 20
	// keepUnused is how long an upload waits for its first use.
	keepUnused = 24 * time.Hour
)

// UploadScopes are the scopes of which an upload needs one.
const UploadScopes = accounts.WriteLinks | accounts.ManageWorkspace | accounts.Administer

var errNotFound = problem.New(http.StatusNotFound, "not_found", "there is no such image")

// A Store holds the uploaded images.
type Store struct {
	db      *db.DB
	limiter *ratelimit.Limiter
	// decoding admits one upload at a time to the decoders, whose memory is many times the file's size.
	decoding *semaphore.Weighted
}

// New returns a store.
func New(d *db.DB, limiter *ratelimit.Limiter) *Store {
	return &Store{db: d, limiter: limiter, decoding: semaphore.NewWeighted(1)}
}

// An Image describes a stored image.
type Image struct {
	ID            imagefile.ID
	ContentType   string
	Bytes         int
	Width, Height int
}

// Upload stores an image in the actor's workspace. The same bytes get the same id again.
func (s *Store) Upload(ctx context.Context, actor accounts.Actor, data []byte) (Image, error) {
	if err := s.allow(ctx, actor); err != nil {
		return Image{}, err
	}
	described, err := s.describe(ctx, data)
	if err != nil {
		return Image{}, err
	}
	described.ID = idOf(actor.Workspace, data)
	err = s.db.Tx(ctx, func(ctx context.Context, tx *sql.Tx) error {
		return s.save(ctx, tx, actor.Workspace, described, data)
	})
	return described, err
}

func (s *Store) allow(ctx context.Context, actor accounts.Actor) error {
	if err := actor.Need(UploadScopes); err != nil {
		return err
	}
	if actor.IsAnonymous() {
		return problem.New(http.StatusForbidden, "forbidden", "an image cannot be uploaded without a key")
	}
	bucket := ratelimit.Bucket{Name: fmt.Sprint("images ", actor.Workspace), PerDay: uploadsPerDay}
	if _, wait := s.limiter.TakeAll(ctx, 1, bucket); wait > 0 {
		return problem.TooManyRequests(wait, "rate_limited", "a workspace may upload %d images a day", uploadsPerDay)
	}
	return nil
}

// describe decodes the whole image, so that a damaged file is refused.
func (s *Store) describe(ctx context.Context, data []byte) (Image, error) {
	if err := s.decoding.Acquire(ctx, 1); err != nil {
		return Image{}, err
	}
	defer s.decoding.Release(1)
	picture, contentType, err := Decode(data)
	if err != nil {
		return Image{}, err
	}
	size := picture.Bounds().Size()
	return Image{ContentType: contentType, Bytes: len(data), Width: size.X, Height: size.Y}, nil
}

// idOf hashes the workspace too, so that workspaces share no image, and each one's can be erased.
func idOf(workspace int64, data []byte) imagefile.ID {
	hash := sha256.New()
	hash.Write(binary.BigEndian.AppendUint64(nil, uint64(workspace)))
	hash.Write(data)
	return imagefile.ID(hex.EncodeToString(hash.Sum(nil))[:imagefile.IDLength])
}

// save takes no lock for the quota, so concurrent uploads can each exceed it by one image.
func (s *Store) save(ctx context.Context, tx *sql.Tx, workspace int64, described Image, data []byte) error {
	id := string(described.ID)
	var used int64
	const query = `SELECT COALESCE(SUM(bytes), 0) FROM images WHERE workspace_id = ? AND id <> ?`
	if err := tx.QueryRowContext(ctx, query, workspace, id).Scan(&used); err != nil {
		return fmt.Errorf("add up a workspace's images: %w", err)
	}
	if used+int64(len(data)) > quotaBytes {
		return problem.New(http.StatusForbidden, "image_quota_exceeded",
			"the workspace's images fill its %d MiB; erase links that have one, or give the image's URL instead",
			quotaBytes>>20)
	}
	row := []any{id, workspace, described.ContentType, len(data), time.Now().Add(keepUnused).UnixMilli(), data}
	return s.db.Upsert(ctx, tx, "images (id, workspace_id, content_type, bytes, kept_until, data)", [][]any{row},
		"kept_until = CASE WHEN kept_until > new.kept_until THEN kept_until ELSE new.kept_until END")
}

// Get returns an image to a member of its workspace, or to a moderator.
func (s *Store) Get(ctx context.Context, actor accounts.Actor, id imagefile.ID) (imagefile.File, error) {
	var workspace int64
	err := s.db.QueryRowContext(ctx, `SELECT workspace_id FROM images WHERE id = ?`, string(id)).Scan(&workspace)
	if errors.Is(err, sql.ErrNoRows) {
		return imagefile.File{}, errNotFound
	}
	if err != nil {
		return imagefile.File{}, fmt.Errorf("read an image's workspace: %w", err)
	}
	if !actor.In(workspace).Can(accounts.ReadLinks | accounts.WriteLinks | accounts.ManageWorkspace) {
		return imagefile.File{}, errNotFound
	}
	return origin.ReadImage(ctx, s.db, id)
}
