// Package reports receives the abuse reports that visitors send through the edges, and opens a case for each link.
package reports

import (
	"cmp"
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

// An Inbox stores visitors' abuse reports in cases.
type Inbox struct {
	db       *db.DB
	links    *links.Store
	cases    *cases.Store
	enforcer *policy.Enforcer
}

// NewInbox returns an inbox.
func NewInbox(
	d *db.DB,
	linkStore *links.Store,
	caseStore *cases.Store,
	enforcer *policy.Enforcer,
) *Inbox {
	return &Inbox{
		db:       d,
		links:    linkStore,
		cases:    caseStore,
		enforcer: enforcer,
	}
}

const (
	// A case stores the reports of maxReports reporters, and maxReportsFromOne of each.
	maxReporters, maxReportsPerReporter = 1000, 10
	// Past maxComplaints waiting, the next is dropped, and its sender is asked to try again.
	maxQueuedReports = 256
)

// A Complaint is a visitor's report of a link.
type Complaint struct {
	Category string    `json:"category"`
	Details  string    `json:"details"`
	Contact  string    `json:"contact"`
	Network  string    `json:"network" example:"192.0.2.0/24"`
	Time     time.Time `json:"time"`
}

// Subscribe listens to the edges for as long as nc is open, and returns the work of
// storing what they send. Control planes share it.
func (d *Inbox) Subscribe(nc *nats.Conn, log *slog.Logger) (func(context.Context), error) {
	waiting := make(chan *nats.Msg, maxQueuedReports)
	if _, err := nc.ChanQueueSubscribe(wire.AbuseReportsSubject, "control", waiting); err != nil {
		return nil, fmt.Errorf("listen for reports: %w", err)
	}
	return func(ctx context.Context) {
		for report := retrylog.New(log, "store a visitor's report"); ; {
			select {
			case <-ctx.Done():
				return
			case msg := <-waiting:
				var complaint wire.AbuseReport
				var reply []byte
				err := json.Unmarshal(msg.Data, &complaint)
				if err == nil {
					err = loop.Recover(func() error { return d.store(ctx, complaint) })
				}
				report.Record(ctx, err)
				if err == nil {
					reply = []byte("stored")
				}
				_ = msg.Respond(reply) // or else the edge asks its visitor to try again
			}
		}
	}, nil
}

// store adds to the link's case. A case that a person has dismissed is not reopened,
// and the one that follows it does nothing by itself.
func (d *Inbox) store(ctx context.Context, complaint wire.AbuseReport) error {
	found, err := d.links.WithDeleted(ctx, accounts.SystemActor("reports"), []int64{complaint.Link})
	if len(found) == 0 {
		return cmp.Or(err, links.NotFound())
	}
	l := found[0]
	f := cases.Finding{
		Kind: cases.KindReport, Subject: l.ShortURL(), Source: abuse.Subject("link", l.ID), Workspace: l.Workspace,
		Detector: "reports", Reason: problem.Textf("a visitor has reported it for %s", complaint.Category),
	}
	defer d.cases.Wake()
	return d.cases.Commit(ctx, func(ctx context.Context, docket cases.Tx) error {
		r, err := d.enforcer.RulesIn(ctx, docket.Tx.Tx)
		c, caseErr := docket.Latest(ctx, f.Topic())
		if err = cmp.Or(err, caseErr); err != nil || c.Reports >= maxReporters && c.Open {
			return err
		}
		if !c.Open && c.Effect != link.ModerationBlock {
			overruled := c.ID != 0
			c = f.OpenCase(docket.Tx.Now)
			c.Overruled = overruled
			if err := docket.Save(ctx, &c, []int64{l.ID}); err != nil {
				return err
			}
		}
		networks, err := addReport(ctx, docket, &c, complaint)
		if err != nil {
			return err
		}
		if r.ReportThreshold > 0 && networks >= r.ReportThreshold && c.Effect < r.ReportAction &&
			c.AllowsAutomaticAction() &&
			!r.IsExempt(l.Record()) {
			c.Escalate(
				r.ReportAction,
				"reports",
				problem.Textf("it has been reported from %d networks", networks),
				docket.Tx.Now,
			)
		}
		return docket.Save(ctx, &c, nil)
	})
}

// addReport keeps each different report, counts the reporters, and returns from how many networks they are.
func addReport(ctx context.Context, d cases.Tx, c *cases.Record, r wire.AbuseReport) (networks int, _ error) {
	if c.Reports >= maxReporters {
		return 0, nil
	}
	var earlier int
	err := d.Tx.QueryRowContext(ctx, `SELECT COUNT(*) FROM reports WHERE case_id = ? AND sender = ?`, c.ID, r.Reporter).
		Scan(&earlier)
	if err != nil {
		return 0, fmt.Errorf("count a reporter's reports: %w", err)
	}
	if earlier >= maxReportsPerReporter {
		return 0, nil
	}
	key := fmt.Sprintf("%s %x", r.Reporter, db.Digest(plainjson.Encode([]string{r.Category, r.Details, r.Contact})))
	row := []any{c.ID, key, r.Reporter, int64(r.Network), d.Tx.Now.UnixMilli(), r.Category, r.Details, r.Contact}
	err = d.DB.Upsert(ctx, d.Tx.Tx, "reports (case_id, reporter, sender, network, made_at, category, details, contact)",
		[][]any{row}, "made_at = new.made_at")
	if err != nil {
		return 0, err
	}
	before := c.Reports
	err = d.Tx.QueryRowContext(ctx, `SELECT COUNT(DISTINCT sender), COUNT(DISTINCT network) FROM reports WHERE case_id = ?`,
		c.ID).
		Scan(&c.Reports, &networks)
	if err != nil {
		return 0, fmt.Errorf("count reports: %w", err)
	}
	if c.Reports == before {
		return networks, nil
	}
	return networks, audit.Record(ctx, d.Tx, audit.Change{
		Who: audit.Who{Name: "reports"}, Action: "report.create", Subject: abuse.Subject("case", c.ID),
		After: map[string]any{"short_url": c.Subject, "category": r.Category, "reports": c.Reports},
	})
}

// Reports returns those of a case, the newest first.
func (d *Inbox) Reports(ctx context.Context, actor accounts.Actor, id int64) (reports []Complaint, _ error) {
	if _, err := d.cases.ReadRecord(ctx, actor, id); err != nil {
		return nil, err
	}
	var network visitor.Network
	err := sqlscan.Each(ctx, d.db, func(r *Complaint) []any {
		return []any{&r.Category, &r.Details, &r.Contact, &network, sqlscan.Time(&r.Time)}
	},
		func(r Complaint) error {
			r.Network = network.String()
			reports = append(reports, r)
			return nil
		}, `SELECT category, details, contact, network, made_at FROM reports WHERE case_id = ? ORDER BY made_at DESC`, id)
	if err != nil {
		return nil, fmt.Errorf("read reports: %w", err)
	}
	return reports, nil
}
