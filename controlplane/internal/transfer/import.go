package transfer

import (
	"cmp"
	"context"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"
	"unicode"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/columns"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/controlplane/internal/sheet"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/wire"
)

const dryRunsKept = 24 * time.Hour

// Settings is what an import does with all its rows.
type Settings struct {
	Tags      []string `query:"tag,explode" json:"tags,omitempty" doc:"Added to each link. May be repeated."`
	Domain    string   `query:"domain" json:"domain,omitempty" doc:"The short domain of all links, in place of any in the file."`
	ExpiresAt string   `query:"expires_at" json:"expires_at,omitempty" doc:"For the rows that have none: a date or a time, in the workspace's zone unless it has its own, or a span such as 30d."`
	Overwrite bool     `query:"overwrite" json:"overwrite,omitempty" doc:"Edit the workspace's link that has a row's code, instead of refusing the row."`
	New       bool     `query:"new" json:"new,omitempty" doc:"Make fresh links, even if the file has been imported before."`
	DryRun    bool     `query:"dry_run" json:"dry_run,omitempty" doc:"Only report what would happen."`
}

// An Upload is a file to import.
type Upload struct {
	Name string
	// Size is what the sender says it has, if they do.
	Size int64
	Body io.Reader
	Settings
	columns.Hints
}

// Import reads a whole file, refuses it or starts a job, and returns that. If the same
// job is running already, that is returned.
func (s *Store) Import(ctx context.Context, actor accounts.Actor, u Upload) (Job, error) {
	if err := Import.allow(actor); err != nil {
		return Job{}, err
	}
	j := Job{kind: Import, workspace: actor.Workspace, Name: cleanName(u.Name), Plan: Plan{Creator: actor.Who, Settings: u.Settings}}
	if err := s.settle(ctx, &j); err != nil {
		return Job{}, err
	}
	dir, err := os.MkdirTemp("", "edgelink-import-")
	if err != nil {
		return Job{}, err
	}
	defer os.RemoveAll(dir)
	file, err := os.Create(filepath.Join(dir, "upload"))
	if err != nil {
		return Job{}, err
	}
	defer file.Close()
	content, err := u.copyTo(file)
	if err != nil {
		return Job{}, err
	}
	// A span is compared as it was written, and not as the time that it makes today.
	settings := wire.Encode([]any{j.Tags, j.Domain, strings.TrimSpace(u.ExpiresAt)})
	if j.content = digest(settings, content); j.Name != "" {
		j.series = digest(settings, []byte(j.Name))
	}

	select {
	case s.reading <- struct{}{}:
		defer func() { <-s.reading }()
	case <-ctx.Done():
		return Job{}, ctx.Err()
	}
	for {
		if started, err := s.startImport(ctx, actor, j, file, u.Hints); !errors.Is(err, errOvertaken) {
			return started, err
		}
	}
}

func digest(settings, of []byte) string {
	return fmt.Sprintf("%x", sha256.Sum256(append(settings[:len(settings):len(settings)], of...)))
}

func cleanName(name string) string {
	name = strings.TrimSpace(name[strings.LastIndexAny(name, `/\`)+1:])
	return cut(strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return -1
		}
		return r
	}, name))
}

func cut(name string) string { return strings.ToValidUTF8(name[:min(len(name), maxNameBytes)], "") }

// settle checks the settings, and writes them in one way.
func (s *Store) settle(ctx context.Context, j *Job) (err error) {
	zone, err := accounts.Zone(ctx, s.DB, j.workspace)
	if err != nil {
		return err
	}
	j.TimeZone = zone.String()
	if j.Tags, err = links.CleanTags(j.Tags); err != nil {
		return err
	}
	if j.ExpiresAt != "" {
		expiry, err := parseExpiry(j.ExpiresAt, zone)
		if err != nil {
			return err
		}
		j.ExpiresAt = expiry.Format(time.RFC3339Nano)
	}
	if j.Domain == "" {
		return nil
	}
	all, err := origin.Domains(ctx, s.DB)
	if err != nil {
		return err
	}
	d, err := all.For(j.workspace).Named(j.Domain)
	j.Domain = d.Name()
	return err
}

// copyTo returns the digest of the file.
func (u Upload) copyTo(file *os.File) ([]byte, error) {
	tooLarge := sheet.TooLarge("the file has more than %d GiB", sheet.MaxFileBytes>>30)
	if u.Size > sheet.MaxFileBytes {
		return nil, tooLarge
	}
	sum := sha256.New()
	n, err := io.Copy(io.MultiWriter(file, sum), io.LimitReader(u.Body, sheet.MaxFileBytes+1))
	if _, ours := errors.AsType[*os.PathError](err); err != nil && !ours {
		return nil, problem.New(http.StatusBadRequest, "request_invalid", "the file did not arrive whole: %v", err)
	} else if n > sheet.MaxFileBytes {
		return nil, tooLarge
	}
	return sum.Sum(nil), err
}

// startImport fails with errOvertaken if an import that it should repeat has come in meanwhile.
func (s *Store) startImport(ctx context.Context, actor accounts.Actor, j Job, file *os.File, hints columns.Hints) (_ Job, err error) {
	earlier, err := j.earlier(ctx, s.DB)
	switch {
	case err != nil:
		return Job{}, err
	case earlier.State == running && earlier.content == j.content && earlier.Overwrite == j.Overwrite && (earlier.New || !j.New) && !j.DryRun:
		return earlier, nil
	case earlier.State == running && !j.New:
		return Job{}, earlier.stillRunning()
	}
	in := intake{Store: s, job: &j, actor: actor}
	if !j.New && earlier.ID != 0 {
		j.Repeats = earlier.ID
		if in.made, err = s.readMade(ctx, earlier); err != nil {
			return Job{}, err
		}
	}
	var keep time.Duration
	if j.DryRun {
		keep = dryRunsKept
	}
	stored := j
	if j.DryRun { // no import repeats it
		j.content, j.series = "", ""
	}
	if err := s.begin(ctx, &j); err != nil {
		return Job{}, err
	}
	defer s.abandon(ctx, &j)
	if err := in.read(ctx, file, hints); err != nil {
		return Job{}, err
	}
	err = s.start(ctx, &j, keep, func(ctx context.Context, tx *sql.Tx) error {
		newest, err := stored.earlier(ctx, tx)
		if newest.ID != earlier.ID {
			return cmp.Or(err, errOvertaken)
		}
		return err
	})
	return j, err
}
