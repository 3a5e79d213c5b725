package nginx

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/edgelink/edgelink/internal/link"
)

const (
	pushTimeout = 2 * time.Second
	// maxPushBytes keeps each request short, as a worker serves nobody meanwhile.
	maxPushBytes = 128 << 10
)

// ErrOutOfStep means that nginx does not hold what the agent gave it, most
// often because it has restarted.
var ErrOutOfStep = errors.New("nginx's shared memory is out of step")

// An Update is a list of commands for lua/edgelink/control.lua.
type Update struct{ commands []string }

func (u *Update) add(fields ...string) { u.commands = append(u.commands, strings.Join(fields, "\t")) }

// Put has Lua replay an answer, and log it under the link's name.
func (u *Update) Put(key link.Key, name string, a link.Answer) {
	until := ""
	if !a.Until.IsZero() {
		until = millis(a.Until)
	}
	manner := ""
	if caching := a.CacheHeaders(); a.CDNHeaders != nil {
		manner = strconv.Itoa(a.Status) + "+" + strings.Join(caching[:], "|")
	} else if a.Status != http.StatusFound {
		manner = strconv.Itoa(a.Status) + strings.Join(caching[:], "|")
	}
	u.add("put", key.String(), name, manner, a.Location, until)
}

// Pass has Lua send a key's visitors to the agent without a look at proxy_cache.
func (u *Update) Pass(key link.Key) { u.add("put", key.String(), "", "ask", "", "") }

// Drop leaves a key to the agent.
func (u *Update) Drop(key link.Key) { u.add("drop", key.String()) }

// Outdate puts what proxy_cache holds for a key out of reach.
func (u *Update) Outdate(key link.Key, seq int64) {
	u.add("floor", key.String(), strconv.FormatInt(seq, 10))
}

// Empty reports whether the update does nothing.
func (u *Update) Empty() bool { return len(u.commands) == 0 }

func millis(t time.Time) string { return strconv.FormatInt(t.UnixMilli(), 10) }

// A Dict writes nginx's shared memory. It is not safe for concurrent use.
type Dict struct {
	client *http.Client
	epoch  string
	turn   int64
}

// Dict returns the way into this nginx and its successors.
func (p *Process) Dict() *Dict {
	return &Dict{client: &http.Client{Timeout: pushTimeout, Transport: &http.Transport{DialContext: p.dialControl}}}
}

// Replace empties both Lua's tier and proxy_cache, and starts them on the given
// domains and update. Until it is done, nginx passes every request on.
func (d *Dict) Replace(ctx context.Context, domains link.Domains, u Update, deadline time.Time) error {
	hosts := fmt.Appendf(nil, "*=%s", forLua(domains.Default()))
	for _, domain := range domains {
		hosts = fmt.Appendf(hosts, " %s=%s", domain.Host, forLua(domain))
	}
	var start Update
	start.add("clear")
	start.add("domains", string(hosts))
	err := d.send(ctx, start.commands)
	if errors.Is(err, ErrOutOfStep) { // and now the turn is known
		err = d.send(ctx, start.commands)
	}
	if err != nil {
		return err
	}
	d.OutdateAll()
	return d.Push(ctx, u, deadline)
}

// forLua returns a domain as lua/edgelink/domains.lua reads it.
func forLua(d link.Domain) string {
	id := strconv.FormatInt(d.ID, 10)
	if d.CDN.Provider == "" {
		return id
	}
	profile := link.CDNProfiles[d.CDN.Provider]
	return strings.Join(
		[]string{
			id,
			variableOf(cmp.Or(profile.ClientHeader, "None")),
			variableOf(profile.CountryHeader),
			d.CDN.SecretDigests,
		},
		",",
	)
}

// OutdateAll has the next push put all that proxy_cache holds out of reach.
func (d *Dict) OutdateAll() {
	d.epoch = strconv.FormatInt(rand.Int64N(1<<46), 10) // Lua prints 14 digits exactly
}

// Push applies an update, and lets nginx answer by itself until the deadline.
// After an error, only [Dict.Replace] makes its memory known again.
func (d *Dict) Push(ctx context.Context, u Update, deadline time.Time) error {
	u.add("serve", d.epoch, millis(deadline))
	for commands := u.commands; len(commands) > 0; {
		n := 0
		for size := 0; n < len(commands) && size < maxPushBytes; n++ {
			size += len(commands[n])
		}
		if err := d.send(ctx, commands[:n]); err != nil {
			return err
		}
		commands = commands[n:]
	}
	return nil
}

func (d *Dict) send(ctx context.Context, commands []string) error {
	d.turn++
	body := fmt.Sprintf("%d\n%s\n", d.turn, strings.Join(commands, "\n"))
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://nginx/", strings.NewReader(body))
	if err != nil {
		return err
	}
	res, err := d.client.Do(req)
	if err != nil {
		return fmt.Errorf("update nginx: %w", err)
	}
	defer res.Body.Close()
	reply, err := io.ReadAll(res.Body)
	switch {
	case err != nil:
		return fmt.Errorf("update nginx: %w", err)
	case res.StatusCode == http.StatusConflict:
		d.turn, err = strconv.ParseInt(string(bytes.TrimSpace(reply)), 10, 64)
		return errors.Join(ErrOutOfStep, err)
	case res.StatusCode != http.StatusOK:
		return fmt.Errorf("update nginx: %s; its error.log has the cause", res.Status)
	}
	return nil
}

// Close hangs up.
func (d *Dict) Close() { d.client.CloseIdleConnections() }
