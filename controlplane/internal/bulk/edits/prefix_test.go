package edits

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/controlplane/internal/bulk"
)

func TestAPrefixIsReplacedAndTheRestKept(t *testing.T) {
	// Each line is the old and the new prefix, and a destination before and after.
	const table = `a.test/sale   b.test/new       a.test/sale?u=a%2Bb+c&x#top   b.test/new?u=a%2Bb+c&x#top
		a.test/sale      a.test/new       a.test/sale/1?u=1     a.test/new/1?u=1
		a.test/sale      a.test/new       a.test/sale2?u=1      a.test/sale2?u=1
		a.test/sale      a.test/sale/27   a.test/sale/x?u=1     a.test/sale/27/x?u=1
		a.test/sale      a.test/sale?v=2  a.test/sale/x?u=1     a.test/sale/x?v=2&u=1
		a.test           a.test/en?v=2    a.test/x              a.test/en/x?v=2
		a.test/p-        a.test/q-        a.test/p-7            a.test/q-7
		a.test           b.test/shop      a.test/x/y?u=1        b.test/shop/x/y?u=1
		a.test           b.test/p.html    a.test/?u=1           b.test/p.html?u=1
		a.test           b.test           a.test.evil/          a.test.evil/
		a.test/sale      b.test           a.test/sale/x         b.test/x
		a.test/sale      a.test/new?v=2   a.test/sale?u=1       a.test/new?v=2&u=1
		a.test/sale      a.test/new?v=2   a.test/sale/x         a.test/new/x?v=2
		a.test/sale      a.test/#/new     a.test/sale?u=1#old   a.test/?u=1#/new
		a.test/p?c=1     a.test/q         a.test/p?c=1&u=2      a.test/q?u=2
		a.test/p?c=1     a.test/p?c=2     a.test/p?c=1&u=2      a.test/p?c=2&u=2
		a.test/p?c=1     a.test/p?c=2     a.test/p?c=10         a.test/p?c=10
		a.test/p?u=      a.test/q?id=     a.test/p?u=7&v=8      a.test/q?id=7&v=8
		a.test/p?u=      a.test/q         a.test/p?u=7&v=8      a.test/q?u=7&v=8
		a.test/#/old     a.test/#/new     a.test/#/old?u=1      a.test/#/new?u=1
		A.test/活动      a.test/new       a.test/%E6%B4%BB%E5%8A%A8?u=1   a.test/new?u=1`
	for line := range strings.Lines(table) {
		f := strings.Fields(line)
		r := &bulk.Replacement{From: f[0], To: f[1]}
		require.NoError(t, normalizeReplacement(r))
		assert.Equal(t, "https://"+f[3], replacePrefix(r, "https://"+f[2]), line)
		assert.Equal(t, "https://"+f[3], replacePrefix(r, "https://"+f[3]), "again: %s", line)
	}
}
