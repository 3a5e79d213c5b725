// Package reports receives the abuse reports that visitors send through the edges, and opens a case for each link.
package reports

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/edgelink/edgelink/controlplane/internal/abuse"
	"github.com/edgelink/edgelink/controlplane/internal/abuse/cases"
	"github.com/edgelink/edgelink/controlplane/internal/abuse/policy"
	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/audit"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/loop"
	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/retrylog"
	"github.com/edgelink/edgelink/internal/sqlscan"
	"github.com/edgelink/edgelink/internal/visitor"
	"github.com/edgelink/edgelink/internal/wire"
)

const (
	// maxReporters is how many reporters' reports a case stores.
	maxReporters = 1000
	// maxReportsPerReporter is how many different reports a case stores from one reporter.
	maxReportsPerReporter = 10
	// maxQueuedReports bounds the reports that wait to be stored. A further report is dropped, and the edge asks its
	// sender to try again.
	maxQueuedReports = 256
)

// detectorName is the actor under which reports appear in cases and in the audit log.
const detectorName = "reports"

// A Complaint is a visitor's report of a link.
type Complaint struct {
	Category string    `json:"category"`
	Details  string    `json:"details"`
	Contact  string    `json:"contact"`
	Network  string    `json:"network" example:"192.0.2.0/24"`
	Time     time.Time `json:"time"`
}

// An Inbox stores visitors' abuse reports in cases.
type Inbox struct {
	db       *db.DB
	links    *links.Store
	cases    *cases.Store
	enforcer *policy.Enforcer
}

// NewInbox returns an inbox.
func NewInbox(d *db.DB, linkStore *links.Store, caseStore *cases.Store, enforcer *policy.Enforcer) *Inbox {
	return &Inbox{db: d, links: linkStore, cases: caseStore, enforcer: enforcer}
}

// Subscribe listens for reports from the edges for as long as nc is open, and returns the worker that stores them.
// The control planes share the reports through a NATS queue group.
func (in *Inbox) Subscribe(nc *nats.Conn, log *slog.Logger) (func(context.Context), error) {
	queue := make(chan *nats.Msg, maxQueuedReports)
	if _, err := nc.ChanQueueSubscribe(wire.AbuseReportsSubject, "control", queue); err != nil {
		return nil, fmt.Errorf("listen for reports: %w", err)
	}
	return func(ctx context.Context) {
		failures := retrylog.New(log, "store a visitor's report")
		for {
			select {
			case <-ctx.Done():
				return
			case msg := <-queue:
				err := in.handle(ctx, msg.Data)
				failures.Record(ctx, err)
				var reply []byte
				if err == nil {
					reply = []byte("stored")
				}
				_ = msg.Respond(reply) // If the reply is lost, the edge asks its visitor to try again.
			}
		}
	}, nil
}

func (in *Inbox) handle(ctx context.Context, data []byte) error {
	var report wire.AbuseReport
	if err := json.Unmarshal(data, &report); err != nil {
		return err
	}
	return loop.Recover(func() error { return in.store(ctx, report) })
}

