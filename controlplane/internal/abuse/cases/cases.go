package cases

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/abuse"
	"github.com/edgelink/edgelink/controlplane/internal/audit"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

// A Kind says what opened a case.
type Kind string

const (
	KindTakedown Kind = "takedown"
	KindNewHost  Kind = "new_host"
	KindKeyword  Kind = "keyword"
	KindReport   Kind = "report"
	KindTraffic  Kind = "traffic"
	KindScanner  Kind = "scanner"
	KindFeed     Kind = "feed"
)

// maxDecisions is how many a case keeps. The audit log has all.
const maxDecisions = 100

// A Case is some links, what is held against them, and what has been decided.
type Case struct {
	ID        int64                `json:"id,string"`
	Kind      Kind                 `json:"kind" enum:"takedown,new_host,keyword,report,traffic,scanner,feed"`
	Subject   string               `json:"subject" doc:"A pattern, a short URL, or whose links it is about."`
	Workspace int64                `json:"workspace_id,string,omitempty" doc:"That of all its links, if it is about only one."`
	Open      bool                 `json:"open" doc:"It waits in the queue for a person."`
	Effect    link.ModerationState `json:"effect" doc:"On its links: none, warn, review or block."`
	Links     int                  `json:"links"`
	Reports   int                  `json:"reports,omitempty" doc:"How many reporters there are. Each may have sent several reports."`
	Settled   bool                 `json:"settled" doc:"Each of its links has the effect stored."`
	// Decisions is never empty.
	Decisions []Decision `json:"decisions" nullable:"false" doc:"The first opened the case, and the last holds."`
}

// A Decision is a person's or a detector's.
type Decision struct {
	Action string               `json:"action" enum:"open,approve,warn,block,undo"`
	Effect link.ModerationState `json:"effect"`
	Open   bool                 `json:"open"`
	Reason string               `json:"reason"`
	Who    audit.Who            `json:"actor"`
	Time   time.Time            `json:"time"`
}

func (d Decision) byPerson() bool { return d.Who.User != 0 || d.Who.Key != 0 }

func (c *Case) LastDecision() Decision { return c.Decisions[len(c.Decisions)-1] }

// A Record is a case as it is stored.
type Record struct {
	Case
	// Topic finds the case again, and is zero once its feed is gone.
	Topic int64 `json:"topic"`
	// Source is the feed, the scanner or the link that the case is for.
	Source string `json:"source,omitempty"`
	// Ban selects the links of a takedown, but for that of a single link. Banning is true
	// if edges were given it when the effect was decided.
	Ban     *link.Ban `json:"ban,omitempty"`
	Banning bool      `json:"banning,omitempty"`
	// Round counts the times that the work on its links began, and Step is how far that is.
	Round int   `json:"round"`
	Step  int64 `json:"step"`
	// Seq is the change whose receipt says when edges have the effect. Deferred has those
	// that wait for the case to be settled.
	Seq      int64   `json:"seq"`
	Deferred []int64 `json:"deferred,omitempty"`
	// NotifiedEffect is the effect that the links' workspaces were last told of.
	NotifiedEffect link.ModerationState `json:"told"`
	// Overruled is true if a person has dismissed an earlier case on its topic.
	Overruled bool `json:"overruled,omitempty"`

	// unaudited has the decisions that are not yet in the audit log.
	unaudited []Decision
}

func (c *Record) Decide(d Decision, now time.Time) {
	if d.Effect != c.Effect {
		c.restartPropagation(
			c.Ban != nil && (c.Effect == link.ModerationNone || c.Step == stepCollect && !c.Settled) &&
				d.Effect != link.ModerationNone,
		)
	}
	if len(c.Decisions) == maxDecisions {
		c.Decisions = slices.Delete(c.Decisions, 1, 2)
	}
	d.Time = now.UTC().Truncate(time.Millisecond)
	c.Effect, c.Open, c.Decisions, c.unaudited = d.Effect, d.Open, append(c.Decisions, d), append(c.unaudited, d)
}

// AllowsAutomaticAction reports whether a detector may still act on the case by itself.
func (c *Record) AllowsAutomaticAction() bool {
	return !c.Overruled && !slices.ContainsFunc(c.Decisions, Decision.byPerson)
}

// Escalate is a detector's decision, which leaves the case in the queue.
func (c *Record) Escalate(effect link.ModerationState, by, reason string, now time.Time) {
	c.Decide(
		Decision{Action: effect.String(), Effect: effect, Open: true, Reason: reason, Who: audit.Who{Name: by}},
		now,
	)
}

// restartPropagation has each of the case's links given its hold again.
func (c *Record) restartPropagation(gather bool) {
	c.Settled, c.Banning, c.Round, c.Step = false, false, c.Round+1, stepHottest
	if gather {
		c.Step = stepCollect
	}
}

func Select(ctx context.Context, q sqlscan.Querier, rest string, args ...any) ([]Record, error) {
	return abuse.SelectJSON[Record](ctx, q, `SELECT body FROM cases `+rest, args...)
}

func Read(ctx context.Context, q sqlscan.Querier, id int64) (Record, error) {
	found, err := Select(ctx, q, `WHERE id = ?`, id)
	if len(found) == 0 {
		return Record{}, cmp.Or[error](
			err,
			problem.New(http.StatusNotFound, "case_not_found", "no case has this id"),
		)
	}
	return found[0], nil
}
