package registry

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/wire"
)

// inspectTimeout is how long live edges, and Redis, get to say what they hold.
const inspectTimeout = time.Second

// An Inspection is what each tier holds of a short URL.
type Inspection struct {
	ShortURL string `json:"short_url"`
	Copies   []Copy `json:"tiers" nullable:"false" doc:"The database, Redis, and then each edge's from near to far."`
}

// A Copy is what one tier holds.
type Copy struct {
	Edge   string     `json:"edge,omitempty"`
	Tier   string     `json:"tier" enum:"db,redis,hot,cache,saved,memory,bloom,edge" doc:"saved is the hot set that outlives a restart, and edge stands for all tiers of one that did not answer."`
	Status string     `json:"status" enum:"held,outdated,absent,unknown" doc:"No edge serves an outdated copy once it has applied the change."`
	State  link.State `json:"state,omitempty"`
	URL    string     `json:"url,omitempty"`
	Seq    int64      `json:"seq,omitempty" doc:"A point of the change log at which the copy was true."`
	Error  string     `json:"error,omitempty"`
}

const held, outdated, absent, unknown = "held", "outdated", "absent", "unknown"

// Inspect asks every tier. It is no visit, and brings the link into none.
func (reg *Registry) Inspect(ctx context.Context, actor accounts.Actor, shortURL string) (Inspection, error) {
	edges, err := reg.List(ctx, actor)
	if err != nil {
		return Inspection{}, err
	}
	domains, err := origin.ReadDomains(ctx, reg.db)
	if err != nil {
		return Inspection{}, err
	}
	key, err := domains.ParseShortURL(shortURL)
	if err != nil {
		return Inspection{}, err
	}
	stored, epoch, err := origin.ReadLink(ctx, reg.db, key)
	bans, bansErr := origin.ReadBans(ctx, reg.db)
	if err = cmp.Or(err, bansErr); err != nil {
		return Inspection{}, err
	}
	domain, _ := domains.ByID(key.Domain)
	t := reference{bans.Apply(stored), bans}
	in := Inspection{ShortURL: domain.ShortURL(key.Code), Copies: []Copy{t.ofRecord("db", &stored)}}
	if reg.redis != nil {
		in.Copies = append(in.Copies, reg.inspectRedis(ctx, epoch, t))
	}
	contents, err := reg.inspectEdges(ctx, key, edges)
	for _, e := range edges {
		copies := []Copy{{Tier: "edge", Status: unknown, Error: cmp.Or(err, errNoAnswer).Error()}}
		if h, answered := contents[e.ID]; answered {
			copies = t.ofEdge(h)
		}
		for _, c := range copies {
			c.Edge = e.Name
			in.Copies = append(in.Copies, c)
		}
	}
	return in, nil
}

var errNoAnswer = problem.Errorf("the edge did not answer")

func (reg *Registry) inspectRedis(ctx context.Context, epoch string, t reference) Copy {
	ctx, cancel := context.WithTimeout(ctx, inspectTimeout)
	defer cancel()
	records, err := origin.NewLinkCache(reg.redis).Get(ctx, epoch, t.Key)
	switch rec, found := records[t.Key]; {
	case err != nil:
		return Copy{Tier: "redis", Status: unknown, Error: problem.Textf("Redis did not answer: %v", err)}
	case found:
		return t.ofRecord("redis", &rec)
	}
	return t.ofRecord("redis", nil)
}

// inspectEdges returns the answers by edge, and waits for no silent one.
func (reg *Registry) inspectEdges(
	ctx context.Context,
	key link.Key,
	edges []Edge,
) (map[string]wire.TierContents, error) {
	ctx, cancel := context.WithTimeout(ctx, inspectTimeout)
	defer cancel()
	replies, err := reg.nats.SubscribeSync(reg.nats.NewInbox())
	if err != nil {
		return nil, err
	}
	defer func() { _ = replies.Unsubscribe() }() // it fails only on a connection that is closed
	if err := reg.nats.PublishRequest(wire.InspectSubject, replies.Subject, plainjson.Encode(key)); err != nil {
		return nil, err
	}
	contents := map[string]wire.TierContents{}
	for slices.ContainsFunc(edges, func(e Edge) bool { return e.Live && contents[e.ID].Edge == "" }) {
		msg, err := replies.NextMsgWithContext(ctx)
		if err != nil {
			return contents, errNoAnswer
		}
		var h wire.TierContents
		if err := json.Unmarshal(msg.Data, &h); err != nil {
			return contents, fmt.Errorf("read an edge's answer: %w", err)
		}
		contents[h.Edge] = h
	}
	return contents, nil
}

// A reference is the database's record, which copies are held against.
type reference struct {
	link.Record
	bans link.Bans
}

func (t reference) ofEdge(h wire.TierContents) (copies []Copy) {
	switch {
	case h.Error != "":
		copies = []Copy{
			{Tier: "hot", Status: unknown, Error: h.Error},
			{Tier: "cache", Status: unknown, Error: h.Error},
		}
	case h.HasNginx:
		copies = []Copy{t.ofTarget("hot", h.LuaTarget), t.ofTarget("cache", h.CacheTarget)}
	}
	filter := Copy{Tier: "bloom", Status: held}
	if h.ExcludedByFilter {
		filter.Status = absent
	}
	return append(copies, t.ofRecord("saved", h.HotSet), t.ofRecord("memory", h.Memory), filter)
}

func (t reference) ofRecord(tier string, stored *link.Record) Copy {
	if stored == nil || !stored.Exists() && !t.Exists() {
		return Copy{Tier: tier, Status: absent}
	}
	rec := t.bans.Apply(*stored)
	c := Copy{Tier: tier, Status: held, State: rec.State(time.Now()), URL: rec.URL, Seq: rec.Seq}
	rec.Seq = t.Seq
	if !bytes.Equal(plainjson.Encode(rec), plainjson.Encode(t.Record)) {
		c.Status = outdated
	}
	return c
}

func (t reference) ofTarget(tier, target string) Copy {
	switch target {
	case "":
		return Copy{Tier: tier, Status: absent}
	case t.Answer(time.Now()).Location:
		return Copy{Tier: tier, Status: held, URL: target}
	}
	return Copy{Tier: tier, Status: outdated, URL: target}
}
