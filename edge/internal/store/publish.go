package store

import "math/rand/v2"

// A Layout is what Lua must know to read the store's files. The zero Layout means that Lua must not read them.
type Layout struct {
	// Version is random, and changes whenever the files must be opened again.
	Version uint32
	Salt    uint32
	// A key's hash is its CRC-32 times Multiplier. Its first slot is the hash without the lowest Shift bits.
	Multiplier uint32
	Shift      int
}

// Publish writes Lua's copy of the index if there is none, and returns the layout. Whenever the layout changes, Lua may
// be reading a file that is no longer updated. So no change may be acknowledged until nginx has the new layout.
func (s *Store) Publish() (Layout, error) {
	if s.table == nil {
		return Layout{}, nil
	}
	x := s.table.index
	if x.mirror != nil {
		return s.layout, nil
	}
	var err error
	x.mirror, err = writeMirror(s.path(IndexFile), x.slots)
	if err != nil {
		return Layout{}, err
	}
	s.layout = Layout{Version: rand.Uint32(), Salt: uint32(s.table.salt), Multiplier: x.multiplier, Shift: x.shift()}
	return s.layout, nil
}

// ScrubIndex checks a part of Lua's copy of the index. If it is damaged, the next [Store.Publish] writes it again.
func (s *Store) ScrubIndex() {
	if s.table == nil {
		return
	}
	x := s.table.index
	if x.mirror != nil && !x.mirror.matches(x.slots) {
		s.cfg.Log.Warn("the link store's index is damaged, writing it again")
		x.mirror.close()
		x.mirror = nil
	}
}
