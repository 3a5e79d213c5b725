package console

import (
	"github.com/edgelink/edgelink/controlplane/internal/changes"
	"github.com/edgelink/edgelink/controlplane/internal/transfer"
)

func jobPage(kind transfer.Kind) step {
	return func(v *visit) error {
		job, err := v.Transfer.Get(v.ctx, v.actor, kind, v.id())
		if err != nil {
			return err
		}
		return v.render("job", job)
	}
}

func cancelJob(kind transfer.Kind) step {
	return func(v *visit) error {
		_, err := v.Transfer.Cancel(v.ctx, v.actor, kind, v.id())
		return v.done("stopped", err)
	}
}

func (v *visit) deleteImport() error {
	if _, err := v.Transfer.Forget(v.ctx, v.actor, v.id()); err != nil {
		return err
	}
	v.announce("removed", changes.Receipt{})
	return v.goTo("/imports")
}
