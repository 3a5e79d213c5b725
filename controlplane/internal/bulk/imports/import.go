// Package imports turns an uploaded file into a job that creates links, takes the job's steps, and returns the file
// with each row's link beside it.
package imports

import (
	"cmp"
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
	"github.com/edgelink/edgelink/controlplane/internal/accounts/slots"
	"github.com/edgelink/edgelink/controlplane/internal/bulk"
	"github.com/edgelink/edgelink/controlplane/internal/bulk/columns"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/controlplane/internal/links/domains"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/problem"
)

const (
	dryRunsKept = 24 * time.Hour
	// settleTimeout turns a hung database into an answer.
	settleTimeout = 30 * time.Second
)

// Config holds the dependencies of an [Importer].
type Config struct {
	DB        *db.DB
	Jobs      *bulk.Store
	Domains   *domains.Store
	Links     *links.Store
	Downloads *bulk.DownloadLimiter
}

// An Importer starts imports, takes their steps and reports their results.
type Importer struct {
	db        *db.DB
	jobs      *bulk.Store
	domains   *domains.Store
	links     *links.Store
	downloads *bulk.DownloadLimiter

	uploads, disk, parsing *slots.Pool
}

// New returns an importer. Its jobs advance when a runner calls [Importer.Step].
func New(cfg Config) *Importer {
	return &Importer{
		db:        cfg.DB,
		jobs:      cfg.Jobs,
		domains:   cfg.Domains,
		links:     cfg.Links,
		downloads: cfg.Downloads,
		uploads:   slots.New(uploadLimits),
		disk:      slots.New(diskLimits),
		parsing:   slots.New(parseLimits),
	}
}

// The values of [bulk.Settings.Codes].
const (
	randomCodes = "random"
	domainCodes = "domain"
)

// unguessable is also true for a stored job that does not have the setting.
func unguessable(s bulk.Settings) bool { return s.Codes != domainCodes }

// Import reads a whole file, refuses it or starts a job, and returns that. If the same
// job is running already, that is returned. As a slow upload may take hours, ctx should
// have no deadline; the other steps have their own.
func (s *Importer) Start(ctx context.Context, actor accounts.Actor, u Upload) (started bulk.Job, _ error) {
	if err := bulk.Import.Authorize(actor); err != nil {
		return bulk.Job{}, err
	}
	j := bulk.Job{
		Kind:      bulk.Import,
		Workspace: actor.Workspace,
		Name:      cleanName(u.Name),
		Plan:      bulk.Plan{Creator: actor.Who, Settings: u.Settings},
	}
	if err := s.settle(ctx, &j); err != nil {
		return bulk.Job{}, err
	}
	err := s.receive(ctx, actor, u, func(ctx context.Context, r received) (err error) {
		if j.Layout, err = columns.Find(r.table, u.Hints); err != nil {
			return err
		}
		// A span is compared as it was written, and not as the time that it makes today. The
		// kind of codes is left out: a row that has a link keeps it, whatever its code is like.
		settings := plainjson.Encode([]any{j.Tags, j.Domain, strings.TrimSpace(u.ExpiresAt), j.Layout.Destinations()})
		j.ContentDigest = digest(settings, r.digest)
		if j.Name != "" {
			j.NameDigest = digest(settings, []byte(j.Name))
		}
		for err = bulk.ErrStale; errors.Is(err, bulk.ErrStale); {
			started, err = s.startImport(ctx, j, intake{Importer: s, actor: actor, file: r.file, table: r.table})
		}
		return err
	})
	return started, err
}

func digest(settings, of []byte) string {
	return fmt.Sprintf("%x", sha256.Sum256(append(settings[:len(settings):len(settings)], of...)))
}

func cleanName(name string) string {
	name = strings.TrimSpace(name[strings.LastIndexAny(name, `/\`)+1:])
	return bulk.TruncateName(strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return -1
		}
		return r
	}, name))
}

// settle checks the settings, and writes them in one way.
func (s *Importer) settle(ctx context.Context, j *bulk.Job) (err error) {
	ctx, cancel := context.WithTimeout(ctx, settleTimeout)
	defer cancel()
	zone, err := accounts.Zone(ctx, s.db, j.Workspace)
	if err != nil {
		return err
	}
	j.TimeZone = zone.String()
	j.Codes = cmp.Or(j.Codes, randomCodes)
	if j.Codes != randomCodes && j.Codes != domainCodes {
		return problem.Invalid("codes", "request_invalid", "codes is %s or %s", randomCodes, domainCodes)
	}
	if j.Tags, err = links.CleanTags(j.Tags); err != nil {
		return err
	}
	if j.ExpiresAt != "" {
		expiry, err := bulk.ParseExpiry(j.ExpiresAt, zone)
		if err != nil {
			return err
		}
		j.ExpiresAt = expiry.Format(time.RFC3339Nano)
	}
	if j.Domain == "" {
		return nil
	}
	all, err := origin.ReadDomains(ctx, s.db)
	if err != nil {
		return err
	}
	d, err := all.ForWorkspace(j.Workspace).ByName(j.Domain)
	j.Domain = d.Name()
	return err
}

// startImport fails with bulk.ErrStale if an import that it should repeat has come in meanwhile.
func (s *Importer) startImport(ctx context.Context, j bulk.Job, in intake) (_ bulk.Job, err error) {
	earlier, err := earlierImports(ctx, s.db, j)
	if err != nil {
		return bulk.Job{}, err
	}
	last := append(earlier, bulk.Job{})[0]
	// Fresh links that were asked for, and are not all made yet, are not made twice.
	if same := last.ContentDigest == j.ContentDigest; j.New && (!same || !last.New || last.State == bulk.StateDone) {
		earlier = nil
	} else if same && last.State == bulk.StateRunning && doesAs(j, last) {
		return last, nil
	}
	for _, e := range earlier {
		j.Repeats = last.ID
		if e.State == bulk.StateRunning {
			return bulk.Job{}, e.StillRunning()
		}
		m, err := s.readMade(ctx, e)
		in.made = append(in.made, m)
		if err != nil {
			return bulk.Job{}, err
		}
	}
	asked := j
	keep := time.Duration(0)
	if j.DryRun { // no import repeats it
		j.ContentDigest = ""
		j.NameDigest = ""
		keep = dryRunsKept
	}
	if err := s.jobs.Create(ctx, &j); err != nil {
		return bulk.Job{}, err
	}
	defer s.jobs.DiscardUnstarted(ctx, &j)
	if err := in.read(ctx, &j); err != nil {
		return bulk.Job{}, err
	}
	err = s.jobs.Start(ctx, &j, keep, func(ctx context.Context, tx *sql.Tx) error {
		newest, err := earlierImports(ctx, tx, asked)
		if append(newest, bulk.Job{})[0].ID != last.ID {
			return cmp.Or(err, bulk.ErrStale)
		}
		return err
	})
	return j, err
}

// doesAs reports whether a job of the same file would do the same with it.
func doesAs(j, other bulk.Job) bool {
	if j.DryRun || j.Overwrite != other.Overwrite || unguessable(j.Settings) != unguessable(other.Settings) {
		return false
	}
	return slices.EqualFunc(j.Layout.Columns, other.Layout.Columns, func(a, b columns.Column) bool {
		return a.Field == b.Field && a.Index == b.Index
	})
}
