package store

import (
	"bytes"
	"errors"
	"os"
)

// scrubBytes is how much of the mirror one check compares with the index.
const scrubBytes = 64 << 10

// A mirror is the file from which Lua reads the index. It is only a hint, and the agent never depends on it: Lua
// verifies the entry that a slot points to, so a torn, outdated or damaged slot only sends a visit to the agent.
type mirror struct {
	file *os.File
	// failed is true if an update could not be written.
	failed bool
	// scrubbedTo is the offset at which the next check begins.
	scrubbedTo int
}

// writeMirror writes all slots. It overwrites an existing file, which needs no free space. It never shortens the file,
// because a worker that has mapped the rest would crash.
func writeMirror(path string, slots []byte) (*mirror, error) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	if _, err := file.Write(slots); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &mirror{file: file}, nil
}

// update writes one slot. It does nothing if m is nil.
func (m *mirror) update(slot []byte, offset int) {
	if m == nil {
		return
	}
	if _, err := m.file.WriteAt(slot, int64(offset)); err != nil {
		m.failed = true
	}
}

// matches checks that the file is in place, and that its next part equals the slots.
func (m *mirror) matches(slots []byte) bool {
	if m.failed || !isInPlace(m.file, int64(len(slots))) {
		return false
	}
	want := slots[m.scrubbedTo:min(len(slots), m.scrubbedTo+scrubBytes)]
	got := make([]byte, len(want))
	_, err := m.file.ReadAt(got, int64(m.scrubbedTo))
	m.scrubbedTo = (m.scrubbedTo + len(want)) % len(slots)
	return err == nil && bytes.Equal(got, want)
}

func (m *mirror) close() {
	if m != nil {
		_ = m.file.Close() // The file is written anew at each start, so nothing can be lost.
	}
}

// isInPlace reports whether an open file has been neither deleted, nor replaced, nor cut to less than a size.
func isInPlace(file *os.File, size int64) bool {
	open, err := file.Stat()
	if err != nil {
		return false
	}
	named, err := os.Stat(file.Name())
	return err == nil && os.SameFile(open, named) && open.Size() >= size
}
