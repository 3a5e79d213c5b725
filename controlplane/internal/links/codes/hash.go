package codes

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"fmt"

	"github.com/twmb/murmur3"

	"github.com/edgelink/edgelink/controlplane/internal/edgesync/bloom"
	"github.com/edgelink/edgelink/internal/link"
)

// hashed derives a code from a hash of the URL. The hash is seeded with a secret and the workspace's id.
// Otherwise anyone could work out whether a URL has been shortened, and where a protected link leads.
type hashed struct {
	secret string
	hint   *bloom.Hint
}

func (h hashed) code(ctx context.Context, req Request, f format) (string, error) {
	seed := sha256.Sum256(fmt.Append(nil, h.secret, req.Workspace))
	for try := req.Collisions; ; try++ {
		// The salt is random, as counting up would make the thousandth link to one
		// URL try a thousand codes.
		text := req.URL
		if try > 0 {
			text += rand.Text()
		}
		high, low := murmur3.SeedStringSum128(binary.BigEndian.Uint64(seed[:]), binary.BigEndian.Uint64(seed[8:]), text)
		code := f.encode(high, low, f.length+try/triesPerLength)
		// An overfull Bloom filter reports every code as taken. After a few tries, the database decides.
		free, err := h.hint.Claim(ctx, link.Key{Domain: req.Domain.ID, Code: code})
		if err != nil || free || try >= triesPerLength {
			return code, err
		}
	}
}
