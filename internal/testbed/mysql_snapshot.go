package testbed

import (
	"os"
	"path/filepath"
)

// Snapshot copies the running server's files as a crash would leave them. rewind kills the server and puts the
// copy in place. The next start then lacks the commits since the snapshot, like a lagging replica after a failover.
func (m *MySQL) Snapshot() (rewind func() error, _ error) {
	data := filepath.Join(m.dir, "data")
	snapshot := filepath.Join(m.dir, "snapshot")
	m.Freeze()
	defer m.Thaw()
	if err := os.CopyFS(snapshot, os.DirFS(data)); err != nil {
		return nil, err
	}
	return func() error {
		m.Kill()
		if err := os.RemoveAll(data); err != nil {
			return err
		}
		return os.Rename(snapshot, data)
	}, nil
}
