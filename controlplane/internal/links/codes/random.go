package codes

import (
	"context"
	"crypto/rand"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/edgesync/bloom"
	"github.com/edgelink/edgelink/controlplane/internal/jobs"
	"github.com/edgelink/edgelink/internal/backend"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

const (
	poolSize = 10_000
	// poolTTL is a pool's TTL, so that the pool of a style that is no longer used expires.
	poolTTL = time.Hour
	// A control plane draws drawSize codes from a pool at a time. If that takes longer than
	// drawTimeout or returns no codes, it leaves the pools alone for poolBackoff.
	drawSize    = 100
	drawTimeout = 150 * time.Millisecond
	poolBackoff = time.Second
)

// random proposes codes that nobody can guess. It takes them from a pool in Redis, whose codes have been
// checked against the Bloom filter. Without the pool, it generates them on demand.
type random struct {
	db    sqlscan.Querier
	redis *backend.Redis
	hint  *bloom.Hint

	mu           sync.Mutex
	drawn        map[string][]string
	backoffUntil time.Time
}

func poolKey(d link.Domain) string {
	return "el:pool:" + strconv.FormatInt(d.ID, 10) + ":" + formatOf(d.Codes).name
}

func (r *random) code(ctx context.Context, req Request, f format) (string, error) {
	hasPool := r.redis != nil && req.style() == req.Domain.Codes // only a domain's own style has a pool
	if req.Collisions == 0 && hasPool {
		// Redis is not trusted, so the code's length and alphabet are checked.
		code := r.draw(ctx, poolKey(req.Domain))
		if len(code) == f.length && strings.Trim(code, f.alphabet) == "" {
			return code, nil
		}
	}
	return f.random(f.length + req.Collisions/triesPerLength), nil
}

// draw returns the next code of a pool, or "" if none is available.
func (r *random) draw(ctx context.Context, pool string) (code string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.drawn[pool]) == 0 && time.Now().After(r.backoffUntil) {
		ctx, cancel := context.WithTimeout(ctx, drawTimeout)
		defer cancel()
		r.drawn[pool] = backend.ClientOf(r.redis).LPopCount(ctx, pool, drawSize).Val()
		if len(r.drawn[pool]) == 0 {
			r.backoffUntil = time.Now().Add(poolBackoff)
		}
	}
	if codes := r.drawn[pool]; len(codes) > 0 {
		code = codes[0]
		r.drawn[pool] = codes[1:]
	}
	return code
}

func (f format) random(length int) string {
	code := make([]byte, 0, length)
	bytes := make([]byte, 2*length)
	for len(code) < length {
		_, _ = rand.Read(bytes) // Read never fails.
		for _, b := range bytes {
			// Rejection sampling keeps all characters equally likely.
			i := int(b % 64)
			if i < len(f.alphabet) && len(code) < length {
				code = append(code, f.alphabet[i])
			}
		}
	}
	return string(code)
}

// PoolJob keeps the pools of random codes filled. It needs Redis.
func (g *Generator) PoolJob() jobs.Job {
	return jobs.Job{Name: "fill the pools of random codes", Every: time.Second, Do: func(ctx context.Context) error {
		domains, err := origin.ReadDomains(ctx, g.random.db)
		if err != nil {
			return err
		}
		for _, d := range domains {
			if d.Codes.Strategy != "random" {
				continue
			}
			if err := g.random.fill(ctx, d); err != nil {
				return err
			}
		}
		return nil
	}}
}

// PoolLevels returns how full each domain's pool is, from 0 to 1, by host. A pool that cannot be read counts as empty.
func (g *Generator) PoolLevels(ctx context.Context, domains link.Domains) map[string]float64 {
	levels := map[string]float64{}
	for _, d := range domains {
		if d.Codes.Strategy == "random" && g.random.redis != nil {
			levels[d.Host] = float64(backend.ClientOf(g.random.redis).LLen(ctx, poolKey(d)).Val()) / poolSize
		}
	}
	return levels
}

func (r *random) fill(ctx context.Context, d link.Domain) error {
	client := backend.ClientOf(r.redis)
	pool := poolKey(d)
	f := formatOf(d.Codes)
	held, err := client.LLen(ctx, pool).Result()
	if err != nil {
		return fmt.Errorf("read Redis: %w", err)
	}
	var fresh []any
	for range poolSize - held {
		code := f.random(f.length)
		free, err := r.hint.Claim(ctx, link.Key{Domain: d.ID, Code: code})
		if err != nil {
			return err
		}
		if free {
			fresh = append(fresh, code)
		}
	}
	commands := client.Pipeline()
	if len(fresh) > 0 {
		commands.RPush(ctx, pool, fresh...)
	}
	commands.Expire(ctx, pool, poolTTL)
	if _, err := commands.Exec(ctx); err != nil {
		return fmt.Errorf("write Redis: %w", err)
	}
	return nil
}
