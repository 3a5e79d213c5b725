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

// Peek returns the targets that Lua and proxy_cache hold for a key, if they do.
func (p *Process) Peek(ctx context.Context, key link.Key) (lua, cache string, _ error) {
	reply, err := p.ask(ctx, "/peek", key.String())
	if err != nil {
		return "", "", err
	}
	cacheKey, lua, _ := strings.Cut(reply, "\n")
	cache, err = p.cached(cacheKey)
	return lua, cache, err
}

// HotClicks returns how many redirects Lua has given in one second of the last minute. An adopted nginx has none
// until it has moved to this agent's log.
func (p *Process) HotClicks(ctx context.Context, second int64) (int64, error) {
	if second <= p.adoptedAt {
		return 0, nil
	}
	reply, err := p.ask(ctx, "/clicks", strconv.FormatInt(second, 10))
	if err != nil {
		return 0, err
	}
	return strconv.ParseInt(reply, 10, 64)
}

// ask puts a question to Lua.
func (p *Process) ask(ctx context.Context, path, question string) (string, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://nginx"+path, strings.NewReader(question))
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

// cached reads an entry of proxy_cache. Its file is named by the MD5 of its key, and
// has the agent's answer after a line with that key.
func (p *Process) cached(key string) (target string, _ error) {
	name := fmt.Sprintf("%x", md5.Sum([]byte(key)))
	file, err := os.ReadFile(p.path(filepath.Join("cache", name[len(name)-1:], name)))
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	} else if err != nil {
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
