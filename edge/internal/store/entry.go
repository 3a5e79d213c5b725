package store

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"hash/crc32"
	"math"
	"strings"
	"time"

	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/packed"
	"github.com/edgelink/edgelink/internal/plainjson"
)

// An entry has two parts. Lua reads and verifies only the first, the replay part: these little-endian fields, and then
// the ban tags, the link's name in the access log, the replay's metadata and the replay's target. The record follows,
// in the encoding of package packed, and then a checksum of the whole entry.
//
// lua/edgelink/store.lua declares the same fields. A change to the layout needs a new formatVersion.
const (
	replayChecksumAt = 0  // uint32, over the rest of the replay part
	sizeAt           = 4  // uint32, of the whole entry
	untilAt          = 8  // float64, in Unix seconds, or zero for never
	replaySizeAt     = 16 // uint16
	nameSizeAt       = 18 // uint16
	metadataSizeAt   = 20 // uint16
	kindAt           = 22 // uint8
	hotAt            = 23 // uint8
	keyOffsetAt      = 24 // uint8, the offset of the key in the name
	tagCountAt       = 25 // uint8
	tagsAt           = 26 // uint16 each
)

const (
	checksumBytes = 4
	// maxReplayBytes is enough for the longest code and URL. Lua verifies a replay on every visit, so it is cheaper to
	// leave a larger one to the agent.
	maxReplayBytes = 16 << 10
	// A link whose entry is larger than maxEntryBytes is not stored.
	maxEntryBytes = 1 << 20
)

// These are the bits of a record's flags.
const (
	flagDisabled = 1 << iota
	flagUsedUp
	// flagURLIsTarget saves the space of a second copy of the URL.
	flagURLIsTarget
	// flagForwardsPath repeats a part of the behaviour, so that a scan need not decode that.
	flagForwardsPath
)

var le = binary.LittleEndian

// A salt is a random number that each checksum of one file is combined with. It keeps a link's text, or the remains of
// another file, from being taken for an entry.
type salt uint32

func (s salt) checksum(data []byte) uint32 { return crc32.ChecksumIEEE(data) ^ uint32(s) }

// An entry is the verified encoding of one link.
type entry []byte

func encodeEntry(s salt, rec link.Record, hot bool, r replay) entry {
	name := rec.LogName()
	tags := rec.BanTags()
	if len(tags) > math.MaxUint8 || tagsAt+2*len(tags)+len(name)+len(r.metadata)+len(r.target) > maxReplayBytes {
		r = replay{kind: viaAgent}
		tags = nil
	}
	e := make([]byte, tagsAt, 256)
	for _, tag := range tags {
		e = le.AppendUint16(e, uint16(tag))
	}
	e = append(e, name...)
	e = append(e, r.metadata...)
	e = append(e, r.target...)
	replaySize := len(e)
	e = appendRecord(e, rec, r.target)

	le.PutUint32(e[sizeAt:], uint32(len(e)+checksumBytes))
	if !r.until.IsZero() {
		le.PutUint64(e[untilAt:], math.Float64bits(float64(r.until.UnixMilli())/1000))
	}
	le.PutUint16(e[replaySizeAt:], uint16(replaySize))
	le.PutUint16(e[nameSizeAt:], uint16(len(name)))
	le.PutUint16(e[metadataSizeAt:], uint16(len(r.metadata)))
	e[kindAt] = byte(r.kind)
	if hot {
		e[hotAt] = 1
	}
	e[keyOffsetAt] = byte(strings.IndexByte(name, ':') + 1)
	e[tagCountAt] = byte(len(tags))
	le.PutUint32(e[replayChecksumAt:], s.checksum(e[sizeAt:replaySize]))
	return le.AppendUint32(e, s.checksum(e))
}

