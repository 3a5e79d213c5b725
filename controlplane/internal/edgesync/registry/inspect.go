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
	Copies   []Copy `json:"tiers" nullable:"false" doc:"The copies in the database, in Redis, and then in each edge's tiers, starting with the tier that is nearest to the visitor."`
}

// A Copy is what one tier holds.
type Copy struct {
	Edge   string     `json:"edge,omitempty"`
	Tier   string     `json:"tier" enum:"db,redis,hot,cache,saved,memory,bloom,edge" doc:"The tier hot is what Lua answers, and saved is the edge's link store. The tier edge stands for all tiers of an edge that did not answer."`
	Status string     `json:"status" enum:"held,outdated,absent,unknown" doc:"No edge serves an outdated copy once it has applied the change."`
	State  link.State `json:"state,omitempty"`
	URL    string     `json:"url,omitempty"`
	Seq    int64      `json:"seq,omitempty" doc:"A sequence number of the change log at which the copy was correct."`
	Error  string     `json:"error,omitempty"`
}

// These are the statuses of a copy.
const (
	held     = "held"
	outdated = "outdated"
	absent   = "absent"
	unknown  = "unknown"
)

// Inspect asks every tier for its copy of a link. It does not count as a visit, and loads the link into no cache.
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
	if err != nil {
		return Inspection{}, err
	}
	bans, err := origin.ReadBans(ctx, reg.db)
	if err != nil {
		return Inspection{}, err
	}
	domain, _ := domains.ByID(key.Domain)
	ref := reference{Record: bans.Apply(stored), bans: bans}
	in := Inspection{ShortURL: domain.ShortURL(key.Code), Copies: []Copy{ref.ofRecord("db", &stored)}}
	if reg.redis != nil {
		in.Copies = append(in.Copies, reg.inspectRedis(ctx, epoch, ref))
	}
	contents, err := reg.inspectEdges(ctx, key, edges)
	for _, e := range edges {
		copies := []Copy{{Tier: "edge", Status: unknown, Error: cmp.Or(err, errNoAnswer).Error()}}
		if h, answered := contents[e.ID]; answered {
			copies = ref.ofEdge(h)
		}
		for _, c := range copies {
			c.Edge = e.Name
			in.Copies = append(in.Copies, c)
		}
	}
	return in, nil
}

var errNoAnswer = problem.Errorf("the edge did not answer")

func (reg *Registry) inspectRedis(ctx context.Context, epoch string, ref reference) Copy {
	ctx, cancel := context.WithTimeout(ctx, inspectTimeout)
	defer cancel()
	records, err := origin.NewLinkCache(reg.redis).Get(ctx, epoch, ref.Key)
	rec, found := records[ref.Key]
	switch {
	case err != nil:
		return Copy{Tier: "redis", Status: unknown, Error: problem.Textf("Redis did not answer: %v", err)}
	case found:
		return ref.ofRecord("redis", &rec)
	}
	return ref.ofRecord("redis", nil)
}

// inspectEdges returns what the edges hold of a link, by the edge's id. It waits only for live edges.
func (reg *Registry) inspectEdges(
	ctx context.Context,
	key link.Key,
	edges []Edge,
) (map[string]wire.TierContents, error) {
	ctx, cancel := context.WithTimeout(ctx, inspectTimeout)
	defer cancel()
	replies, err := reg.nats.SubscribeSync(reg.nats.NewInbox() + wire.InspectInboxSuffix)
	if err != nil {
		return nil, err
	}
	defer func() { _ = replies.Unsubscribe() }() // It fails only if the connection is closed.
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

// A reference is the database's record with the bans applied. Each copy is compared with it.
type reference struct {
	link.Record
	bans link.Bans
}

func (ref reference) ofEdge(h wire.TierContents) (copies []Copy) {
	switch {
	case h.Error != "":
		copies = []Copy{
			{Tier: "hot", Status: unknown, Error: h.Error},
			{Tier: "cache", Status: unknown, Error: h.Error},
		}
	case h.HasNginx:
		copies = []Copy{ref.ofTarget("hot", h.LuaTarget), ref.ofTarget("cache", h.CacheTarget)}
	}
	filter := Copy{Tier: "bloom", Status: held}
	if h.ExcludedByFilter {
		filter.Status = absent
	}
	return append(copies, ref.ofRecord("saved", h.Stored), ref.ofRecord("memory", h.Memory), filter)
}

func (ref reference) ofRecord(tier string, stored *link.Record) Copy {
	if stored == nil || !stored.Exists() && !ref.Exists() {
		return Copy{Tier: tier, Status: absent}
	}
	rec := ref.bans.Apply(*stored)
	c := Copy{Tier: tier, Status: held, State: rec.State(time.Now()), URL: rec.URL, Seq: rec.Seq}
	rec.Seq = ref.Seq
	if !bytes.Equal(plainjson.Encode(rec), plainjson.Encode(ref.Record)) {
		c.Status = outdated
	}
	return c
}

func (ref reference) ofTarget(tier, target string) Copy {
	switch target {
	case "":
		return Copy{Tier: tier, Status: absent}
	case ref.Answer(time.Now()).Location:
		return Copy{Tier: tier, Status: held, URL: target}
	}
	return Copy{Tier: tier, Status: outdated, URL: target}
}
