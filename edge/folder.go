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
	"github.com/edgelink/edgelink/internal/gatewayapi"
)

// credentialFile holds the secret with which a joined edge proves its identity.
const credentialFile = "credential"

var idFormat = regexp.MustCompile(`^[a-z0-9]{1,64}$`)

// A dataFolder is an edge's data folder. A file lock keeps it to one agent at a time.
type dataFolder struct {
	dir     string
	lock    *flock.Flock
	reserve *datadir.Reserve
	// id is the edge's identity. It is stored with the saved links, because a receipt is a promise about what
	// an edge can still serve from this folder.
	id string
	// credential is empty unless the edge joins over HTTPS.
	credential string
}

func openDataFolder(cfg Config) (*dataFolder, error) {
	dir := cfg.Data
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
	if err := f.loadIdentity(cfg); err != nil {
		return nil, errors.Join(err, f.close())
	}
	if err := f.removeHotSetFile(); err != nil {
		return nil, errors.Join(err, f.close())
	}
	return f, nil
}

func (f *dataFolder) path(name string) string { return filepath.Join(f.dir, name) }

// loadIdentity reads the edge's id, or creates one on the first start. A joined edge's id follows from its credential.
func (f *dataFolder) loadIdentity(cfg Config) error {
	stored, err := f.readLine("id")
	if err != nil {
		return err
	}
	f.id = cmp.Or(stored, strings.ToLower(rand.Text()))
	if cfg.Join != "" {
		if err := f.loadCredential(cfg.JoinToken != ""); err != nil {
			return err
		}
		f.id = gatewayapi.EdgeID(f.credential)
	}
	if f.id == stored {
		return nil
	}
	// No receipt covers links that were saved under a former id, so they must not be served.
	if err := store.Discard(f.path(storeFolder)); err != nil {
		return err
	}
	return f.writeLine("id", f.id)
}

// loadCredential reads the credential, or creates one. It is saved before it is first used, so a join that is
// interrupted can be repeated.
func (f *dataFolder) loadCredential(hasToken bool) (err error) {
	f.credential, err = f.readLine(credentialFile)
	switch {
	case err != nil || f.credential != "":
		return err
	case !hasToken:
		return errors.New("an edge needs a join token for its first start; give it as EDGELINK_JOIN_TOKEN")
	}
	f.credential = strings.ToLower(rand.Text())
	return f.writeLine(credentialFile, f.credential)
}

// readLine returns the id or the credential in a file, or "" if there is no such file.
func (f *dataFolder) readLine(name string) (string, error) {
	text, err := os.ReadFile(f.path(name))
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	line := strings.TrimSpace(string(text))
	if !idFormat.MatchString(line) {
		return "", fmt.Errorf("%s is damaged; delete it to start as a new edge", f.path(name))
	}
	return line, nil
}

func (f *dataFolder) writeLine(name, line string) error {
	return renameio.WriteFile(f.path(name), []byte(line+"\n"), 0o600, renameio.WithTempDir(f.dir))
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
func (f *dataFolder) deleteID() error {
	return errors.Join(os.Remove(f.path("id")), os.RemoveAll(f.path(credentialFile)))
}

func (f *dataFolder) close() error {
	f.reserve.Close()
	return f.lock.Close()
}
