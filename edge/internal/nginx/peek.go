package nginx

import (
	"bufio"
	"bytes"
	"context"
	"crypto/md5"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/edgelink/edgelink/internal/link"
)

// peekTimeout is shorter than a control plane waits for the edge.
const peekTimeout = 500 * time.Millisecond

// Peek returns the redirect targets that Lua and proxy_cache hold for a key. Each is empty if that tier has none.
func (p *Process) Peek(ctx context.Context, key link.Key) (luaTarget, cacheTarget string, _ error) {
	reply, err := p.query(ctx, "/peek", key.String())
	if err != nil {
		return "", "", err
	}
	cacheKey, luaTarget, _ := strings.Cut(reply, "\n")
	cacheTarget, err = p.readCachedTarget(cacheKey)
	return luaTarget, cacheTarget, err
}

// HotClicks returns how many redirects Lua sent in a given second of the last minute. It returns zero for the seconds
// up to the adoption of a running nginx, whose clicks went to an earlier agent's access log.
func (p *Process) HotClicks(ctx context.Context, second int64) (int64, error) {
	if second <= p.adoptedAt {
		return 0, nil
	}
	reply, err := p.query(ctx, "/clicks", strconv.FormatInt(second, 10))
	if err != nil {
		return 0, err
	}
	return strconv.ParseInt(reply, 10, 64)
}

// query posts a read-only request to the control socket, and returns the body of the response.
func (p *Process) query(ctx context.Context, path, body string) (string, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://nginx"+path, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	client := http.Client{
		Timeout:   peekTimeout,
		Transport: &http.Transport{DialContext: p.dialControl, DisableKeepAlives: true},
	}
	res, err := client.Do(req)
	if err != nil {
		return "", fmt.Errorf("ask nginx: %w", err)
	}
	defer res.Body.Close()
	if res.StatusCode != http.StatusOK {
		return "", fmt.Errorf("ask nginx: %s", res.Status)
	}
	reply, err := io.ReadAll(res.Body)
	return string(reply), err
}

// readCachedTarget returns the target of an unexpired proxy_cache entry, or "". An entry's file is named by the MD5
// of its key, and holds the agent's response after a line with that key.
func (p *Process) readCachedTarget(key string) (target string, _ error) {
	name := fmt.Sprintf("%x", md5.Sum([]byte(key)))
	file, err := os.ReadFile(p.path(filepath.Join("cache", name[len(name)-1:], name)))
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	_, answer, _ := bytes.Cut(file, []byte("\nKEY: "+key+"\n"))
	res, err := http.ReadResponse(bufio.NewReader(bytes.NewReader(answer)), nil)
	if err != nil {
		return "", fmt.Errorf("read an entry of proxy_cache: %w", err)
	}
	defer res.Body.Close()
	last, err := strconv.ParseInt(strings.TrimPrefix(res.Header.Get("X-Accel-Expires"), "@"), 10, 64)
	if err != nil || last < time.Now().Unix() {
		return "", err
	}
	return res.Header.Get("Location"), nil
}
