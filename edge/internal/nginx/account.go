package nginx

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"runtime"
	"strconv"
)

// inheritedLogDir is the access log's folder, as the second file that nginx inherits from the agent.
const inheritedLogDir = "/proc/self/fd/4"

// An account is the user and the group that the workers run as when the agent is root. A nil one stands for the
// agent's own.
//
// The edge's folder stays closed to the account, and so do those above it. The workers reach nginx's folder as
// their working directory, and the access log's folder through a descriptor. In those two, their group may use
// only what they need.
type account struct {
	User, Group string
	gid         int
}

// A right is the mode of a file or a folder: the agent's part, and what the workers' group gets besides.
type right struct{ agent, workers fs.FileMode }

var (
	enter = right{agent: 0o700, workers: 0o010}
	read  = right{agent: 0o600, workers: 0o040}
	write = right{agent: 0o600, workers: 0o020}
)

// findAccount returns nil unless the agent is root, as only root can give the workers another account.
func findAccount(name string) (*account, error) {
	if os.Geteuid() != 0 {
		if own, err := user.Current(); name != "" && (err != nil || own.Username != name) {
			return nil, fmt.Errorf("only root can run nginx's workers as %q; leave out --nginx-user", name)
		}
		return nil, nil
	}
	if runtime.GOOS != "linux" {
		return nil, errors.New("on this system nginx's workers would be root; run the edge as an ordinary user")
	}
	u, err := user.Lookup(cmp.Or(name, "nobody"))
	if err != nil {
		return nil, fmt.Errorf("find the account for nginx's workers, which --nginx-user names: %w", err)
	}
	group, err := user.LookupGroupId(u.Gid)
	if err != nil {
		return nil, fmt.Errorf("find the group of %s, for nginx's workers: %w", u.Username, err)
	}
	gid, err := strconv.Atoi(u.Gid)
	return &account{User: u.Username, Group: group.Name, gid: gid}, err
}

// pathToLog returns how the workers reach the access log, which is given relative to nginx's folder.
func (a *account) pathToLog(path string) string {
	if a == nil {
		return path
	}
	return filepath.Join(inheritedLogDir, filepath.Base(path))
}

// allow gives the workers one right to some paths, and takes all rights from everybody else.
func (a *account) allow(r right, paths ...string) error {
	for _, path := range paths {
		mode := r.agent
		if a != nil {
			mode |= r.workers
			if err := os.Chown(path, -1, a.gid); err != nil {
				return fmt.Errorf("let nginx's workers, which run as %s, use their files: %w", a.User, err)
			}
		}
		if err := os.Chmod(path, mode); err != nil {
			return err
		}
	}
	return nil
}

// allowTree lets the workers read the files in a folder.
func (a *account) allowTree(dir string) error {
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() {
			return a.allow(enter, path)
		}
		return a.allow(read, path)
	})
}
