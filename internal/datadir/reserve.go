package datadir

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"github.com/edgelink/edgelink/internal/loop"
)

const (
	// The reserve is many files, so that it holds inodes as well as blocks.
	reserveFiles, reserveFileBytes = 64, 64 << 10
	// A start needs no more than this: for SQLite's shared memory and log, nginx's files, sockets and a new log.
	startBytes, startInodes = 1 << 20, 16
	refillEvery             = 10 * time.Second
)

// A Reserve is room on the disk that a program holds back, so that it can start again when the disk is full.
// It is kept as well as the disk allows, and its failures stop nothing.
type Reserve struct {
	dir    string
	stop   context.CancelFunc
	refill sync.WaitGroup
}

// OpenReserve gives up as much of the reserve in dir as a start needs. Until [Reserve.Close], it then fills
// the reserve whenever the disk has room to spare.
func OpenReserve(dir string) *Reserve {
	ctx, stop := context.WithCancel(context.Background())
	r := &Reserve{dir: filepath.Join(dir, "reserve"), stop: stop}
	for i := reserveFiles - 1; i >= 0 && TooFullToStart(dir); i-- {
		_ = os.Remove(r.file(i)) // an earlier start may have used it
	}
	fillIfRoomy := func(context.Context) {
		if HasRoom(dir, 2*reserveFiles*reserveFileBytes, 2*reserveFiles) {
			r.fill()
		}
	}
	fillIfRoomy(ctx)
	r.refill.Go(func() { loop.Every(ctx, refillEvery, fillIfRoomy) })
	return r
}

// TooFullToStart reports whether the disk of dir lacks the room that a start needs.
func TooFullToStart(dir string) bool {
	return !HasRoom(dir, 0, startInodes) || IsFull(probe(dir, startBytes))
}

// Close takes back the room that the program has freed in stopping, before anything else does.
func (r *Reserve) Close() {
	r.stop()
	r.refill.Wait()
	r.fill()
}

func (r *Reserve) file(i int) string { return filepath.Join(r.dir, strconv.Itoa(i)) }

// fill writes the files that are missing or short, up to the first failure.
func (r *Reserve) fill() {
	if os.MkdirAll(r.dir, 0o700) != nil {
		return
	}
	for i := range reserveFiles {
		missing := reserveFileBytes
		if info, err := os.Stat(r.file(i)); err == nil {
			missing -= int(info.Size())
		}
		if missing <= 0 {
			continue
		}
		file, err := os.OpenFile(r.file(i), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
		if err != nil || writeRandom(file, missing) != nil {
			return
		}
	}
}
