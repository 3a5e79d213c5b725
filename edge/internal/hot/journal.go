package hot

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/google/renameio/v2"

	"github.com/edgelink/edgelink/edge/internal/resolve"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/wire"
)

// journalMagic is the first line of the journal. Each following line is a delta: its CRC-32 in hex, a space and its
// JSON. The first deltas are a snapshot of the whole set and the others amend it, so a takedown costs one short
// append, whatever the size of the set.
const journalMagic = "edgelink hot set 1\n"

// recordsPerLine is how many records each line of a snapshot has.
const recordsPerLine = 128

// A delta is a change to the set. Once it is applied, the set is accurate as of its position in the change log.
type delta struct {
	wire.Position
	Lost      wire.Position `json:"lost,omitzero"`
	CurrentAt time.Time     `json:"current_at"`
	Domains   link.Domains  `json:"domains,omitempty"`
	Bans      *link.Bans    `json:"bans,omitempty"`
	Drop      []link.Key    `json:"drop,omitempty"`
	Put       []link.Record `json:"put,omitempty"`
}

// nonNilBans returns bans for a delta. An empty list must not be saved as null, which would be read as "no change".
func nonNilBans(bans link.Bans) *link.Bans { return new(append(link.Bans{}, bans...)) }

func (d delta) empty() bool { return d.Domains == nil && d.Bans == nil && len(d.Drop)+len(d.Put) == 0 }

func (d delta) line() []byte {
	body := plainjson.Encode(d)
	return fmt.Appendf(nil, "%08x %s\n", crc32.ChecksumIEEE(body), body)
}

// readJournal returns the deltas in the file, or none if the file does not exist.
func readJournal(path string) ([]delta, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	data, ok := bytes.CutPrefix(data, []byte(journalMagic))
	if !ok {
		return nil, errors.New("the file has an unknown format")
	}
	var deltas []delta
	for line := range bytes.Lines(data) {
		// A last line that a crash truncated was never acknowledged, so it is ignored. Any other damage may hide a
		// takedown, so it invalidates the whole file.
		line, whole := bytes.CutSuffix(line, []byte("\n"))
		if !whole {
			break
		}
		sum, body, _ := bytes.Cut(line, []byte(" "))
		var d delta
		if string(sum) != fmt.Sprintf("%08x", crc32.ChecksumIEEE(body)) || json.Unmarshal(body, &d) != nil {
			return nil, fmt.Errorf("line %d is damaged", len(deltas)+2)
		}
		deltas = append(deltas, d)
	}
	return deltas, nil
}

// replay returns the state that results from applying the deltas in order.
func replay(deltas []delta) resolve.State {
	var state resolve.State
	members := map[link.Key]link.Record{}
	for _, change := range deltas {
		state.Position = change.Position
		state.Lost = change.Lost
		if change.Domains != nil {
			state.Domains = change.Domains
		}
		if change.Bans != nil {
			state.Bans = *change.Bans
		}
		for _, key := range change.Drop {
			delete(members, key)
		}
		for _, rec := range change.Put {
			members[rec.Key] = rec
		}
	}
	state.Pinned = slices.Collect(maps.Values(members))
	return state
}

// A journal is the append-only file that holds the set. Every write is synced, so it survives a loss of power.
type journal struct {
	path string
	// file is nil if the next write must be a snapshot.
	file *os.File
	// snapshotSize is the size of the snapshot at the start of the file, and size is the size of the whole file.
	snapshotSize, size int
}

// needsCompaction reports whether the appended deltas outweigh the snapshot.
func (j *journal) needsCompaction() bool { return j.size > 2*j.snapshotSize+1<<20 }

func (j *journal) append(d delta) error {
	n, err := j.file.Write(d.line())
	j.size += n
	return errors.Join(err, j.file.Sync())
}

// rewrite atomically replaces the file with a snapshot, and opens it for appending.
func (j *journal) rewrite(whole delta) error {
	j.close()
	size, err := writeSnapshot(j.path, whole)
	if err != nil {
		return err
	}
	if err := j.syncDir(); err != nil {
		return err
	}
	j.snapshotSize = size
	j.size = size
	j.file, err = os.OpenFile(j.path, os.O_WRONLY|os.O_APPEND, 0)
	return err
}

// writeSnapshot writes a snapshot and returns its size. The snapshot is split into lines, so that the whole set is
// never encoded in memory at once.
func writeSnapshot(path string, whole delta) (int, error) {
	dir := filepath.Dir(path)
	file, err := renameio.NewPendingFile(path, renameio.WithPermissions(0o600), renameio.WithTempDir(dir))
	if err != nil {
		return 0, err
	}
	defer file.Cleanup() //nolint:errcheck // It only removes a file that was not finished.
	size, err := file.WriteString(journalMagic)
	if err != nil {
		return 0, err
	}
	for rest := whole.Put; ; {
		part := whole
		part.Put = rest[:min(len(rest), recordsPerLine)]
		n, err := file.Write(part.line())
		if err != nil {
			return 0, err
		}
		size += n
		rest = rest[len(part.Put):]
		if len(rest) == 0 {
			return size, file.CloseAtomicallyReplace()
		}
		whole.Domains = nil
		whole.Bans = nil
	}
}

// remove deletes the file durably. It works even on a full disk.
func (j *journal) remove() error {
	j.close()
	if err := os.Remove(j.path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return j.syncDir()
}

func (j *journal) syncDir() error {
	dir, err := os.Open(filepath.Dir(j.path))
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync()
}

func (j *journal) close() {
	if j.file != nil {
		_ = j.file.Close() // Every write has been synced.
		j.file = nil
	}
}
