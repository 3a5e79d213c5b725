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

// hashed derives a code from the URL. The seed is the workspace's secret, or else
// anyone could work out whether a URL has been shortened, and where a protected
// link leads.
type hashed struct {
	secret string
	hint   *bloom.Hint
}

func (h hashed) code(ctx context.Context, w Wish, f format) (string, error) {
	seed := sha256.Sum256(fmt.Append(nil, h.secret, w.Workspace))
	for try := w.Refused; ; try++ {
		// The salt is random, as counting up would make the thousandth link to one
		// URL try a thousand codes.
		text := w.URL
		if try > 0 {
			text += rand.Text()
		}
		high, low := murmur3.SeedStringSum128(binary.BigEndian.Uint64(seed[:]), binary.BigEndian.Uint64(seed[8:]), text)
		code := f.write(high, low, f.length+try/triesPerLength)
		// A filter that is too full says no to all, and then the database decides.
		if free, err := h.hint.Claim(
			ctx,
			link.Key{Domain: w.Domain.ID, Code: code},
		); err != nil || free ||
			try >= triesPerLength {
			return code, err
		}
	}
}
