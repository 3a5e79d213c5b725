package clicks

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/jobs/quarantine"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/wire"
)

// maxInsertBytes is the size past which an insert is sent.
const maxInsertBytes = 16 << 20

// clickHouseConsumer is the name of the consumer that feeds ClickHouse.
const clickHouseConsumer = "clickhouse"

// ClickHouse copies every click to the table "clicks" of a ClickHouse server.
type ClickHouse struct {
	// address has no credentials, because it appears in errors.
	address    url.URL
	user       *url.Userinfo
	client     *http.Client
	owners     *OwnerCache
	db         *db.DB
	tableReady bool
}

// NewClickHouse returns a sink for the URL of a server's HTTP interface. The URL's path names the database.
func NewClickHouse(address string, owners *OwnerCache, d *db.DB) (*ClickHouse, error) {
	u, err := url.Parse(address)
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Host == "" || u.RawQuery != "" {
		return nil, errors.New("the ClickHouse URL is malformed; write it like http://user:password@host:8123/database")
	}
	h := &ClickHouse{
		address: url.URL{Scheme: u.Scheme, Host: u.Host},
		user:    u.User,
		client:  &http.Client{Timeout: 25 * time.Second},
		owners:  owners,
		db:      d,
	}
	if database := strings.Trim(u.Path, "/"); database != "" {
		h.address.RawQuery = url.Values{"database": {database}}.Encode()
	}
	return h, nil
}

// Consumer returns the consumer that feeds ClickHouse from the stream. It pauses between inserts, because ClickHouse
// works best with few large ones.
func (h *ClickHouse) Consumer() Consumer {
	return Consumer{
		Name:       clickHouseConsumer,
		Task:       "copy clicks to ClickHouse",
		MinPause:   time.Second,
		DB:         h.db,
		Handle:     h.insert,
		Idempotent: true,
	}
}

// A clickHouseRow is a click with its workspace, and with its time and link id as numbers.
type clickHouseRow struct {
	Click
	Time        int64 `json:"time"`
	Millisecond int64 `json:"millisecond"`
	Workspace   int64 `json:"workspace_id"`
	LinkID      int64 `json:"link_id"`
}

func (h *ClickHouse) insert(ctx context.Context, deliveries []Delivery) error {
	// Preparing the table again after a failure is also a cheap way to wait for a server that is down.
	if !h.tableReady {
		if err := h.prepareTable(ctx); err != nil {
			return err
		}
		h.tableReady = true
	}
	domains, err := origin.ReadDomains(ctx, h.db)
	if err != nil {
		return err
	}
	deliveries, err = h.owners.Redact(ctx, h.db, deliveries...)
	if err != nil {
		return err
	}
	var rows bytes.Buffer
	for n, d := range deliveries {
		workspaces, err := h.owners.Workspaces(ctx, h.db, d.Links)
		if err != nil {
			return err
		}
		if err := writeRows(&rows, d.ClickBatch, workspaces, domains); err != nil {
			return err
		}
		if rows.Len() > maxInsertBytes || (rows.Len() > 0 && n == len(deliveries)-1) {
			insert := io.MultiReader(strings.NewReader("INSERT INTO clicks FORMAT JSONEachRow\n"), &rows)
			if _, err := h.query(ctx, insert); err != nil {
				h.tableReady = false
				return err
			}
		}
	}
	return nil
}

// writeRows writes a line of JSON for each click of a batch, except for the clicks of links without a workspace.
func writeRows(rows *bytes.Buffer, batch *wire.ClickBatch, workspaces []int64, domains link.Domains) error {
	for i := range batch.Clicks {
		c := &batch.Clicks[i]
		if workspaces[c.Link] == 0 {
			continue
		}
		row := clickHouseRow{
			Click:       newClick(batch, c, domains),
			Time:        c.Time / 1000,
			Millisecond: c.Time % 1000,
			Workspace:   workspaces[c.Link],
			LinkID:      batch.Links[c.Link].ID,
		}
		object, err := json.Marshal(row)
		if err != nil {
			return err
		}
		rows.Write(row.withExtra(object))
		rows.WriteByte('\n')
	}
	return nil
}

// rowErrorPattern matches the errors that the rows of an insert have caused. It goes by their text, because their
// status and code differ between ClickHouse's versions.
var rowErrorPattern = regexp.MustCompile(`\(at row \d+\)|the value of key|Too many partitions for single INSERT`)

func (h *ClickHouse) query(ctx context.Context, statement io.Reader) (answer string, _ error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, h.address.String(), statement)
	if err != nil {
		return "", err
	}
	if h.user != nil {
		password, _ := h.user.Password()
		req.SetBasicAuth(h.user.Username(), password)
	}
	res, err := h.client.Do(req)
	if err != nil {
		return "", err
	}
	defer res.Body.Close()
	body, err := io.ReadAll(io.LimitReader(res.Body, 1<<20))
	if res.StatusCode == http.StatusOK {
		return string(body), err
	}
	err = fmt.Errorf("ClickHouse answers %s: %.500s", res.Status, bytes.TrimSpace(body))
	if rowErrorPattern.Match(body) {
		return "", fmt.Errorf("%w: %w", quarantine.ErrRejected, err)
	}
	return "", err
}
