package links

import (
	"cmp"
	"net/http"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/audit"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/patch"
	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/problem"
)

// maxBehaviourBytes bounds what every tier holds of a link besides its URL.
const maxBehaviourBytes = 64 << 10

// Fields is what a create or an edit sets, as the user gave it. A field that is
// left out stays as it is, and null empties it.
type Fields struct {
	URL           patch.Field[string]         `json:"url" required:"false" doc:"Where the link leads. A new link needs it."`
	Title         patch.Field[string]         `json:"title" required:"false"`
	Notes         patch.Field[string]         `json:"notes" required:"false"`
	Tags          patch.Field[[]string]       `json:"tags" required:"false" doc:"Replaces all tags."`
	UTM           patch.Field[link.UTM]       `json:"utm" required:"false" doc:"Added to each of the link's destinations."`
	StartsAt      patch.Field[string]         `json:"starts_at" required:"false" doc:"An RFC 3339 time."`
	ExpiresAt     patch.Field[string]         `json:"expires_at" required:"false" doc:"An RFC 3339 time."`
	FallbackURL   patch.Field[string]         `json:"fallback_url" required:"false" doc:"Where it leads once it is expired or used up."`
	Status        patch.Field[int]            `json:"redirect_status" required:"false" doc:"301, 302, 307 or 308."`
	ForwardQuery  patch.Field[bool]           `json:"forward_query" required:"false" doc:"Add the visitor's query to the destination."`
	MaxClicks     patch.Field[int64]          `json:"max_clicks" required:"false" doc:"How many people may get through."`
	Rules         patch.Field[[]link.Rule]    `json:"rules" required:"false" doc:"The first that a visitor meets chooses the destination."`
	Split         patch.Field[[]link.Variant] `json:"split" required:"false" doc:"Takes the place of url for the visitors who meet no rule."`
	OpenInBrowser patch.Field[bool]           `json:"open_in_browser" required:"false" doc:"Ask visitors in an app, such as WeChat, to use their browser."`
	Password      patch.Field[string]         `json:"password" required:"false"`
	MembersOnly   patch.Field[bool]           `json:"members_only" required:"false" doc:"Only for the workspace's members, once they have signed in."`
}

// An Op is one write to one link.
type Op struct {
	// ID is the link to change, or zero to create one.
	ID int64
	// Domain and Code place a new link. They default to the default domain and
	// a generated code.
	Domain, Code string
	// Reuse takes a live link with the same fields, if there is one, for the new one.
	Reuse bool

	Fields
	Disabled patch.Field[bool]
	// Reason goes with disabling.
	Reason string
	// Abuse says whether a disable is the abuse desk's, which the link's owner cannot undo. Without it, a
	// moderator's is. An enable with false does not lift such a stop.
	Abuse  *bool `json:",omitempty"`
	Delete bool
	// Rehold asks the warden for the link's hold again.
	Rehold bool

	// Unguessable makes a generated code random and long, whatever the domain's strategy is.
	Unguessable bool `json:",omitempty"`
	// Hashed says that the password is a hash already.
	Hashed bool
	// Past is for a new link that has been somewhere else before.
	Past Past
	// Expects, if set, is what the link must still be like.
	Expects *Spec
	// SelectedBy, if set, is the filter that chose the link. A link that no longer passes it is left as it is.
	SelectedBy *Filter `json:"-"`

	// undoes, if set, is the entry whose values the link must still have.
	undoes *audit.Entry
	// unlocks leaves a link that stays disabled to its owner again.
	unlocks bool
	// expiredBefore, if set, must be after the link's expiry.
	expiredBefore time.Time
}

// A Past is what an imported link brings along. Times that are zero are now.
type Past struct {
	CreatedAt, UpdatedAt time.Time
	// Generated is true if its owner did not choose its code.
	Generated bool
	// Locked counts only for a disabled link that the abuse desk brings.
	Locked bool
	// Spent counts against its limit. Whoever records the write must store it.
	Spent int64
}

// ErrChanged is the problem of an op whose link is not as it expects.
var ErrChanged error = problem.New(http.StatusConflict, "link_changed", "the link has been changed meanwhile")

