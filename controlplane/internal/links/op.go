package links

import (
	"net/http"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/audit"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/patch"
	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/problem"
)

// maxBehaviourBytes bounds what every cache tier holds of a link besides its URL.
const maxBehaviourBytes = 64 << 10

// An Op is one write to one link. The names of its exported fields are part of stored fingerprints.
type Op struct {
	// ID is the link to change, or zero to create one.
	ID int64
	// Domain and Code are the link's address. For a new link, they default to the default domain and a generated code.
	// In an edit they default to the link's own, and the old address becomes an alias.
	Domain, Code string
	// Reuse returns a live link with the same fields, if there is one, in place of a new link.
	Reuse bool

	Fields
	Disabled patch.Field[bool]
	// Reason says why the link is disabled.
	Reason string
	// Abuse says whether a disable is the abuse desk's, which the link's owner cannot undo. If Abuse is nil, a
	// moderator's disable is the desk's. An enable with Abuse set to false does not lift the desk's disable.
	Abuse  *bool `json:",omitempty"`
	Delete bool
	// Restore brings a deleted link back, with its aliases. For a link that is not deleted, the op is an ordinary edit.
	Restore bool
	// AddAliases may also be set for a new link. An address that the link has already is skipped.
	AddAliases, RemoveAliases []Address
	// RecomputeHold reads the link's hold again from its abuse cases.
	RecomputeHold bool

	// Unguessable makes a generated code random and long, whatever the domain's strategy is.
	Unguessable bool `json:",omitempty"`
	// Hashed says that the password is a hash already.
	Hashed bool
	// Past is set for a new link that is imported.
	Past ImportedState
	// Expects, if set, is a precondition: the link must still have exactly this spec.
	Expects *Spec
	// IfMatch, if set, is a precondition in the form of an If-Match header. See [Link.ETag].
	IfMatch string
	// IfAbsent makes an upsert fail rather than edit a link that exists.
	IfAbsent bool
	// SelectedBy, if set, is the filter that chose the link. A link that no longer matches it is left as it is.
	SelectedBy *Filter `json:"-"`

	// undoes, if set, is the audit entry that the op reverts. The link must still have the entry's new values.
	undoes *audit.Entry
	// keepsExternalID is a precondition of an edit: the link must have the op's external_id already.
	keepsExternalID bool
	// unlock is true if a link that stays disabled goes back under its owner's control.
	unlock bool
	// expiredBefore, if set, limits the op to a link that had expired by that time.
	expiredBefore time.Time
}

// An ImportedState is the history that an imported link brings along. A zero time stands for the time of the commit.
type ImportedState struct {
	CreatedAt, UpdatedAt time.Time
	// Generated is true if the link's owner did not choose its code.
	Generated bool
	// Locked applies only to a disabled link that a moderator imports.
	Locked bool
	// Spent is the number of clicks that count against the link's limit. The write's [Recorder] must store it.
	Spent int64
}

// ErrChanged is returned for an op whose link differs from [Op.Expects].
var ErrChanged error = problem.New(http.StatusConflict, "link_changed", "the link has been changed meanwhile")

// onlyTogglesDisabled reports whether the op does no more than disable or enable a link, which a moderator may do in
// any workspace.
func (op *Op) onlyTogglesDisabled() bool {
	return op.ID != 0 && !op.Delete && !op.Restore && !op.changesAddresses() && !op.anyGiven()
}

// changesAddresses reports whether an edit names an address or an alias.
func (op *Op) changesAddresses() bool {
	return !op.Delete && (op.Domain != "" || op.Code != "" || len(op.AddAliases)+len(op.RemoveAliases) > 0)
}

// locks reports whether only the abuse desk can change the link after the op has disabled it.
func (op *Op) locks(actor accounts.Actor, before Link) bool {
	if op.Abuse != nil {
		return *op.Abuse || before.Locked
	}
	return actor.Can(accounts.Moderate) && !op.unlock
}

// onlyStops reports whether the op can only take a link out of service. Such an op is never rate-limited.
func (op *Op) onlyStops() bool { return op.Delete || op.onlyTogglesDisabled() && op.Disabled.Value }

// action names what the op did to a link, for the audit log.
func (op *Op) action() string {
	switch {
	case op.Delete:
		return "link.delete"
	case op.undoes != nil:
		return "link.undo"
	case !op.Disabled.Given:
		return "link.edit"
	case op.Disabled.Value:
		return "link.disable"
	}
	return "link.enable"
}

// applyTo returns s with the fields that the op sets, or an error if the resulting fields conflict.
func (c *validatedOp) applyTo(s Spec) (Spec, error) {
	if err := c.checkSplit(s); err != nil {
		return s, err
	}
	c.copyTo(&s)
	c.startsAt.ApplyTo(&s.StartsAt)
	c.expiresAt.ApplyTo(&s.ExpiresAt)
	// Disabling twice keeps the first reason, unless a new one is given.
	if c.Disabled.Given && (c.Disabled.Value != s.Disabled || c.Reason != "" || c.undoes != nil) {
		s.Disabled = c.Disabled.Value
		s.DisabledReason = c.Reason
	}
	if s.Status == http.StatusFound {
		s.Status = 0
	}
	return s, s.check()
}

// checkSplit refuses a new url for a link whose split would keep all visitors from reaching it.
func (op *Op) checkSplit(s Spec) error {
	if op.URL.Given && op.URL.Value != s.URL && len(s.Split) > 0 && !op.Split.Given && op.undoes == nil {
		return problem.Invalid("url", "split_invalid",
			"the link's split takes the place of its url; change or remove the split as well")
	}
	return nil
}

func (s *Spec) check() error {
	switch {
	case !s.ExpiresAt.IsZero() && !s.StartsAt.Before(s.ExpiresAt):
		return problem.Invalid("starts_at", "starts_at_invalid", "the link would expire before it starts")
	case s.Password != "" && s.MembersOnly:
		return problem.Invalid("password", "password_invalid",
			"a link has a password or is for members only, and not both")
	case len(s.Rules)+len(s.Split) > 0 && len(plainjson.Encode(s.Behaviour)) > maxBehaviourBytes:
		return problem.Invalid("rules", "too_many_rules",
			"a link's rules and split have at most %d KiB together", maxBehaviourBytes>>10)
	case s.UTM == link.UTM{}:
		return nil
	}
	for _, url := range s.RedirectTargets(s.URL) {
		if n := len(s.UTM.AddTo(url)); n > link.MaxURLBytes {
			return problem.Invalid("utm", "url_too_long",
				"a destination has %d bytes with the UTM fields; the limit is %d", n, link.MaxURLBytes)
		}
	}
	return nil
}
