package erasure

import (
	"context"

	"github.com/edgelink/edgelink/controlplane/internal/abuse/cases"
	"github.com/edgelink/edgelink/controlplane/internal/abuse/policy"
	"github.com/edgelink/edgelink/controlplane/internal/audit"
	"github.com/edgelink/edgelink/controlplane/internal/bulk"
	"github.com/edgelink/edgelink/controlplane/internal/erasure/redact"
)

// erasePerson removes a deleted user's address and name from the records of what the user did.
func (s *Store) erasePerson(ctx context.Context, e Erasure) error {
	texts, err := s.readTexts(ctx, e)
	if err != nil || len(texts) == 0 {
		return err
	}
	p := redact.Person{ID: e.Subject, Email: texts[0]}
	// An erasure has the id of its audit entry.
	if err := audit.ErasePerson(ctx, s.editor, p, e.ID); err != nil {
		return err
	}
	erasers := []func(context.Context, *redact.Editor, redact.Person) error{
		bulk.ErasePerson,
		cases.ErasePerson,
		policy.ErasePerson,
		s.cfg.Webhooks.ErasePerson,
	}
	for _, erase := range erasers {
		if err := erase(ctx, s.editor, p); err != nil {
			return err
		}
	}
	return s.eraseFromQuarantine(ctx, p.Without)
}
