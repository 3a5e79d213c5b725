package links

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/receipts"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/problem"
)

// Duplicate creates a link with the settings of another, in that link's workspace and on its domain. What the op sets
// takes the place of the original's values. The copy has no aliases, no external_id and no clicks, and is not disabled.
func (s *Store) Duplicate(
	ctx context.Context,
	actor accounts.Actor,
	idempotencyKey string,
	id int64,
	op Op,
) (Result, receipts.Receipt, error) {
	original, err := s.Get(ctx, actor, id)
	if err != nil {
		return Result{}, receipts.Receipt{}, err
	}
	// A copy would not be in the original's cases.
	if original.Stopped() || original.Hold != link.ModerationNone {
		return Result{}, receipts.Receipt{}, problem.New(http.StatusForbidden, "link_stopped",
			"a link that the abuse desk has stopped, warns of or reviews cannot be duplicated")
	}
	if err := op.checkSplit(original.Spec); err != nil {
		return Result{}, receipts.Receipt{}, err
	}
	original.ExternalID = ""
	var copied Fields
	if err := json.Unmarshal(plainjson.Encode(original.Spec), &copied); err != nil {
		return Result{}, receipts.Receipt{}, fmt.Errorf("copy the fields of a link: %w", err)
	}
	op.Hashed = !op.Password.Given
	op.fillFrom(&copied)
	op.Domain = cmp.Or(op.Domain, original.Domain.Name())
	return s.WriteOne(ctx, actor.In(original.Workspace), idempotencyKey, op)
}