// switches reports whether the op does no more than disable or enable a link.
func (op *Op) switches() bool {
	f := op.Fields
	return op.ID != 0 && !op.Delete &&
		!cmp.Or(
			f.URL.Given,
			f.Title.Given,
			f.Notes.Given,
			f.Tags.Given,
			f.UTM.Given,
			f.StartsAt.Given,
			f.ExpiresAt.Given,
			f.FallbackURL.Given,
			f.Status.Given,
			f.ForwardQuery.Given,
			f.MaxClicks.Given,
			f.Rules.Given,
			f.Split.Given,
			f.OpenInBrowser.Given,
			f.Password.Given,
			f.MembersOnly.Given,
		)
}

// locks reports whether a link that the op disables is out of its owner's hands afterwards.
func (op *Op) locks(actor accounts.Actor, before Link) bool {
	if op.Abuse != nil {
		return *op.Abuse || before.Locked
	}
	return actor.Can(accounts.Moderate) && !op.unlocks
}

// stops reports whether the op can only take a link out of service.
func (op *Op) stops() bool { return op.Delete || op.switches() && op.Disabled.Value }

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

// applyTo returns s with the fields that the op sets, or why they do not go together.
func (c *screened) applyTo(s Spec) (Spec, error) {
	if c.URL.Given && c.URL.Value != s.URL && len(s.Split) > 0 && !c.Split.Given && c.undoes == nil {
		return s, problem.Invalid(
			"url",
			"split_invalid",
			"the link's split takes the place of its url; change or remove the split as well",
		)
	}
	c.URL.ApplyTo(&s.URL)
	c.Title.ApplyTo(&s.Title)
	c.Notes.ApplyTo(&s.Notes)
	c.Tags.ApplyTo(&s.Tags)
	c.UTM.ApplyTo(&s.UTM)
	c.startsAt.ApplyTo(&s.StartsAt)
	c.expiresAt.ApplyTo(&s.ExpiresAt)
	c.FallbackURL.ApplyTo(&s.FallbackURL)
	c.Status.ApplyTo(&s.Status)
	c.ForwardQuery.ApplyTo(&s.ForwardQuery)
	c.MaxClicks.ApplyTo(&s.MaxClicks)
	c.Rules.ApplyTo(&s.Rules)
	c.Split.ApplyTo(&s.Split)
	c.OpenInBrowser.ApplyTo(&s.OpenInBrowser)
	c.Password.ApplyTo(&s.Password)
	c.MembersOnly.ApplyTo(&s.MembersOnly)
	// Disabling twice keeps the first reason, unless a new one is given.
	if c.Disabled.Given && (c.Disabled.Value != s.Disabled || c.Reason != "" || c.undoes != nil) {
		s.Disabled, s.DisabledReason = c.Disabled.Value, c.Reason
	}
	if s.Status == http.StatusFound {
		s.Status = 0
	}
	return s, s.check()
}

func (s *Spec) check() error {
	switch {
	case !s.ExpiresAt.IsZero() && !s.StartsAt.Before(s.ExpiresAt):
		return problem.Invalid("starts_at", "starts_at_invalid", "the link would expire before it starts")
	case s.Password != "" && s.MembersOnly:
		return problem.Invalid(
			"password",
			"password_invalid",
			"a link has a password or is for members only, and not both",
		)
	case len(s.Rules)+len(s.Split) > 0 && len(plainjson.Encode(s.Behaviour)) > maxBehaviourBytes:
		return problem.Invalid(
			"rules",
			"too_many_rules",
			"a link's rules and split have at most %d KiB together",
			maxBehaviourBytes>>10,
		)
	case s.UTM == link.UTM{}:
		return nil
	}
	for _, url := range s.Destinations() {
		if n := len(s.UTM.AddTo(url)); n > link.MaxURLBytes {
			return problem.Invalid(
				"utm",
				"url_too_long",
				"a destination has %d bytes with the UTM fields; the limit is %d",
				n,
				link.MaxURLBytes,
			)
		}
	}
	return nil
}
