package nginx

import (
	"bufio"
	"bytes"
	"cmp"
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
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://nginx/peek", strings.NewReader(key.String()))
	if err != nil {
		return "", "", err
	}
	client := http.Client{Timeout: peekTimeout, Transport: &http.Transport{DialContext: p.dialControl, DisableKeepAlives: true}}
	res, err := client.Do(req)
	if err != nil {
		return "", "", fmt.Errorf("ask nginx: %w", err)
	}
	defer res.Body.Close()
	reply, err := io.ReadAll(res.Body)
	if err != nil || res.StatusCode != http.StatusOK {
		return "", "", cmp.Or(err, fmt.Errorf("ask nginx: %s", res.Status))
	}
	cacheKey, lua, _ := strings.Cut(string(reply), "\n")
	cache, err = p.cached(cacheKey)
	return lua, cache, err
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
