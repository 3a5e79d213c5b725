package nginx

import (
	"bytes"
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"github.com/edgelink/edgelink/edge/internal/store"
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

// Throttle makes Lua answer a network's visitors only for hot links until the given time. The network is an IPv4
// address or an IPv6 /64.
func (u *Update) Throttle(network netip.Prefix, until time.Time) {
	name := network.Addr().String()
	if network.Addr().Is6() {
		name = hex.EncodeToString(network.Addr().AsSlice()[:8])
	}
	u.add("throttle", name, millis(until))
}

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
	// shareStore lets the workers read the link store's files.
	shareStore func() error
	// generation is a random part of every proxy_cache key. A new one also makes the workers reload the state.
	generation string
	// requestSeq is the number of the last request. Lua applies a request only if it has the next number.
	requestSeq int64
}

// Dict returns a writer for the shared memory of this nginx. The writer keeps working after nginx restarts.
func (p *Process) Dict() *Dict {
	return &Dict{
		client:     &http.Client{Timeout: pushTimeout, Transport: &http.Transport{DialContext: p.dialControl}},
		shareStore: p.shareStore,
	}
}

// State is what Lua needs in order to answer from the link store.
type State struct {
	Layout  store.Layout
	Domains link.Domains
	Bans    link.Bans
}

// Replace gives Lua a new state and invalidates all of proxy_cache, and then calls [Dict.Push]. nginx goes on answering
// meanwhile.
func (d *Dict) Replace(ctx context.Context, state State, u Update, deadline time.Time) error {
	if state.Layout != (store.Layout{}) {
		if err := d.shareStore(); err != nil {
			return err
		}
	}
	var start Update
	start.add("state", encodeLayout(state.Layout), encodeDomains(state.Domains), encodeBans(state.Bans))
	err := d.send(ctx, start.commands)
	if errors.Is(err, ErrOutOfSync) { // The refusal has told send which request number nginx expects.
		err = d.send(ctx, start.commands)
	}
	if err != nil {
		return err
	}
	d.generation = strconv.FormatInt(rand.Int64N(1<<46), 10) // Lua prints numbers of up to 14 digits exactly.
	return d.Push(ctx, u, deadline)
}

// encodeLayout returns a layout as lua/edgelink/store.lua reads it.
func encodeLayout(l store.Layout) string {
	if l == (store.Layout{}) {
		return ""
	}
	return fmt.Sprint(l.Version, l.Salt, l.Multiplier, l.Shift)
}

// encodeBans returns the bans' tags as lua/edgelink/bans.lua reads them.
func encodeBans(bans link.Bans) string {
	tags := make([]string, len(bans))
	for i, ban := range bans {
		tag, ok := ban.Tag()
		if !ok {
			return "*"
		}
		tags[i] = strconv.Itoa(int(tag))
	}
	return strings.Join(tags, " ")
}

func encodeDomains(domains link.Domains) string {
	hosts := fmt.Appendf(nil, "*=%s", encodeDomain(domains.Default()))
	for _, domain := range domains {
		hosts = fmt.Appendf(hosts, " %s=%s", domain.Host, encodeDomain(domain))
	}
	return string(hosts)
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