func appendRecord(w packed.Writer, rec link.Record, target string) []byte {
	var flags int64
	if rec.Disabled {
		flags |= flagDisabled
	}
	if rec.UsedUp {
		flags |= flagUsedUp
	}
	if rec.ForwardsPath() {
		flags |= flagForwardsPath
	}
	if rec.URL == target {
		flags |= flagURLIsTarget
		rec.URL = ""
	}
	var behaviour []byte
	if rec.Behaviour != nil {
		behaviour = plainjson.Encode(rec.Behaviour)
	}
	w.Int(rec.Seq)
	w.Int(flags)
	w.Int(rec.ExpiresAt)
	w.Int(int64(rec.Moderation))
	w.Int(rec.Workspace)
	w.Int(rec.Creator)
	w.Int(rec.APIKey)
	w.Text(rec.URL)
	w.Bytes(behaviour)
	return w
}

// declaredSize returns the size that the entry at the start of data claims to have, or zero if no entry can have it.
func declaredSize(data []byte) int {
	if len(data) < tagsAt {
		return 0
	}
	size := le.Uint32(data[sizeAt:])
	if size < tagsAt+checksumBytes || size > maxEntryBytes {
		return 0
	}
	return int(size)
}

// verifyEntry returns the entry at the start of data, if there is an undamaged one.
func verifyEntry(s salt, data []byte) (entry, bool) {
	size := declaredSize(data)
	if size == 0 || size > len(data) {
		return nil, false
	}
	e := entry(data[:size])
	body := e[:size-checksumBytes]
	if le.Uint32(e[len(body):]) != s.checksum(body) {
		return nil, false
	}
	inBounds := e.nameAt()+int(e[keyOffsetAt]) <= e.metadataAt() && e.targetAt() <= e.recordAt() &&
		e.recordAt() <= len(body)
	return e, inBounds
}

func (e entry) nameAt() int     { return tagsAt + 2*int(e[tagCountAt]) }
func (e entry) metadataAt() int { return e.nameAt() + int(le.Uint16(e[nameSizeAt:])) }
func (e entry) targetAt() int   { return e.metadataAt() + int(le.Uint16(e[metadataSizeAt:])) }
func (e entry) recordAt() int   { return int(le.Uint16(e[replaySizeAt:])) }

// key returns the link's [link.Key.String].
func (e entry) key() []byte { return e[e.nameAt()+int(e[keyOffsetAt]) : e.metadataAt()] }

func (e entry) isHot() bool { return e[hotAt] != 0 }

// until returns when the replay ends, or zero.
func (e entry) until() time.Time {
	seconds := math.Float64frombits(le.Uint64(e[untilAt:]))
	if seconds == 0 {
		return time.Time{}
	}
	return time.UnixMilli(int64(math.Round(seconds * 1000)))
}

func (e entry) seq() int64 { return packed.NewReader(e[e.recordAt():]).Int() }

func (e entry) forwardsPath() bool {
	r := packed.NewReader(e[e.recordAt():])
	r.Int() // The sequence number precedes the flags.
	return r.Int()&flagForwardsPath != 0
}

func (e entry) linkID() int64 {
	id, _, _ := link.ParseLogName(string(e[e.nameAt():e.metadataAt()]))
	return id
}

func (e entry) record() (rec link.Record, _ error) {
	var named bool
	rec.ID, rec.Key, named = link.ParseLogName(string(e[e.nameAt():e.metadataAt()]))
	if !named {
		return link.Record{}, packed.ErrDamaged
	}
	r := packed.NewReader(e[e.recordAt() : len(e)-checksumBytes])
	rec.Seq = r.Int()
	flags := r.Int()
	rec.Disabled = flags&flagDisabled != 0
	rec.UsedUp = flags&flagUsedUp != 0
	rec.ExpiresAt = r.Int()
	rec.Moderation = link.ModerationState(r.Int())
	rec.Workspace = r.Int()
	rec.Creator = r.Int()
	rec.APIKey = r.Int()
	rec.URL = string(r.Bytes())
	if flags&flagURLIsTarget != 0 {
		rec.URL = string(e[e.targetAt():e.recordAt()])
	}
	var behaviourErr error
	if behaviour := r.Bytes(); len(behaviour) > 0 {
		behaviourErr = json.Unmarshal(behaviour, &rec.Behaviour)
	}
	return rec, errors.Join(r.Finish(), behaviourErr)
}
