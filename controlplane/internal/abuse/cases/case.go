package cases

import (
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

// The kinds of case.
const (
	KindTakedown Kind = "takedown"
	KindNewHost  Kind = "new_host"
	KindKeyword  Kind = "keyword"
	KindReport   Kind = "report"
	KindTraffic  Kind = "traffic"
	KindScanner  Kind = "scanner"
	KindFeed     Kind = "feed"
)

// maxDecisions is how many decisions a case keeps. The audit log keeps all of them.
const maxDecisions = 100

// A Case is a set of links, the grounds for suspecting them, and the decisions about them.
type Case struct {
	ID        int64                `json:"id,string"`
	Kind      Kind                 `json:"kind" enum:"takedown,new_host,keyword,report,traffic,scanner,feed"`
	Subject   string               `json:"subject" doc:"What the case is about: a pattern, a short URL, or the owner of the links."`
	Workspace int64                `json:"workspace_id,string,omitempty" doc:"The workspace of the case's links, if the case is about only one workspace."`
	Open      bool                 `json:"open" doc:"Whether the case waits in the queue for a moderator."`
	Effect    link.ModerationState `json:"effect" doc:"The case's effect on its links: none, warn, review or block."`
	Links     int                  `json:"links"`
	Reports   int                  `json:"reports,omitempty" doc:"The number of reporters. Each reporter may have sent several reports."`
	Settled   bool                 `json:"settled" doc:"Whether the effect has been stored in each of the case's links."`
	// Decisions is never empty.
	Decisions []Decision `json:"decisions" nullable:"false" doc:"The first decision opened the case, and the last one is in force."`
}

// LastDecision returns the decision that is in force.
func (c *Case) LastDecision() Decision { return c.Decisions[len(c.Decisions)-1] }

// A Decision sets a case's effect, and opens or closes the case. A person or a detector makes it.
type Decision struct {
	Action string               `json:"action" enum:"open,approve,warn,block,undo"`
	Effect link.ModerationState `json:"effect"`
	Open   bool                 `json:"open"`
	Reason string               `json:"reason"`
	Who    audit.Who            `json:"actor"`
	Time   time.Time            `json:"time"`
}

func (d Decision) isByPerson() bool { return d.Who.User != 0 || d.Who.Key != 0 }

// A Record is a case as it is stored. Its methods change it only in memory, and [Tx.Save] stores it.
type Record struct {
	Case
	// Topic is the [Finding.Topic] by which later findings find the case. It is zero once the case's feed is removed.
	Topic int64 `json:"topic"`
	// Source names the feed, the scanner or the link that the case is for.
	Source string `json:"source,omitempty"`
	// Ban selects the links of a takedown. It is nil for other cases, and for the takedown of a single link.
	Ban *link.Ban `json:"ban,omitempty"`
	// BanPublished is true if the edges were sent the ban when the effect was decided.
	BanPublished bool `json:"banning,omitempty"`
	// Round counts the times that propagation has started.
	Round int `json:"round"`
	// Step is the progress of the round: stepCollect, stepHottest, or the id of the last link that is done.
	Step int64 `json:"step"`
	// Seq is the change whose receipt says when the edges have the effect.
	Seq int64 `json:"seq"`
	// Deferred has the changes whose receipts stay pending until the case is settled.
	Deferred []int64 `json:"deferred,omitempty"`
	// NotifiedEffect is the effect that was last written to the audit logs of the links' workspaces.
	NotifiedEffect link.ModerationState `json:"told"`
	// Overruled is true if a person has dismissed an earlier case on the same topic.
	Overruled bool `json:"overruled,omitempty"`

	// unaudited has the decisions that are not yet in the audit log.
	unaudited []Decision
}

// Decide puts a decision in force. If the effect changes, propagation starts again.
func (c *Record) Decide(d Decision, now time.Time) {
	if d.Effect != c.Effect {
		// A ban's links must be collected if links could be made while the case had no effect, or if an earlier
		// collection is unfinished.
		mayLackLinks := c.Effect == link.ModerationNone || c.isCollecting()
		mustCollect := c.Ban != nil && mayLackLinks && d.Effect != link.ModerationNone
		c.restartPropagation()
		if mustCollect {
			c.Step = stepCollect
		}
	}
	if len(c.Decisions) == maxDecisions {
		c.Decisions = slices.Delete(c.Decisions, 1, 2) // The decision that opened the case stays.
	}
	d.Time = now.UTC().Truncate(time.Millisecond)
	c.Effect = d.Effect
	c.Open = d.Open
	c.Decisions = append(c.Decisions, d)
	c.unaudited = append(c.unaudited, d)
}

// AllowsAutomaticAction reports whether a detector may still escalate the case, which a person's decision prevents.
func (c *Record) AllowsAutomaticAction() bool {
	return !c.Overruled && !slices.ContainsFunc(c.Decisions, Decision.isByPerson)
}

// Escalate records a detector's decision, which leaves the case in the moderators' queue.
func (c *Record) Escalate(effect link.ModerationState, detector, reason string, now time.Time) {
	d := Decision{Action: effect.String(), Effect: effect, Open: true, Reason: reason, Who: audit.Who{Name: detector}}
	c.Decide(d, now)
}

// restartPropagation begins a new round, in which each of the case's links gets its moderation state again.
func (c *Record) restartPropagation() {
	c.Settled = false
	c.BanPublished = false
	c.Round++
	c.Step = stepHottest
}

func (c *Record) isCollecting() bool { return c.Step == stepCollect && !c.Settled }

// Select returns the cases that match an SQL clause, which begins with WHERE.
func Select(ctx context.Context, q sqlscan.Querier, clause string, args ...any) ([]Record, error) {
	return abuse.SelectJSON[Record](ctx, q, `SELECT body FROM cases `+clause, args...)
}

// Read returns the case with an id. It checks no permission.
func Read(ctx context.Context, q sqlscan.Querier, id int64) (Record, error) {
	found, err := Select(ctx, q, `WHERE id = ?`, id)
	if err != nil {
		return Record{}, err
	}
	if len(found) == 0 {
		return Record{}, problem.New(http.StatusNotFound, "case_not_found", "no case has this id")
	}
	return found[0], nil
}
