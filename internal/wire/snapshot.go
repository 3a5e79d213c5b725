package wire

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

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

const snapshotMagic, maxHashes = "edgelink filter 1\n", 64

// Apply adds the changes that follow Seq, and returns about how many keys were new.
func (s *Snapshot) Apply(changes []Change) (added int64) {
	for _, c := range changes {
		if c.Link != nil && c.Link.Exists() && !s.Filter.TestOrAddString(c.Link.Key.String()) {
			added++
		}
		s.Seq = c.Seq
	}
	return added
}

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

var errDamagedSnapshot = errors.New("the filter snapshot is damaged")

// ReadSnapshot is the inverse of [Snapshot.Encode], and holds no second copy of a large filter.
// One lost bit would turn a real link into a 404, so nothing is returned unless the checksum holds.
func ReadSnapshot(from io.Reader, size int64) (Snapshot, error) {
	sum := sha256.New()
	body := bufio.NewReader(io.TeeReader(io.LimitReader(from, size-sha256.Size), sum))
	var head struct {
		Magic      [len(snapshotMagic)]byte
		Seq        int64
		EpochBytes uint8
	}
	if err := binary.Read(body, binary.BigEndian, &head); err != nil || string(head.Magic[:]) != snapshotMagic {
		return Snapshot{}, errors.Join(errors.New("the filter snapshot has an unknown format"), err)
	}
	epoch := make([]byte, head.EpochBytes)
	if _, err := io.ReadFull(body, epoch); err != nil || !plausible(body, size) {
		return Snapshot{}, errors.Join(errDamagedSnapshot, err)
	}
	s := Snapshot{Epoch: string(epoch), Seq: head.Seq, Filter: new(bloom.BloomFilter)}
	if _, err := s.Filter.ReadFrom(body); err != nil {
		return Snapshot{}, fmt.Errorf("read the filter snapshot: %w", err)
	}
	if rest, err := io.ReadAll(from); err != nil || !bytes.Equal(rest, sum.Sum(nil)) {
		return Snapshot{}, errors.Join(errDamagedSnapshot, err)
	}
	return s, nil
}

// plausible checks what the library takes on trust: the filter's size, its number of
// hashes, and its size again, which go before the bits.
func plausible(filter *bufio.Reader, maxBytes int64) bool {
	var head struct{ Size, Hashes, Bits uint64 }
	next, _ := filter.Peek(binary.Size(head)) // too few fail below
	_, err := binary.Decode(next, binary.BigEndian, &head)
	return err == nil && head.Size == head.Bits && head.Hashes <= maxHashes && head.Size > 0 &&
		head.Size <= 8*uint64(maxBytes)
}
