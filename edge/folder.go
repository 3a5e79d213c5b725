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

	"github.com/edgelink/edgelink/internal/datadir"
)

var idFormat = regexp.MustCompile(`^[a-z0-9]{1,64}$`)

// A folder is an edge's data folder, which one agent has at a time.
type folder struct {
	dir     string
	lock    *flock.Flock
	reserve *datadir.Reserve
	// id is the edge's identity. It belongs with the saved links: a receipt
	// speaks of what this folder can still answer.
	id string
}

func openFolder(dir string) (*folder, error) {
	if err := datadir.MakePrivate(dir); err != nil {
		return nil, fmt.Errorf("make the data folder: %w", err)
	}
	f := &folder{dir: dir, lock: flock.New(filepath.Join(dir, "lock"))}
	locked, err := f.lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("lock the data folder: %w", err)
	}
	if !locked {
		return nil, fmt.Errorf("another edge is running in %s", dir)
	}
	f.reserve = datadir.OpenReserve(dir)
	if err := f.identify(); err != nil {
		return nil, errors.Join(err, f.close())
	}
	return f, nil
}

func (f *folder) path(name string) string { return filepath.Join(f.dir, name) }

func (f *folder) identify() error {
	text, err := os.ReadFile(f.path("id"))
	if errors.Is(err, fs.ErrNotExist) {
		// Links saved under an identity that is gone are in no receipt.
		f.id = strings.ToLower(rand.Text())
		if err := os.RemoveAll(f.hotSet()); err != nil {
			return err
		}
		return renameio.WriteFile(f.path("id"), []byte(f.id+"\n"), 0o600, renameio.WithTempDir(f.dir))
	}
	if f.id = strings.TrimSpace(string(text)); err == nil && !idFormat.MatchString(f.id) {
		return fmt.Errorf("%s is damaged; delete it to start as a new edge", f.path("id"))
	}
	return err
}

// name tells apart the edges of one host, and of hosts that are made from one image.
func (f *folder) name() string {
	host, _ := os.Hostname()
	return fmt.Sprintf("%s-%.6s", cmp.Or(host, "edge"), f.id)
}

func (f *folder) hotSet() string { return f.path("hot-set") }

// forget makes the next start that of a new edge.
func (f *folder) forget() error { return os.Remove(f.path("id")) }

func (f *folder) close() error {
	f.reserve.Close()
	return f.lock.Close()
}
