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
	whole := plainjson.Encode(
		step{
			Position: position(1),
			Domains:  link.Domains{{ID: 1, Host: "sho.rt"}},
			Bans:     listed(nil),
			Put:      []link.Record{spam},
		},
	)
	f.Add(string(whole))
	f.Add(
		fmt.Sprintf(
			"%s\n%s",
			whole,
			plainjson.Encode(
				step{
					Position: position(2),
					Bans:     listed(link.Bans{{Pattern: "example.com"}}),
					Drop:     []link.Key{spam.Key},
				},
			),
		),
	)
	path := filepath.Join(f.TempDir(), "hot-set")
	f.Fuzz(func(t *testing.T, steps string) {
		file := []byte(journalMagic)
		for body := range strings.SplitSeq(steps, "\n") { // with right checksums, which a fuzzer would not find
			file = fmt.Appendf(file, "%08x %s\n", crc32.ChecksumIEEE([]byte(body)), body)
		}
		require.NoError(t, os.WriteFile(path, file, 0o600))

		s := openSet(t, path)
		require.LessOrEqual(t, s.Len(), s.cfg.Size)
		update := s.lua.update(s.whole(), s.cfg.Resolver.Bans(), s.cfg.Resolver.Domains())
		require.Equal(t, s.Len() == 0, update.Empty())
	})
}
