package store

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzADamagedStoreOpensWithOnlyRightRecords(f *testing.F) {
	f.Add(uint16(600), []byte("damage"))
	f.Add(uint16(516), []byte{0xff, 0xff, 0x0f, 0})
	f.Fuzz(func(t *testing.T, offset uint16, damage []byte) {
		s := newFixture(t, 1<<20)
		s.create(50)
		s.load()
		data := s.file(LinksFile)
		copy(data[int(offset)%len(data):], damage)
		s.writeFile(LinksFile, data)
		s.restart()
		s.stored(s.links)
		s.load()
		require.Equal(t, 50, s.stored(s.links))
	})
}
