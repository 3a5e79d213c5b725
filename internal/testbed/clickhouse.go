package testbed

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
)

const clickHouseConfig = `<yandex>
  <logger><console>1</console><level>warning</level></logger>
  <listen_host>127.0.0.1</listen_host><http_port>%s</http_port>
  <path>./data/</path><mark_cache_size>16777216</mark_cache_size>
  <profiles><default/></profiles><quotas><default/></quotas>
  <users><default>
    <password>%s</password><networks><ip>127.0.0.1</ip></networks><profile>default</profile><quota>default</quota>
  </default></users>
</yandex>`

// ClickHouse is a ClickHouse server.
type ClickHouse struct {
	*Process
	// URL is the value for a control plane's --clickhouse flag.
	URL          string
	addr, secret string
}

// StartClickHouse starts a server that has only its HTTP interface.
func (b *Bed) StartClickHouse(ctx context.Context) (*ClickHouse, error) {
	binary, err := Find("clickhouse-server")
	if err != nil {
		return nil, err
	}
	dir, err := b.makeDir("clickhouse")
	if err != nil {
		return nil, err
	}
	addr := FreeAddr()
	config := filepath.Join(dir, "config.xml")
	if err := os.WriteFile(config, fmt.Appendf(nil, clickHouseConfig, Port(addr), b.Secret), 0o600); err != nil {
		return nil, err
	}
	c := &ClickHouse{URL: "http://default:" + b.Secret + "@" + addr + "/default", addr: addr, secret: b.Secret}
	c.Process = b.Add("clickhouse", []string{binary, "--config-file=" + config}, Answers("http://"+addr+"/ping"))
	c.Dir = dir
	return c, c.Start(ctx)
}

// Query returns the answer to a query, as tab-separated lines.
func (c *ClickHouse) Query(ctx context.Context, query string) (string, error) {
	credentials := []string{"X-ClickHouse-User", "default", "X-ClickHouse-Key", c.secret}
	r, err := Send(ctx, http.MethodPost, "http://"+c.addr, []byte(query), credentials...)
	if err == nil && r.Status != http.StatusOK {
		err = fmt.Errorf("ClickHouse answers %s", r.Body)
	}
	return strings.TrimSpace(r.Body), err
}
