package erasure

import (
	"context"
	"fmt"
	"net/http"
	"strconv"

	"github.com/edgelink/edgelink/controlplane/internal/abuse/cases"
	"github.com/edgelink/edgelink/controlplane/internal/abuse/policy"
	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/audit"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/settings"
	"github.com/edgelink/edgelink/controlplane/internal/erasure/redact"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

// Options are what the caller of an erasure may choose.
type Options struct {
	Evidence bool `json:"evidence,omitempty" doc:"Erase even what the abuse desk needs as evidence. Only an admin of the installation may set this, and the audit log records it."`
}

func (o Options) authorize(actor accounts.Actor) error {
	if o.Evidence {
		return actor.Need(accounts.Administer)
	}
	return nil
}

// checkEvidence refuses to erase evidence unless the options allow it.
func (o Options) checkEvidence(isEvidence bool) error {
	if isEvidence && !o.Evidence {
		return problem.New(http.StatusConflict, "abuse_evidence",
			"the abuse desk needs this as evidence; a moderator must lift its cases first, or an admin must erase it")
	}
	return nil
}

// EraseLink starts to erase a live or a deleted link. For a link that is erased already, it returns that erasure.
func (s *Store) EraseLink(ctx context.Context, actor accounts.Actor, id int64, options Options) (Erasure, error) {
	l, err := s.cfg.Links.GetErasable(ctx, actor, id)
	if err != nil {
		return Erasure{}, err
	}
	if err := options.authorize(actor); err != nil {
		return Erasure{}, err
	}
	if !l.Erased() {
		err = s.startLink(ctx, actor, l, options)
	}
	e, findErr := s.awaitReceipt(ctx, KindLink, id)
	if err != nil && findErr != nil { // The start may also fail because a concurrent request has erased the link.
		return Erasure{}, err
	}
	return e.shownTo(actor), findErr
}

func (s *Store) startLink(ctx context.Context, actor accounts.Actor, l links.Link, options Options) error {
	// The evidence is checked here for a better error than the write path has, and again under the lock.
	if err := checkLinkEvidence(ctx, s.cfg.DB, l, options); err != nil {
		return err
	}
	return s.cfg.Links.Erase(ctx, actor, l, func(ctx context.Context, tx *changelog.Tx, l links.Link) error {
		return s.beginLink(ctx, tx, actor, l, options)
	})
}

func checkLinkEvidence(ctx context.Context, q sqlscan.Querier, l links.Link, options Options) error {
	isEvidence, err := cases.IsEvidence(ctx, q, l)
	if err != nil {
		return fmt.Errorf("look for a link's cases: %w", err)
	}
	return options.checkEvidence(isEvidence)
}

func (s *Store) beginLink(
	ctx context.Context, tx *changelog.Tx, actor accounts.Actor, l links.Link, options Options,
) error {
	if err := checkLinkEvidence(ctx, tx, l, options); err != nil {
		return err
	}
	seq, err := settings.AnnounceErasure(ctx, tx)
	if err != nil {
		return err
	}
	e := Erasure{Kind: KindLink, Subject: l.ID, workspace: l.Workspace, seq: seq, since: l.CreatedAt}
	entry := audit.Change{Who: actor.Who, Workspace: l.Workspace, Action: "link.erase"}
	return s.insert(ctx, tx, e, entry, auditedErasure{ShortURL: l.ShortURL(), Options: options}, l.Texts())
}

// EraseUser starts to erase the user with an id or an email address.
func (s *Store) EraseUser(ctx context.Context, actor accounts.Actor, ref string, options Options) (Erasure, error) {
	if err := options.authorize(actor); err != nil {
		return Erasure{}, err
	}
	var u accounts.User
	err := s.cfg.Changes.WithLock(ctx, func(ctx context.Context, tx *changelog.Tx) (err error) {
		u, err = accounts.FindErasableUser(ctx, tx, actor, ref)
		if err != nil {
			return err
		}
		isEvidence, err := cases.UserHasEvidence(ctx, tx, u.ID)
		if err != nil {
			return fmt.Errorf("look for a user's cases: %w", err)
		}
		if err := options.checkEvidence(isEvidence); err != nil {
			return err
		}
		if err := policy.EraseStandings(ctx, tx, link.Owner{Creator: u.ID}); err != nil {
			return err
		}
		if err := accounts.EraseUser(ctx, tx, u); err != nil {
			return err
		}
		e := Erasure{Kind: KindUser, Subject: u.ID}
		entry := audit.Change{Who: actor.Who, Action: "user.erase"}
		if actor.User == u.ID {
			entry.Who.Name = redact.Placeholder
		}
		return s.insert(ctx, tx, e, entry, auditedErasure{Options: options}, []string{u.Email})
	})
	if err != nil {
		return Erasure{}, err
	}
	s.cfg.Accounts.ForgetActors()
	return s.awaitReceipt(ctx, KindUser, u.ID)
}

// EraseWorkspace starts to erase the workspace with an id or a name.
func (s *Store) EraseWorkspace(
	ctx context.Context, actor accounts.Actor, ref string, options Options,
) (Erasure, error) {
	w, err := accounts.FindErasableWorkspace(ctx, s.cfg.DB, actor, ref)
	if err != nil {
		return Erasure{}, err
	}
	// This check reads all of the workspace's links, which takes too long to hold the lock for.
	isEvidence, err := cases.WorkspaceHasEvidence(ctx, s.cfg.DB, w.ID)
	if err != nil {
		return Erasure{}, fmt.Errorf("look for a workspace's cases: %w", err)
	}
	if err := options.checkEvidence(isEvidence); err != nil {
		return Erasure{}, err
	}
	err = s.cfg.Changes.WithLock(ctx, func(ctx context.Context, tx *changelog.Tx) error {
		if _, err := accounts.FindErasableWorkspace(ctx, tx, actor, strconv.FormatInt(w.ID, 10)); err != nil {
			return err
		}
		if err := policy.CheckWorkspaceUnused(ctx, tx, w.ID); err != nil {
			return err
		}
		if err := policy.EraseStandings(ctx, tx, link.Owner{Workspace: w.ID}); err != nil {
			return err
		}
		if err := accounts.EraseWorkspace(ctx, tx, w.ID); err != nil {
			return err
		}
		e := Erasure{Kind: KindWorkspace, Subject: w.ID}
		entry := audit.Change{Who: actor.Who, Action: "workspace.erase"}
		return s.insert(ctx, tx, e, entry, auditedErasure{Options: options}, nil)
	})
	if err != nil {
		return Erasure{}, err
	}
	s.cfg.Accounts.ForgetActors()
	return s.awaitReceipt(ctx, KindWorkspace, w.ID)
}

// An auditedErasure is an erasure in the audit log, and so in a webhook's event.
type auditedErasure struct {
	ID       int64  `json:"erasure_id,string"`
	ShortURL string `json:"short_url,omitempty"`
	Options
}

// insert stores a new erasure with its audit entry, and with the texts that its steps will look for. The erasure gets
// the id of that entry.
func (s *Store) insert(
	ctx context.Context, tx *changelog.Tx, e Erasure, entry audit.Change, values auditedErasure, texts []string,
) error {
	lastEntry, err := audit.End(ctx, tx)
	if err != nil {
		return err
	}
	values.ID = lastEntry + 1
	entry.Subject = fmt.Sprint(e.Kind, "/", e.Subject)
	entry.After = values
	if err := audit.Record(ctx, tx, entry); err != nil {
		return err
	}
	const table = `erasures (id, kind, subject_id, workspace_id, seq, clicks_since, step, failure, created_at,
		finished_at)`
	row := []any{
		values.ID, string(e.Kind), e.Subject, e.workspace, e.seq, sqlscan.Millis(e.since), stepsOf(e.Kind)[0].name, "",
		tx.Now.UnixMilli(), 0,
	}
	if err := db.Insert(ctx, tx.Tx, table, [][]any{row}); err != nil {
		return err
	}
	return s.saveTexts(ctx, tx.Tx, values.ID, texts)
}

// awaitReceipt wakes the runner, and returns a subject's erasure once the live edges have applied it, as a write does.
func (s *Store) awaitReceipt(ctx context.Context, kind Kind, subject int64) (Erasure, error) {
	s.started.Wake()
	e, err := s.find(ctx, `WHERE kind = ? AND subject_id = ?`, string(kind), subject)
	if err != nil || e.seq == 0 {
		return e, err
	}
	point, err := s.cfg.Changes.SyncPointAt(ctx, e.seq)
	if err != nil {
		return Erasure{}, err
	}
	e.Receipt = new(s.cfg.Receipts.Await(ctx, point))
	return e, nil
}
