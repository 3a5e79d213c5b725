package edge

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"

	"github.com/edgelink/edgelink/edge/internal/store"
	"github.com/edgelink/edgelink/internal/datadir"
)

var idFormat = regexp.MustCompile(`^[a-z0-9]{1,64}$`)

// A dataFolder is an edge's data folder. A file lock keeps it to one agent at a time.
type dataFolder struct {
	dir     string
	lock    *flock.Flock
	reserve *datadir.Reserve
	// id is the edge's identity. It is stored with the saved links, because a receipt is a promise about what
	// an edge can still serve from this folder.
	id string
}

func openDataFolder(dir string) (*dataFolder, error) {
	if err := datadir.MakePrivate(dir); err != nil {
		return nil, fmt.Errorf("make the data folder: %w", err)
	}
	f := &dataFolder{dir: dir, lock: flock.New(filepath.Join(dir, "lock"))}
	locked, err := f.lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("lock the data folder: %w", err)
	}
	if !locked {
		return nil, fmt.Errorf("another edge is running in %s", dir)
	}
	f.reserve = datadir.OpenReserve(dir)
	if err := f.loadID(); err != nil {
		return nil, errors.Join(err, f.close())
	}
	if err := f.removeHotSetFile(); err != nil {
		return nil, errors.Join(err, f.close())
	}
	return f, nil
}

func (f *dataFolder) path(name string) string { return filepath.Join(f.dir, name) }

// loadID reads the edge's id, or creates one on the first start.
func (f *dataFolder) loadID() error {
	text, err := os.ReadFile(f.path("id"))
	if errors.Is(err, fs.ErrNotExist) {
		// No receipt covers links that were saved under a former id, so they must not be served.
		f.id = strings.ToLower(rand.Text())
		if err := store.Discard(f.path(storeFolder)); err != nil {
			return err
		}
		return renameio.WriteFile(f.path("id"), []byte(f.id+"\n"), 0o600, renameio.WithTempDir(f.dir))
	}
	if err != nil {
		return err
	}
	f.id = strings.TrimSpace(string(text))
	if !idFormat.MatchString(f.id) {
		return fmt.Errorf("%s is damaged; delete it to start as a new edge", f.path("id"))
	}
	return nil
}

// defaultName includes the start of the id, to tell apart edges on one host or on hosts cloned from one image.
func (f *dataFolder) defaultName() string {
	host, _ := os.Hostname()
	return fmt.Sprintf("%s-%.6s", cmp.Or(host, "edge"), f.id)
}

// removeHotSetFile deletes the file in which the first release saved its hot set. If that release has run here since
// the link store was written, the store lacks changes that the edge has acknowledged, so it is deleted first.
func (f *dataFolder) removeHotSetFile() error {
	path := f.path("hot-set")
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err := store.Discard(f.path(storeFolder)); err != nil {
		return err
	}
	return os.Remove(path)
}

// deleteID makes the next start from this folder register as a new edge.
func (f *dataFolder) deleteID() error { return os.Remove(f.path("id")) }

func (f *dataFolder) close() error {
	f.reserve.Close()
	return f.lock.Close()
}
