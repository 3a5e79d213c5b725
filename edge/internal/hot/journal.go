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

// The saved set is this line, then one step a line: its CRC-32 in hex, a space
// and its JSON. The first steps have the whole set and the others amend it, so a
// takedown costs one short append, whatever the size of the set.
const journalMagic = "edgelink hot set 1\n"

// recordsPerLine is how many records a line has when the whole set is written.
const recordsPerLine = 128

// A step is a change to the set. After it, the set is right as of Seq.
type step struct {
	wire.Position
	Lost      wire.Position `json:"lost,omitzero"`
	CurrentAt time.Time     `json:"current_at"`
	Domains   link.Domains  `json:"domains,omitempty"`
	Bans      *link.Bans    `json:"bans,omitempty"`
	Drop      []link.Key    `json:"drop,omitempty"`
	Put       []link.Record `json:"put,omitempty"`
}

// listed keeps an empty list from being saved as null, which would read as no change.
func listed(bans link.Bans) *link.Bans { return new(append(link.Bans{}, bans...)) }

func (s step) empty() bool { return s.Domains == nil && s.Bans == nil && len(s.Drop)+len(s.Put) == 0 }

func (s step) line() []byte {
	body := plainjson.Encode(s)
	return fmt.Appendf(nil, "%08x %s\n", crc32.ChecksumIEEE(body), body)
}

// readJournal returns the steps of the file, which need not exist.
func readJournal(path string) ([]step, error) {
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
	var steps []step
	for line := range bytes.Lines(data) {
		// A line that a crash cut short was never acknowledged. Any other damage
		// may hide a takedown, and spoils the whole file.
		line, whole := bytes.CutSuffix(line, []byte("\n"))
		if !whole {
			break
		}
		sum, body, _ := bytes.Cut(line, []byte(" "))
		var s step
		if string(sum) != fmt.Sprintf("%08x", crc32.ChecksumIEEE(body)) || json.Unmarshal(body, &s) != nil {
			return nil, fmt.Errorf("line %d is damaged", len(steps)+2)
		}
		steps = append(steps, s)
	}
	return steps, nil
}

// replay returns the state after the steps.
func replay(steps []step) resolve.State {
	var state resolve.State
	members := map[link.Key]link.Record{}
	for _, st := range steps {
		state.Position = st.Position
		state.Lost = st.Lost
		if st.Domains != nil {
			state.Domains = st.Domains
		}
		if st.Bans != nil {
			state.Bans = *st.Bans
		}
		for _, key := range st.Drop {
			delete(members, key)
		}
		for _, rec := range st.Put {
			members[rec.Key] = rec
		}
	}
	state.Pinned = slices.Collect(maps.Values(members))
	return state
}

// A journal writes the file. What it has written survives a loss of power.
type journal struct {
	path string
	// file is nil while the file does not hold the set.
	file       *os.File
	base, size int
}

// bloated reports whether the amendments outweigh the set.
func (j *journal) bloated() bool { return j.size > 2*j.base+1<<20 }

func (j *journal) append(s step) error {
	n, err := j.file.Write(s.line())
	j.size += n
	return errors.Join(err, j.file.Sync())
}

func (j *journal) rewrite(whole step) error {
	j.close()
	size, err := replaceFile(j.path, whole)
	if err != nil {
		return err
	}
	if err := j.syncDir(); err != nil {
		return err
	}
	j.base = size
	j.size = size
	j.file, err = os.OpenFile(j.path, os.O_WRONLY|os.O_APPEND, 0)
	return err
}

// replaceFile writes the set in several steps, so that it is never in memory a second time, and returns its size.
func replaceFile(path string, whole step) (size int, _ error) {
	file, err := renameio.NewPendingFile(
		path,
		renameio.WithPermissions(0o600),
		renameio.WithTempDir(filepath.Dir(path)),
	)
	if err != nil {
		return 0, err
	}
	defer file.Cleanup() //nolint:errcheck // It only removes a file that was not finished.
	if size, err = file.WriteString(journalMagic); err != nil {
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

// remove works on a full disk too.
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
		_ = j.file.Close() // every write was synced
		j.file = nil
	}
}
