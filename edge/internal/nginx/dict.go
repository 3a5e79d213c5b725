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
	// maxPushBytes keeps each request short, because a worker serves no visitors while it applies one.
	maxPushBytes = 128 << 10
)

// ErrOutOfSync means that nginx does not hold what the agent sent it, usually because nginx has restarted.
var ErrOutOfSync = errors.New("nginx's shared memory is out of sync")

// An Update is a list of commands for lua/edgelink/control.lua.
type Update struct{ commands []string }

func (u *Update) add(fields ...string) { u.commands = append(u.commands, strings.Join(fields, "\t")) }

// Put makes Lua answer a key's visitors with a redirect, and log it under the link's name.
func (u *Update) Put(key link.Key, name string, a link.Answer) {
	until := ""
	if !a.Until.IsZero() {
		until = millis(a.Until)
	}
	u.add("put", key.String(), name, responseMetadata(a), a.Location, until)
}

// responseMetadata encodes an answer's status and cache headers in the format that lua/edgelink/store.lua describes.
func responseMetadata(a link.Answer) string {
	headers := a.CacheHeaders()
	switch {
	case a.CDNHeaders != nil:
		return strconv.Itoa(a.Status) + "+" + strings.Join(headers[:], "|")
	case a.Status != http.StatusFound:
		return strconv.Itoa(a.Status) + strings.Join(headers[:], "|")
	}
	return ""
}

// Pass makes Lua send a key's visitors straight to the agent, bypassing proxy_cache.
func (u *Update) Pass(key link.Key) { u.add("put", key.String(), "", "ask", "", "") }

// Drop removes a key from shared memory, which leaves its visitors to proxy_cache and the agent.
func (u *Update) Drop(key link.Key) { u.add("drop", key.String()) }

// Invalidate makes a key's entry in proxy_cache unreachable. seq is the sequence number of the change to its link.
func (u *Update) Invalidate(key link.Key, seq int64) {
	u.add("watermark", key.String(), strconv.FormatInt(seq, 10))
}

// Empty reports whether the update does nothing.
func (u *Update) Empty() bool { return len(u.commands) == 0 }

func millis(t time.Time) string { return strconv.FormatInt(t.UnixMilli(), 10) }

// A Dict writes nginx's shared dictionaries through the control socket. It is not safe for concurrent use.
type Dict struct {
	client *http.Client
	// generation is a random part of every proxy_cache key. A new one also makes the workers reload the domains.
	generation string
	// requestSeq is the number of the last request. Lua applies a request only if it has the next number.
	requestSeq int64
}

// Dict returns a writer for the shared memory of this nginx. The writer keeps working after nginx restarts.
func (p *Process) Dict() *Dict {
	return &Dict{client: &http.Client{Timeout: pushTimeout, Transport: &http.Transport{DialContext: p.dialControl}}}
}

// Replace empties Lua's links and invalidates all of proxy_cache, and then loads the given domains and update. Until
// it has finished, nginx passes every request to the agent.
func (d *Dict) Replace(ctx context.Context, domains link.Domains, u Update, deadline time.Time) error {
	hosts := fmt.Appendf(nil, "*=%s", encodeDomain(domains.Default()))
	for _, domain := range domains {
		hosts = fmt.Appendf(hosts, " %s=%s", domain.Host, encodeDomain(domain))
	}
	var start Update
	start.add("clear")
	start.add("domains", string(hosts))
	err := d.send(ctx, start.commands)
	if errors.Is(err, ErrOutOfSync) { // The refusal has told send which request number nginx expects.
		err = d.send(ctx, start.commands)
	}
	if err != nil {
		return err
	}
	d.InvalidateAll()
	return d.Push(ctx, u, deadline)
}

// encodeDomain returns a domain as lua/edgelink/domains.lua reads it.
func encodeDomain(d link.Domain) string {
	id := strconv.FormatInt(d.ID, 10)
	if d.CDN.Provider == "" {
		return id
	}
	profile := link.CDNProfiles[d.CDN.Provider]
	clientVariable := headerVariable(cmp.Or(profile.ClientHeader, "None"))
	countryVariable := headerVariable(profile.CountryHeader)
	return strings.Join([]string{id, clientVariable, countryVariable, d.CDN.SecretDigests}, ",")
}

// InvalidateAll makes every entry in proxy_cache unreachable, from the next push on.
func (d *Dict) InvalidateAll() {
	d.generation = strconv.FormatInt(rand.Int64N(1<<46), 10) // Lua prints numbers of up to 14 digits exactly.
}

// Push applies an update, and lets nginx answer by itself until the deadline. After an error, the contents of shared
// memory are unknown until [Dict.Replace] succeeds.
func (d *Dict) Push(ctx context.Context, u Update, deadline time.Time) error {
	u.add("serve", d.generation, millis(deadline))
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
	d.requestSeq++
	body := fmt.Sprintf("%d\n%s\n", d.requestSeq, strings.Join(commands, "\n"))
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
		d.requestSeq, err = strconv.ParseInt(string(bytes.TrimSpace(reply)), 10, 64)
		return errors.Join(ErrOutOfSync, err)
	case res.StatusCode != http.StatusOK:
		return fmt.Errorf("update nginx: %s; its error.log has the cause", res.Status)
	}
	return nil
}

// Close closes the connection to nginx.
func (d *Dict) Close() { d.client.CloseIdleConnections() }
