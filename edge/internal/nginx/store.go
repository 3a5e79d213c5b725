package nginx

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/edgelink/edgelink/edge/internal/store"
)

func (p *Process) storeDir() string { return p.path(p.cfg.StoreDir) }

// openStoreDir returns the link store's folder, for nginx to inherit.
func (p *Process) openStoreDir() (*os.File, error) {
	if err := os.MkdirAll(p.storeDir(), 0o700); err != nil {
		return nil, err
	}
	return os.Open(p.storeDir())
}

// shareStore lets the workers read the link store's files. A missing file is no error, because it only makes Lua leave
// all visits to the agent until the store has been repaired.
func (p *Process) shareStore() error {
	dir := p.storeDir()
	err := p.account.allow(permEnter, dir)
	if err == nil {
		err = p.account.allow(permRead, filepath.Join(dir, store.LinksFile), filepath.Join(dir, store.IndexFile))
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// hasLostStore reports whether the folder that nginx has inherited is no longer the link store's.
func (p *Process) hasLostStore() bool {
	if p.account == nil {
		return false
	}
	inherited, err := os.Stat(fmt.Sprintf("/proc/%d/fd/%d", p.pid.Load(), storeDirDescriptor))
	if err != nil {
		return false
	}
	present, err := os.Stat(p.storeDir())
	return errors.Is(err, fs.ErrNotExist) || err == nil && !os.SameFile(inherited, present)
}
