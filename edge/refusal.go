package edge

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/edgelink/edgelink/internal/gatewayapi"
	"github.com/edgelink/edgelink/internal/problem"
)

var (
	// ErrRevoked means that an admin has revoked a joined edge. The edge has then stopped, and deleted its links.
	ErrRevoked = errors.New("this edge has been revoked and has deleted its links; " +
		"to join again, delete the file " + credentialFile + " from its data folder")
	// ErrJoinRefused is wrapped by the error of a new edge whose token is not accepted.
	ErrJoinRefused = errors.New("the control plane does not let this edge join")
)

func isRefusal(err error) bool { return errors.Is(err, ErrRevoked) || errors.Is(err, ErrJoinRefused) }

// watchRefusals stops the edge when it has been revoked, or when it has no links and cannot join. An edge that has
// links keeps them and answers 503, because a later restore may make the control planes know it again.
func (a *agent) watchRefusals(ctx context.Context, stop context.CancelCauseFunc) {
	for {
		select {
		case <-ctx.Done():
			return
		case refusal := <-a.backends.gateway.Refusals():
			if problem.Code(refusal) == gatewayapi.EdgeRevoked {
				stop(ErrRevoked)
			} else if a.resolver.Mark().Epoch == "" {
				stop(fmt.Errorf("%w: %w", ErrJoinRefused, refusal))
			}
		}
	}
}

// wipe deletes the links of an edge that has stopped. The spool stays, so that its clicks are counted if the edge joins
// again. The credential stays too, or a supervisor's restart would let a revoked edge join anew with its token.
func (a *agent) wipe(ctx context.Context) error {
	storeErr := a.writer.Close(ctx, false)
	cacheErr := os.RemoveAll(filepath.Join(a.dir.path(nginxFolder), "cache"))
	return errors.Join(storeErr, cacheErr, a.spool.Finish())
}