// store adds a report to its link's case, and escalates the case once enough networks have reported the link. A case
// that a moderator has dismissed is not reopened. A new case follows it, which is never escalated automatically.
func (in *Inbox) store(ctx context.Context, report wire.AbuseReport) error {
	found, err := in.links.GetWithDeleted(ctx, accounts.SystemActor(detectorName), []int64{report.Link})
	if err != nil {
		return err
	}
	if len(found) == 0 {
		return links.NotFound()
	}
	l := found[0]
	finding := cases.Finding{
		Kind:      cases.KindReport,
		Subject:   l.ShortURL(),
		Source:    abuse.Subject("link", l.ID),
		Workspace: l.Workspace,
		Detector:  detectorName,
		Reason:    problem.Textf("a visitor has reported it for %s", report.Category),
	}
	defer in.cases.Wake()
	return in.cases.Commit(ctx, func(ctx context.Context, tx cases.Tx) error {
		rules, err := in.enforcer.RulesIn(ctx, tx.Log.Tx)
		if err != nil {
			return err
		}
		c, err := tx.Latest(ctx, finding.Topic())
		if err != nil {
			return err
		}
		if c.Open && c.Reports >= maxReporters {
			return nil
		}
		if !c.Open && c.Effect != link.ModerationBlock {
			hadCase := c.ID != 0
			c = finding.OpenCase(tx.Log.Now)
			c.Overruled = hadCase
			if err := tx.Save(ctx, &c, []int64{l.ID}); err != nil {
				return err
			}
		}
		networks, err := in.addReport(ctx, tx.Log, &c, report)
		if err != nil {
			return err
		}
		isOverThreshold := rules.ReportThreshold > 0 && networks >= rules.ReportThreshold
		mayEscalate := c.Effect < rules.ReportAction && c.AllowsAutomaticAction()
		if isOverThreshold && mayEscalate && !rules.IsExempt(l.Record()) {
			reason := problem.Textf("it has been reported from %d networks", networks)
			c.Escalate(rules.ReportAction, detectorName, reason, tx.Log.Now)
		}
		return tx.Save(ctx, &c, nil)
	})
}

// addReport stores a report unless it is a duplicate, and updates the case's number of reporters. It returns how many
// networks the case's reports come from, or zero if the report is over a limit.
func (in *Inbox) addReport(
	ctx context.Context,
	tx *changelog.Tx,
	c *cases.Record,
	r wire.AbuseReport,
) (networks int, _ error) {
	if c.Reports >= maxReporters {
		return 0, nil
	}
	const countEarlier = `SELECT COUNT(*) FROM reports WHERE case_id = ? AND sender = ?`
	var earlier int
	if err := tx.QueryRowContext(ctx, countEarlier, c.ID, r.Reporter).Scan(&earlier); err != nil {
		return 0, fmt.Errorf("count a reporter's reports: %w", err)
	}
	if earlier >= maxReportsPerReporter {
		return 0, nil
	}

	const table = "reports (case_id, reporter, sender, network, made_at, category, details, contact)"
	content := db.Digest(plainjson.Encode([]string{r.Category, r.Details, r.Contact}))
	key := fmt.Sprintf("%s %x", r.Reporter, content)
	row := []any{c.ID, key, r.Reporter, int64(r.Network), tx.Now.UnixMilli(), r.Category, r.Details, r.Contact}
	if err := in.db.Upsert(ctx, tx.Tx, table, [][]any{row}, "made_at = new.made_at"); err != nil {
		return 0, err
	}

	const countAll = `SELECT COUNT(DISTINCT sender), COUNT(DISTINCT network) FROM reports WHERE case_id = ?`
	reportersBefore := c.Reports
	if err := tx.QueryRowContext(ctx, countAll, c.ID).Scan(&c.Reports, &networks); err != nil {
		return 0, fmt.Errorf("count reports: %w", err)
	}
	if c.Reports == reportersBefore {
		return networks, nil
	}
	return networks, audit.Record(ctx, tx, audit.Change{
		Who:     audit.Who{Name: detectorName},
		Action:  "report.create",
		Subject: abuse.Subject("case", c.ID),
		After:   map[string]any{"short_url": c.Subject, "category": r.Category, "reports": c.Reports},
	})
}

// Reports returns the reports of a case, the newest first.
func (in *Inbox) Reports(ctx context.Context, actor accounts.Actor, caseID int64) ([]Complaint, error) {
	if _, err := in.cases.ReadRecord(ctx, actor, caseID); err != nil {
		return nil, err
	}
	var found []Complaint
	var network visitor.Network
	columns := func(r *Complaint) []any {
		return []any{&r.Category, &r.Details, &r.Contact, &network, sqlscan.Time(&r.Time)}
	}
	collect := func(r Complaint) error {
		r.Network = network.String()
		found = append(found, r)
		return nil
	}
	const query = `SELECT category, details, contact, network, made_at FROM reports
		WHERE case_id = ? ORDER BY made_at DESC`
	if err := sqlscan.Each(ctx, in.db, columns, collect, query, caseID); err != nil {
		return nil, fmt.Errorf("read reports: %w", err)
	}
	return found, nil
}
