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
	// poolLife lets the pool of a style that is no longer used go away.
	poolLife = time.Hour
	// A control plane draws drawSize codes at a time. If that takes longer than
	// drawTimeout or brings none, it does without the pool for poolRest.
	drawSize    = 100
	drawTimeout = 150 * time.Millisecond
	poolRest    = time.Second
)

// random draws codes that nobody can guess. A pool in Redis has them ready, and
// checked against the filter. Without it, they are made on the spot.
type random struct {
	db    sqlscan.Querier
	redis *backend.Redis
	hint  *bloom.Hint

	mu      sync.Mutex
	drawn   map[string][]string
	resting time.Time
}

func poolOf(d link.Domain) string {
	return "el:pool:" + strconv.FormatInt(d.ID, 10) + ":" + formatOf(d.Codes).name
}

func (r *random) code(ctx context.Context, w Wish, f format) (string, error) {
	hasPool := r.redis != nil && w.style() == w.Domain.Codes // only a domain's own style has a pool
	if w.Refused == 0 && hasPool {
		// Redis is not trusted even with the shape of a code.
		if code := r.draw(ctx, poolOf(w.Domain)); len(code) == f.length && strings.Trim(code, f.alphabet) == "" {
			return code, nil
		}
	}
	return f.random(f.length + w.Refused/triesPerLength), nil
}

func (r *random) draw(ctx context.Context, pool string) (code string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.drawn[pool]) == 0 && time.Now().After(r.resting) {
		ctx, cancel := context.WithTimeout(ctx, drawTimeout)
		defer cancel()
		if r.drawn[pool] = backend.ClientOf(r.redis).LPopCount(ctx, pool, drawSize).Val(); len(r.drawn[pool]) == 0 {
			r.resting = time.Now().Add(poolRest)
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
		_, _ = rand.Read(bytes) // it never fails
		for _, b := range bytes {
			if i := int(b % 64); i < len(f.alphabet) && len(code) < length { // which favours no character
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
		for _, d := range domains {
			if err == nil && d.Codes.Strategy == "random" {
				err = g.random.fill(ctx, d)
			}
		}
		return err
	}}
}

// PoolLevels returns how full the domains' pools are, by host. One that cannot be read is empty.
func (g *Generator) PoolLevels(ctx context.Context, domains link.Domains) map[string]float64 {
	levels := map[string]float64{}
	for _, d := range domains {
		if d.Codes.Strategy == "random" && g.random.redis != nil {
			levels[d.Host] = float64(backend.ClientOf(g.random.redis).LLen(ctx, poolOf(d)).Val()) / poolSize
		}
	}
	return levels
}

func (r *random) fill(ctx context.Context, d link.Domain) error {
	client := backend.ClientOf(r.redis)
	pool := poolOf(d)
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
	commands.Expire(ctx, pool, poolLife)
	if _, err := commands.Exec(ctx); err != nil {
		return fmt.Errorf("write Redis: %w", err)
	}
	return nil
}
