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
	// The reserve consists of many files, so that it holds inodes as well as blocks.
	reserveFiles     = 64
	reserveFileBytes = 64 << 10

	// Starting needs at most this much, for SQLite's shared memory and WAL, nginx's files, sockets and a new log.
	startBytes  = 1 << 20
	startInodes = 16

	refillInterval = 10 * time.Second
)

// A Reserve is a set of ballast files, which a program deletes in order to start when the disk is full.
// It is best effort: failures to write it are ignored.
type Reserve struct {
	dir    string
	stop   context.CancelFunc
	refill sync.WaitGroup
}

// OpenReserve deletes as much of the reserve in dir as the program needs to start. Until [Reserve.Close], it then
// refills the reserve whenever the disk has space to spare.
func OpenReserve(dir string) *Reserve {
	ctx, stop := context.WithCancel(context.Background())
	r := &Reserve{dir: filepath.Join(dir, "reserve"), stop: stop}
	for i := reserveFiles - 1; i >= 0 && TooFullToStart(dir); i-- {
		_ = os.Remove(r.file(i)) // An earlier start may have deleted the file already.
	}
	fillIfRoomy := func(context.Context) {
		if HasRoom(dir, 2*reserveFiles*reserveFileBytes, 2*reserveFiles) {
			r.fill()
		}
	}
	fillIfRoomy(ctx)
	r.refill.Go(func() { loop.Every(ctx, refillInterval, fillIfRoomy) })
	return r
}

// TooFullToStart reports whether the disk of dir lacks the room that a start needs.
func TooFullToStart(dir string) bool {
	return !HasRoom(dir, 0, startInodes) || IsFull(probe(dir, startBytes))
}

// Close stops the refilling, and fills the reserve once more. That claims the space that the program has freed
// while stopping, before another process takes it.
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
