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
	"strings"
	"time"

	"github.com/edgelink/edgelink/internal/origin"
)

// A click that comes twice has the same sorting key, so merges and FINAL drop
// the copy. The types are those that old servers have too.
const clickHouseTable = `CREATE TABLE IF NOT EXISTS clicks (
  id String, time DateTime('UTC'), millisecond UInt16, workspace_id UInt64, link_id UInt64,
  domain String, code String, target String, bot String, visitor String, network String,
  country String, region String, city String, referrer String, channel String,
  device String, os String, browser String, app String, user_agent String, edge String
) ENGINE = ReplacingMergeTree() PARTITION BY toYYYYMM(time) ORDER BY (link_id, time, id)`

// maxInsertBytes is the size past which an insert is sent.
const maxInsertBytes = 16 << 20

// ClickHouse copies every click to the table "clicks" of a ClickHouse server.
type ClickHouse struct {
	// address has no secret, as it shows in errors.
	address url.URL
	user    *url.Userinfo
	client  *http.Client
	catalog *Catalog
	db      origin.Querier
	ready   bool
}

// NewClickHouse takes the URL of the HTTP interface, whose path is the database.
func NewClickHouse(address string, catalog *Catalog, q origin.Querier) (*ClickHouse, error) {
	u, err := url.Parse(address)
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Host == "" || u.RawQuery != "" {
		return nil, errors.New("the ClickHouse URL is malformed; write it like http://user:password@host:8123/database")
	}
	h := &ClickHouse{address: url.URL{Scheme: u.Scheme, Host: u.Host}, user: u.User, client: &http.Client{Timeout: 25 * time.Second}, catalog: catalog, db: q}
	if database := strings.Trim(u.Path, "/"); database != "" {
		h.address.RawQuery = url.Values{"database": {database}}.Encode()
	}
	return h, nil
}

// Consumer returns its consumer of the stream. ClickHouse wants few inserts.
func (h *ClickHouse) Consumer() Consumer {
	return Consumer{Name: "clickhouse", Task: "copy clicks to ClickHouse", MinRest: time.Second, Handle: h.insert}
}

// A clickHouseRow is a click, with those of its fields as numbers that are.
type clickHouseRow struct {
	Click
	Time        int64 `json:"time"`
	Millisecond int64 `json:"millisecond"`
	Workspace   int64 `json:"workspace_id"`
	LinkID      int64 `json:"link_id"`
}

func (h *ClickHouse) insert(ctx context.Context, deliveries []Delivery) error {
	if !h.ready { // also a cheap way to wait for a server that is down
		if err := h.run(ctx, strings.NewReader(clickHouseTable)); err != nil {
			return err
		}
		h.ready = true
	}
	domains, err := origin.Domains(ctx, h.db)
	if err != nil {
		return err
	}
	var rows bytes.Buffer
	encoder := json.NewEncoder(&rows)
	for n, d := range deliveries {
		owners, err := h.catalog.Owners(ctx, h.db, d.Links)
		if err != nil {
			return err
		}
		for i := range d.Clicks {
			if c := &d.Clicks[i]; owners[c.Link] != 0 {
				row := clickHouseRow{show(d.ClickBatch, c, domains), c.Time / 1000, c.Time % 1000, owners[c.Link], d.Links[c.Link].ID}
				if err := encoder.Encode(row); err != nil {
					return err
				}
			}
		}
		if rows.Len() > maxInsertBytes || (rows.Len() > 0 && n == len(deliveries)-1) {
			if err := h.run(ctx, io.MultiReader(strings.NewReader("INSERT INTO clicks FORMAT JSONEachRow\n"), &rows)); err != nil {
				h.ready = false
				return err
			}
		}
	}
	return nil
}

func (h *ClickHouse) run(ctx context.Context, query io.Reader) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, h.address.String(), query)
	if err != nil {
		return err
	}
	if h.user != nil {
		password, _ := h.user.Password()
		req.SetBasicAuth(h.user.Username(), password)
	}
	res, err := h.client.Do(req)
	if err != nil {
		return err
	}
	defer res.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(res.Body, 500))
	if res.StatusCode != http.StatusOK {
		return fmt.Errorf("ClickHouse answers %s: %s", res.Status, bytes.TrimSpace(answer))
	}
	return err
}
