package hot

import (
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/plainjson"
)

func FuzzASavedSetThatIsTakenFitsAndCanBeGivenToNginx(f *testing.F) {
	first := plainjson.Encode(delta{
		Position: position(1),
		Domains:  link.Domains{{ID: 1, Host: "sho.rt"}},
		Bans:     nonNilBans(nil),
		Put:      []link.Record{spam},
	})
	second := plainjson.Encode(delta{
		Position: position(2),
		Bans:     nonNilBans(link.Bans{{Pattern: "example.com"}}),
		Drop:     []link.Key{spam.Key},
	})
	f.Add(string(first))
	f.Add(fmt.Sprintf("%s\n%s", first, second))
	path := filepath.Join(f.TempDir(), "hot-set")
	f.Fuzz(func(t *testing.T, deltas string) {
		file := []byte(journalMagic)
		for body := range strings.SplitSeq(deltas, "\n") { // A fuzzer would not find valid checksums by itself.
			file = fmt.Appendf(file, "%08x %s\n", crc32.ChecksumIEEE([]byte(body)), body)
		}
		require.NoError(t, os.WriteFile(path, file, 0o600))

		s := openSet(t, path)
		require.LessOrEqual(t, s.Len(), s.cfg.Size)
		update := s.lua.buildUpdate(s.snapshot(), s.cfg.Resolver.Bans(), s.cfg.Resolver.Domains())
		require.Equal(t, s.Len() == 0, update.Empty())
	})
}
