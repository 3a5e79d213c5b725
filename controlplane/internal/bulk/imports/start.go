package imports

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/bulk"
	"github.com/edgelink/edgelink/controlplane/internal/bulk/columns"
	"github.com/edgelink/edgelink/internal/plainjson"
)

// dryRunRetention is how long a dry run is kept. A real import is kept until it is deleted.
const dryRunRetention = 24 * time.Hour

// Start reads a whole file, and either refuses it or returns the job that imports it. If the same import is already
// running, Start returns that job. A slow upload may take hours, so ctx should have no deadline; the other phases have
// their own timeouts.
func (im *Importer) Start(ctx context.Context, actor accounts.Actor, u Upload) (bulk.Job, error) {
	if err := bulk.Import.Authorize(actor); err != nil {
		return bulk.Job{}, err
	}
	j := bulk.Job{
		Kind:      bulk.Import,
		Workspace: actor.Workspace,
		Name:      cleanFileName(u.Name),
		Plan:      bulk.Plan{Creator: actor.Who, Settings: u.Settings},
	}
	if err := im.normalizeSettings(ctx, &j); err != nil {
		return bulk.Job{}, err
	}
	var started bulk.Job
	err := im.receive(ctx, actor, u, func(ctx context.Context, file receivedFile) (err error) {
		j.Layout, err = columns.Find(file.table, u.Hints)
		if err != nil {
			return err
		}
		setDigests(&j, u.ExpiresAt, file.digest)
		for {
			started, err = im.tryStart(ctx, actor, j, file)
			if !errors.Is(err, bulk.ErrStale) {
				return err
			}
		}
	})
	return started, err
}

// setDigests sets the digests by which a later import recognises this one.
//
// The expiry counts as the user wrote it, because a duration gives another time on every day. The kind of codes does
// not count, because a row that has a link keeps that link, whatever its code is like.
func setDigests(j *bulk.Job, writtenExpiry string, fileDigest []byte) {
	settings := plainjson.Encode([]any{j.Tags, j.Domain, strings.TrimSpace(writtenExpiry), j.Layout.Destinations()})
	digest := func(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(slices.Concat(settings, data))) }
	j.ContentDigest = digest(fileDigest)
	if j.Name != "" {
		j.NameDigest = digest([]byte(j.Name))
	}
}

// cleanFileName drops the directories and the control characters from the name of an uploaded file.
func cleanFileName(name string) string {
	name = strings.TrimSpace(name[strings.LastIndexAny(name, `/\`)+1:])
	dropControl := func(r rune) rune {
		if unicode.IsControl(r) {
			return -1
		}
		return r
	}
	return bulk.TruncateName(strings.Map(dropControl, name))
}

// tryStart stages the file and starts the job, with optimistic concurrency control. It fails with [bulk.ErrStale] if
// another import, which this one should repeat, has started in the meantime.
func (im *Importer) tryStart(
	ctx context.Context,
	actor accounts.Actor,
	j bulk.Job,
	file receivedFile,
) (bulk.Job, error) {
	earlier, err := earlierImports(ctx, im.db, j)
	if err != nil {
		return bulk.Job{}, err
	}
	preferred := firstOrZero(earlier)
	sameContent := preferred.ContentDigest == j.ContentDigest
	// A second request for new links continues the first if that did not finish, so that no link is made twice.
	continuesNewLinks := sameContent && preferred.New && preferred.State != bulk.StateDone
	switch {
	case j.New && !continuesNewLinks:
		earlier = nil
	case sameContent && preferred.State == bulk.StateRunning && hasSameEffect(j, preferred):
		return preferred, nil
	}
	if len(earlier) > 0 {
		j.Repeats = preferred.ID
	}
	indexes, err := im.readRowIndexes(ctx, earlier)
	if err != nil {
		return bulk.Job{}, err
	}

	withDigests := j
	var retention time.Duration
	if j.DryRun {
		// A dry run is stored without digests, so that no later import repeats it.
		j.ContentDigest = ""
		j.NameDigest = ""
		retention = dryRunRetention
	}
	if err := im.jobs.Create(ctx, &j); err != nil {
		return bulk.Job{}, err
	}
	defer im.jobs.DiscardUnstarted(ctx, &j)
	if err := im.stage(ctx, actor, &j, file, indexes); err != nil {
		return bulk.Job{}, err
	}
	err = im.jobs.Start(ctx, &j, retention, func(ctx context.Context, tx *sql.Tx) error {
		current, err := earlierImports(ctx, tx, withDigests)
		if err != nil {
			return err
		}
		if firstOrZero(current).ID != preferred.ID {
			return bulk.ErrStale
		}
		return nil
	})
	return j, err
}

func firstOrZero(list []bulk.Job) bulk.Job {
	if len(list) == 0 {
		return bulk.Job{}
	}
	return list[0]
}

// hasSameEffect reports whether a requested import would do what a running import of the same file does.
func hasSameEffect(requested, running bulk.Job) bool {
	sameColumn := func(a, b columns.Column) bool { return a.Field == b.Field && a.Index == b.Index }
	return !requested.DryRun &&
		requested.Overwrite == running.Overwrite &&
		wantsUnguessableCodes(requested.Settings) == wantsUnguessableCodes(running.Settings) &&
		slices.EqualFunc(requested.Layout.Columns, running.Layout.Columns, sameColumn)
}
