package store

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2"

	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/wire"
)

const (
	// A store of another formatVersion is discarded, and loaded again from the origin.
	formatVersion = 1
	// headerBytes is one disk sector, which is written either completely or not at all.
	headerBytes   = 512
	stateFileName = "state"
)

// A Checkpoint says for which point of the change log the store is correct.
type Checkpoint struct {
	Position wire.Position `json:"position"`
	// Lost is a position that the edge has seen and the database has lost, if there is one.
	Lost wire.Position `json:"lost,omitzero"`
	// CurrentAt is when the edge was last known to be up to date.
	CurrentAt time.Time `json:"current_at"`
}

// A header begins the links file. It is written only after the entries that it describes have been synced.
type header struct {
	Format int  `json:"format"`
	Salt   salt `json:"salt"`
	// StateVersion counts the writes of the state file.
	StateVersion int64 `json:"state"`
	Checkpoint
	Links    int      `json:"links"`
	MaxBytes int64    `json:"max_bytes"`
	Progress progress `json:"progress"`
}

// State is what an edge needs besides its links.
type State struct {
	Domains link.Domains `json:"domains"`
	Bans    link.Bans    `json:"bans"`
	// PrefixRulesSeq is the sequence number after which the prefix rules have not changed.
	PrefixRulesSeq int64 `json:"prefix_rules_seq,omitempty"`
}

// savedState is the contents of the state file.
type savedState struct {
	Salt    salt  `json:"salt"`
	Version int64 `json:"version"`
	// Position is ahead of the header's if the agent was stopped between the two writes.
	Position wire.Position `json:"position"`
	State
}

// stateFile tracks the state file. A restart discards the store unless that file exists.
type stateFile struct {
	State
	version int64
	// info describes the file as it was written.
	info fs.FileInfo
	// mayExist is false once the file is known to be gone, and outdated is true if it lacks a change.
	mayExist, outdated bool
}

// SetState replaces the state.
func (s *Store) SetState(state State) {
	s.state.State = state
	s.state.outdated = true
	s.RequireCommit()
}

// RequireCommit notes a change that no restart may undo. That includes a change to a link that the store lacks, or a
// restart could replay an older change to it.
func (s *Store) RequireCommit() { s.needsCommit = true }

// Durable reports whether no restart can bring back what has been changed or removed. Links that have only been added
// may still be lost, which is harmless.
func (s *Store) Durable() bool { return !s.needsCommit || !s.state.mayExist }

// Commit makes the store's contents durable, as of a checkpoint. If it cannot, it makes a restart discard the store, by
// deleting the state file. That works even on a full disk.
func (s *Store) Commit(c Checkpoint) error {
	err := s.commit(c)
	if err != nil && !s.Durable() {
		return errors.Join(err, s.removeState())
	}
	return err
}

func (s *Store) commit(c Checkpoint) error {
	if s.table == nil {
		return errors.New("the link store has no file")
	}
	if err := s.table.sync(); err != nil {
		s.dropTable()
		return err
	}
	h := header{
		Format:       formatVersion,
		Salt:         s.table.salt,
		StateVersion: s.state.version,
		Checkpoint:   c,
		Links:        s.table.index.count,
		MaxBytes:     s.cfg.MaxBytes,
		Progress:     s.progress,
	}
	if s.state.outdated || !s.state.mayExist {
		h.StateVersion++
		// Without a state file, the edge may have acknowledged changes beyond the old header. A new state file must not
		// make that header valid again.
		if !s.state.mayExist {
			if err := s.writeHeader(h, true); err != nil {
				return err
			}
		}
		if err := s.writeState(h); err != nil {
			return err
		}
	}
	// If links have only been added, losing this header just makes a restart drop them and fetch them again.
	if err := s.writeHeader(h, s.needsCommit); err != nil {
		return err
	}
	s.needsCommit = false
	return nil
}

func (s *Store) writeHeader(h header, durably bool) error {
	sector := make([]byte, headerBytes)
	copy(sector, encodeLine(h))
	if _, err := s.table.file.WriteAt(sector, 0); err != nil || !durably {
		return err
	}
	err := s.table.file.Sync()
	if err != nil {
		s.dropTable()
	}
	return err
}

// Flush syncs what has been written so far, so that the next [Store.Commit] is quick. It does not block changes.
func (s *Store) Flush() {
	s.mu.RLock()
	t := s.table
	needed := t != nil && t.unsynced.Load()
	s.mu.RUnlock()
	// The kernel reports a lost write only once, so the next commit must be told of it.
	if needed && t.file.Sync() != nil {
		t.syncFailed.Store(true)
	}
}

func (s *Store) writeState(h header) error {
	line := encodeLine(savedState{Salt: h.Salt, Version: h.StateVersion, Position: h.Position, State: s.state.State})
	s.state.mayExist = true
	s.state.outdated = true
	s.RequireCommit()
	if err := renameio.WriteFile(s.path(stateFileName), line, 0o600, renameio.WithTempDir(s.cfg.Dir)); err != nil {
		return err
	}
	if err := s.syncDir(); err != nil {
		return err
	}
	info, err := os.Stat(s.path(stateFileName))
	if err != nil {
		return err
	}
	s.state.info = info
	s.state.version = h.StateVersion
	s.state.outdated = false
	return nil
}

// checkState has the next commit write the state file again if somebody else has changed it.
func (s *Store) checkState() {
	written := s.state.info
	info, err := os.Stat(s.path(stateFileName))
	if err != nil || written == nil || !os.SameFile(info, written) || !info.ModTime().Equal(written.ModTime()) {
		s.state.outdated = true
	}
}

func (s *Store) removeState() error {
	if err := removeFile(s.path(stateFileName)); err != nil {
		return err
	}
	if err := s.syncDir(); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	s.state.mayExist = false
	return nil
}

func (s *Store) path(name string) string { return filepath.Join(s.cfg.Dir, name) }

func (s *Store) syncDir() error {
	dir, err := os.Open(s.cfg.Dir)
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync()
}

func removeFile(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// encodeLine returns a line with a CRC-32 in hex, a space, and the JSON of v.
func encodeLine(v any) []byte {
	body := plainjson.Encode(v)
	return fmt.Appendf(nil, "%08x %s\n", crc32.ChecksumIEEE(body), body)
}

// decodeLine reads what [encodeLine] wrote, and ignores the rest of data.
func decodeLine(data []byte, v any) error {
	line, _, _ := bytes.Cut(data, []byte("\n"))
	sum, body, _ := bytes.Cut(line, []byte(" "))
	if string(sum) != fmt.Sprintf("%08x", crc32.ChecksumIEEE(body)) {
		return errors.New("the checksum is wrong")
	}
	return json.Unmarshal(body, v)
}
