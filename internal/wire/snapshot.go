package wire

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"iter"

	"github.com/bits-and-blooms/bloom/v3"

	"github.com/edgelink/edgelink/internal/link"
)

// A Snapshot is a Bloom filter with the key of every link that existed at one
// position of the change log. It may also have the keys of later links.
//
// It also has the [FoldedEntry] of each link on a domain that has ignored case since Seq or earlier, unless the link's
// code is folded already.
//
// Its encoding is the magic line, Seq (big-endian), one byte with the length of Epoch, Epoch,
// the filter in the library's own format, and the SHA-256 of all those bytes.
type Snapshot struct {
	Epoch  string
	Seq    int64
	Filter *bloom.BloomFilter
}

const (
	snapshotMagic = "edgelink filter 1\n"
	maxHashes     = 64
)

// FoldedEntry returns the filter's entry for the links that have a folded key in another case. It is no link's key.
func FoldedEntry(folded link.Key) string { return "~" + folded.String() }

// FilterEntries yields the filter's entries for a link's key.
func FilterEntries(key link.Key, domains link.Domains) iter.Seq[string] {
	return func(yield func(string) bool) {
		if !yield(key.String()) {
			return
		}
		if d, _ := domains.ByID(key.Domain); d.IgnoresCase() && key.Folded() != key {
			yield(FoldedEntry(key.Folded()))
		}
	}
}

// Apply adds the changes that follow Seq, and returns about how many entries were new. The domains must be no older
// than the changes.
func (s *Snapshot) Apply(changes []Change, domains link.Domains) (added int64) {
	for _, c := range changes {
		s.Seq = c.Seq
		if c.Link == nil || !c.Link.Exists() {
			continue
		}
		for entry := range FilterEntries(c.Link.Key, domains) {
			if !s.Filter.TestOrAddString(entry) {
				added++
			}
		}
	}
	return added
}

// Encode returns the snapshot's bytes.
func (s Snapshot) Encode() ([]byte, error) {
	head := binary.BigEndian.AppendUint64([]byte(snapshotMagic), uint64(s.Seq))
	head = append(head, byte(len(s.Epoch)))
	head = append(head, s.Epoch...)
	buf := bytes.NewBuffer(head)
	if _, err := s.Filter.WriteTo(buf); err != nil {
		return nil, err
	}
	sum := sha256.Sum256(buf.Bytes())
	return append(buf.Bytes(), sum[:]...), nil
}

var errDamagedSnapshot = errors.New("the filter snapshot is damaged")

// ReadSnapshot is the inverse of [Snapshot.Encode]. It streams, so that a large filter is in memory only once.
// One lost bit would turn a real link into a 404, so it returns nothing unless the checksum matches.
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
	if _, err := io.ReadFull(body, epoch); err != nil || !hasValidFilterHeader(body, size) {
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

// hasValidFilterHeader checks the filter's header, which the library trusts blindly. The header has the filter's size,
// its number of hashes, and its size again.
func hasValidFilterHeader(filter *bufio.Reader, maxBytes int64) bool {
	var head struct{ Size, Hashes, Bits uint64 }
	next, _ := filter.Peek(binary.Size(head)) // A short read makes Decode fail.
	_, err := binary.Decode(next, binary.BigEndian, &head)
	return err == nil && head.Size == head.Bits && head.Hashes <= maxHashes && head.Size > 0 &&
		head.Size <= 8*uint64(maxBytes)
}
