package bulk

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
	"github.com/edgelink/edgelink/controlplane/internal/bulk/columns"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/problem"
)

const (
	dryRunsKept = 24 * time.Hour
	// settleTimeout turns a hung database into an answer.
	settleTimeout = 30 * time.Second
)

// Settings is what an import does with all its rows.
type Settings struct {
	Tags      []string `query:"tag,explode" json:"tags,omitempty" doc:"Added to each link. May be repeated."`
	Domain    string   `query:"domain" json:"domain,omitempty" doc:"The short domain of all links, in place of any in the file."`
	ExpiresAt string   `query:"expires_at" json:"expires_at,omitempty" doc:"For the rows that have none: a date or a time, in the workspace's zone unless it has its own, or a span such as 30d."`
	Codes     string   `query:"codes" json:"codes,omitempty" enum:"random,domain" doc:"For the rows that have no code. random, the default, makes codes of at least ten characters, which nobody can guess. domain uses the short domain's own strategy."`
	Overwrite bool     `query:"overwrite" json:"overwrite,omitempty" doc:"Edit the workspace's link that has a row's code, or that the row got in an earlier import."`
	New       bool     `query:"new" json:"new,omitempty" doc:"Make fresh links, even if the file has been imported before."`
	DryRun    bool     `query:"dry_run" json:"dry_run,omitempty" doc:"Only report what would happen."`
}

// The values of [Settings.Codes].
const (
	randomCodes = "random"
	domainCodes = "domain"
)

// unguessable is also true for a stored job that does not have the setting.
func (s Settings) unguessable() bool { return s.Codes != domainCodes }

// Import reads a whole file, refuses it or starts a job, and returns that. If the same
// job is running already, that is returned. As a slow upload may take hours, ctx should
// have no deadline; the other steps have their own.
func (s *Store) Import(ctx context.Context, actor accounts.Actor, u Upload) (started Job, _ error) {
	if err := Import.allow(actor); err != nil {
		return Job{}, err
	}
	j := Job{
		kind:      Import,
		workspace: actor.Workspace,
		Name:      cleanName(u.Name),
		Plan:      Plan{Creator: actor.Who, Settings: u.Settings},
	}
	if err := s.settle(ctx, &j); err != nil {
		return Job{}, err
	}
	err := s.receive(ctx, actor, u, func(ctx context.Context, r received) (err error) {
		if j.Layout, err = columns.Find(r.table, u.Hints); err != nil {
			return err
		}
		// A span is compared as it was written, and not as the time that it makes today. The
		// kind of codes is left out: a row that has a link keeps it, whatever its code is like.
		settings := plainjson.Encode([]any{j.Tags, j.Domain, strings.TrimSpace(u.ExpiresAt), j.Layout.Destinations()})
		j.content = digest(settings, r.digest)
		if j.Name != "" {
			j.series = digest(settings, []byte(j.Name))
		}
		for err = errOvertaken; errors.Is(err, errOvertaken); {
			started, err = s.startImport(ctx, j, intake{Store: s, actor: actor, file: r.file, table: r.table})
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
	ctx, cancel := context.WithTimeout(ctx, settleTimeout)
	defer cancel()
	zone, err := accounts.Zone(ctx, s.DB, j.workspace)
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
		expiry, err := parseExpiry(j.ExpiresAt, zone)
		if err != nil {
			return err
		}
		j.ExpiresAt = expiry.Format(time.RFC3339Nano)
	}
	if j.Domain == "" {
		return nil
	}
	all, err := origin.ReadDomains(ctx, s.DB)
	if err != nil {
		return err
	}
	d, err := all.ForWorkspace(j.workspace).ByName(j.Domain)
	j.Domain = d.Name()
	return err
}

// startImport fails with errOvertaken if an import that it should repeat has come in meanwhile.
func (s *Store) startImport(ctx context.Context, j Job, in intake) (_ Job, err error) {
	earlier, err := j.earlier(ctx, s.DB)
	if err != nil {
		return Job{}, err
	}
	last := append(earlier, Job{})[0]
	// Fresh links that were asked for, and are not all made yet, are not made twice.
	if same := last.content == j.content; j.New && (!same || !last.New || last.State == done) {
		earlier = nil
	} else if same && last.State == running && j.doesAs(last) {
		return last, nil
	}
	for _, e := range earlier {
		j.Repeats = last.ID
		if e.State == running {
			return Job{}, e.stillRunning()
		}
		m, err := s.readMade(ctx, e)
		in.made = append(in.made, m)
		if err != nil {
			return Job{}, err
		}
	}
	asked := j
	keep := time.Duration(0)
	if j.DryRun { // no import repeats it
		j.content = ""
		j.series = ""
		keep = dryRunsKept
	}
	if err := s.begin(ctx, &j); err != nil {
		return Job{}, err
	}
	defer s.abandon(ctx, &j)
	if err := in.read(ctx, &j); err != nil {
		return Job{}, err
	}
	err = s.start(ctx, &j, keep, func(ctx context.Context, tx *sql.Tx) error {
		newest, err := asked.earlier(ctx, tx)
		if append(newest, Job{})[0].ID != last.ID {
			return cmp.Or(err, errOvertaken)
		}
		return err
	})
	return j, err
}

// doesAs reports whether a job of the same file would do the same with it.
func (j *Job) doesAs(other Job) bool {
	if j.DryRun || j.Overwrite != other.Overwrite || j.unguessable() != other.unguessable() {
		return false
	}
	return slices.EqualFunc(j.Layout.Columns, other.Layout.Columns, func(a, b columns.Column) bool {
		return a.Field == b.Field && a.Index == b.Index
	})
}
