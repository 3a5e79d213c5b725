package wire

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/bits-and-blooms/bloom/v3"
)

// A Snapshot is a Bloom filter of the key of every link that existed at one
// point of the change log, and perhaps of later ones.
//
// Its bytes are the magic line, Seq (big-endian), Epoch after its length in one
// byte, the filter in the library's own form, and the SHA-256 of all that.
type Snapshot struct {
	Epoch  string
	Seq    int64
	Filter *bloom.BloomFilter
}

const snapshotMagic = "edgelink filter 1\n"

// Encode returns the snapshot's bytes.
func (s Snapshot) Encode() ([]byte, error) {
	head := binary.BigEndian.AppendUint64([]byte(snapshotMagic), uint64(s.Seq))
	buf := bytes.NewBuffer(append(append(head, byte(len(s.Epoch))), s.Epoch...))
	if _, err := s.Filter.WriteTo(buf); err != nil {
		return nil, err
	}
	sum := sha256.Sum256(buf.Bytes())
	return append(buf.Bytes(), sum[:]...), nil
}

// DecodeSnapshot is the inverse of [Snapshot.Encode]. One lost bit would turn a
// real link into a 404, so nothing is read before the checksum has held.
func DecodeSnapshot(data []byte) (Snapshot, error) {
	end := len(data) - sha256.Size
	if end < 0 || sha256.Sum256(data[:end]) != [sha256.Size]byte(data[end:]) {
		return Snapshot{}, errors.New("the filter snapshot is damaged")
	}
	body, ok := bytes.CutPrefix(data[:end], []byte(snapshotMagic))
	if !ok || len(body) < 9 || len(body) < 9+int(body[8]) {
		return Snapshot{}, errors.New("the filter snapshot has an unknown format")
	}
	epoch, bits := body[9:9+int(body[8])], body[9+int(body[8]):]
	s := Snapshot{Epoch: string(epoch), Seq: int64(binary.BigEndian.Uint64(body)), Filter: new(bloom.BloomFilter)}
	if _, err := s.Filter.ReadFrom(bytes.NewReader(bits)); err != nil {
		return Snapshot{}, fmt.Errorf("read the filter snapshot: %w", err)
	}
	return s, nil
}
