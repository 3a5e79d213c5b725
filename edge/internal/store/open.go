package store

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"slices"

	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/wire"
)

// Saved is what an earlier run has left in a store.
type Saved struct {
	Checkpoint
	State
	// StateAt is the position at which the state was saved. It may be ahead of the checkpoint's.
	StateAt wire.Position
	// Hot has the records of the hot set.
	Hot []link.Record
	// ForwardsPaths is true if any of the links does.
	ForwardsPaths bool
	// PrefixRules is nil if none were saved. They may be outdated.
	PrefixRules *PrefixRules
}

// Open opens the store in a folder. If nothing usable was saved there, the result is nil and the store is empty.
func Open(cfg Config) (*Store, *Saved) {
	s := &Store{cfg: cfg, state: stateFile{mayExist: true}}
	saved, err := s.restore()
	if err == nil {
		return s, saved
	}
	if !errors.Is(err, fs.ErrNotExist) {
		cfg.Log.Warn("starting with an empty link store", "folder", cfg.Dir, "error", err)
	}
	s.dropTable()
	return s, nil
}

// Discard deletes the files of a store that is not open.
func Discard(dir string) error {
	s := &Store{cfg: Config{Dir: dir}, state: stateFile{mayExist: true}}
	return s.Delete()
}

func (s *Store) restore() (*Saved, error) {
	info, err := os.Stat(s.path(stateFileName))
	if err != nil {
		return nil, err
	}
	text, err := os.ReadFile(s.path(stateFileName))
	if err != nil {
		return nil, err
	}
	var state savedState
	if err := decodeLine(text, &state); err != nil {
		return nil, fmt.Errorf("read the state file: %w", err)
	}
	file, err := os.OpenFile(s.path(LinksFile), os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	h, err := s.readHeader(file, state)
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	x, err := newIndex(h.Salt, h.Links)
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	s.table = &table{file: file, salt: h.Salt, index: x, space: space{end: firstCell}}
	saved := &Saved{Checkpoint: h.Checkpoint, State: state.State, StateAt: state.Position}
	saved.PrefixRules = s.readPrefixRules()
	if err := s.table.scan(saved); err != nil {
		return nil, err
	}
	s.state = stateFile{State: state.State, version: state.Version, info: info, mayExist: true}
	s.progress = h.Progress
	if s.table.index.count < h.Links || h.MaxBytes != s.cfg.MaxBytes {
		s.progress = newPass()
	}
	return saved, nil
}

// readHeader returns the header of the links file, if that file belongs to the state file.
func (s *Store) readHeader(file *os.File, state savedState) (h header, _ error) {
	sector := make([]byte, headerBytes)
	if _, err := file.ReadAt(sector, 0); err != nil {
		return h, fmt.Errorf("read the header: %w", err)
	}
	if err := decodeLine(sector, &h); err != nil {
		return h, fmt.Errorf("read the header: %w", err)
	}
	info, err := file.Stat()
	switch {
	case err != nil:
		return h, err
	case h.Format != formatVersion:
		return h, errors.New("the store has the format of another release")
	case h.Salt != state.Salt || h.StateVersion > state.Version:
		return h, errors.New("the store's files do not belong together")
	case h.MaxBytes > s.cfg.MaxBytes && info.Size() > s.cfg.MaxBytes:
		return h, errors.New("the store is larger than its new size limit")
	}
	return h, nil
}

// scan builds the index and the map of free space from the file, and fills in what saved says about the links. It
// erases whatever is not an entry, and the entries after the saved position, because they may come from commits that
// the database has since lost.
func (t *table) scan(saved *Saved) error {
	reader := bufio.NewReaderSize(io.NewSectionReader(t.file, firstCell.offset(), 2*MaxBytes), 2*maxEntryBytes)
	var hotKeys [][]byte
	for at := firstCell; ; {
		e, data, err := peekCells(reader, t.salt)
		if err != nil {
			return err
		}
		if len(data) == 0 {
			break
		}
		n := cellsFor(len(data))
		t.space.extend(at + n)
		switch {
		case e != nil && e.seq() <= saved.Position.Seq:
			err = t.adopt(at, e)
			t.sweep.note(e.until())
			saved.ForwardsPaths = saved.ForwardsPaths || e.forwardsPath()
			if e.isHot() {
				hotKeys = append(hotKeys, slices.Clone(e.key()))
			}
		case len(data) < cellBytes || slices.Max(data) != 0:
			err = t.write(at, make(entry, len(data)))
		}
		if err != nil {
			return err
		}
		if len(data) < cellBytes { // The file ended within this cell.
			break
		}
		_, _ = reader.Discard(len(data)) // The bytes are in the buffer.
		at += n
	}
	for _, key := range hotKeys {
		if e := t.get(key); e != nil {
			rec, err := e.record()
			if err != nil {
				return err
			}
			saved.Hot = append(saved.Hot, rec)
		}
	}
	// The last agent may have been killed before it synced what it had removed.
	t.unsynced.Store(true)
	return t.sync()
}

// peekCells returns the next entry and its cells. If no entry begins here, it returns nil and one cell, which is short
// or empty at the end of the file.
func peekCells(reader *bufio.Reader, s salt) (_ entry, cells []byte, _ error) {
	cells, err := reader.Peek(cellBytes)
	if size := declaredSize(cells); err == nil && size > 0 {
		cells, err = reader.Peek(int(cellsFor(size).offset()))
		if e, ok := verifyEntry(s, cells); ok && err == nil {
			return e, cells, nil
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return nil, cells[:min(len(cells), cellBytes)], err
}

// adopt adds an entry that is already in the file. After a loss of power a key may have two, and the newer one stays.
func (t *table) adopt(at cell, e entry) error {
	other, err := t.locate(e.key())
	if err != nil {
		return err
	}
	if other.entry != nil && other.entry.seq() >= e.seq() {
		return t.write(at, make(entry, len(e)))
	}
	if other.entry != nil {
		if err := t.remove(other.hash, other.at); err != nil {
			return err
		}
	}
	if err := t.growIndex(); err != nil {
		return err
	}
	t.space.take(at, cellsFor(len(e)))
	t.index.insert(other.hash, at)
	return nil
}

// Clear removes all links. If it cannot create a new file, [Store.Repair] tries again.
func (s *Store) Clear() error {
	if err := s.Delete(); err != nil {
		return err
	}
	return s.create()
}

// Repair replaces the files that have been deleted or cut short. It reports whether the store has begun anew, in which
// case the caller must put the hot links again.
func (s *Store) Repair() (renewed bool, _ error) {
	if s.table != nil && isInPlace(s.table.file, s.table.space.end.offset()) {
		s.checkState()
		return false, nil
	}
	if s.table != nil {
		s.cfg.Log.Warn("the link store's file has been deleted or cut short, loading its links again")
	}
	err := s.Clear()
	return err == nil, err
}

// create begins an empty links file. It is always a new file, because nginx may have mapped the old one.
func (s *Store) create() error {
	if err := os.MkdirAll(s.cfg.Dir, 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(s.path(LinksFile), os.O_CREATE|os.O_EXCL|os.O_RDWR, 0o600)
	if err != nil {
		return err
	}
	if _, err := file.Write(make([]byte, headerBytes)); err != nil {
		return errors.Join(err, file.Close())
	}
	t := &table{file: file, salt: salt(rand.Uint32()), space: space{end: firstCell}}
	t.index, err = newIndex(t.salt, 0)
	if err != nil {
		return errors.Join(err, file.Close())
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.table = t
	s.progress = newPass()
	s.evictor = evictor{}
	s.diskCheckAt = 0
	return nil
}

// Delete closes the files and deletes them. The state file goes first, which makes a restart ignore the others.
func (s *Store) Delete() error {
	s.dropTable()
	if s.state.mayExist {
		if err := s.removeState(); err != nil {
			return err
		}
	}
	return errors.Join(
		removeFile(s.path(LinksFile)),
		removeFile(s.path(IndexFile)),
		removeFile(s.path(prefixRulesFileName)),
	)
}

// dropTableLocked stops using the table. The caller must hold s.mu.
func (s *Store) dropTableLocked() {
	if s.table != nil {
		s.table.close()
		s.table = nil
	}
}

func (s *Store) dropTable() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.dropTableLocked()
}

// Close closes the files. It does not commit.
func (s *Store) Close() { s.dropTable() }
