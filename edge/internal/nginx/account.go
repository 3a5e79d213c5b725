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

// nginx inherits the folders of the access log and of the link store from the agent, as these descriptors.
const (
	logDirDescriptor   = 4
	storeDirDescriptor = 5
)

// An account is the user and the group that the workers run as when the agent is root. A nil account means that they
// run as the agent's own user.
//
// The account cannot enter the edge's data folder, and need not be able to enter its parents. The workers reach
// nginx's folder as their working directory, and the folders of the access log and the link store through inherited
// descriptors. Inside those folders, their group gets only the permissions that they need.
type account struct {
	User, Group string
	gid         int
}

// A permission is a file mode in two parts: the owner bits for the agent, and the group bits for the workers.
type permission struct{ agent, workers fs.FileMode }

var (
	permEnter = permission{agent: 0o700, workers: 0o010}
	permRead  = permission{agent: 0o600, workers: 0o040}
	permWrite = permission{agent: 0o600, workers: 0o020}
)

// findAccount returns nil unless the agent is root, as only root can give the workers another account.
func findAccount(name string) (*account, error) {
	if os.Geteuid() != 0 {
		own, err := user.Current()
		if name != "" && (err != nil || own.Username != name) {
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

// accessLogPath returns how the workers reach the access log, which is given relative to nginx's folder.
func (a *account) accessLogPath(path string) string {
	if a == nil {
		return path
	}
	return fmt.Sprintf("/proc/self/fd/%d/%s", logDirDescriptor, filepath.Base(path))
}

// storePath is like accessLogPath, for the link store's folder.
func (a *account) storePath(dir string) string {
	if a == nil {
		return dir
	}
	return fmt.Sprint("/proc/self/fd/", storeDirDescriptor)
}

// allow gives the agent and the workers a permission on the paths, and removes all permissions from everybody else.
func (a *account) allow(perm permission, paths ...string) error {
	for _, path := range paths {
		mode := perm.agent
		if a != nil {
			mode |= perm.workers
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
			return a.allow(permEnter, path)
		}
		return a.allow(permRead, path)
	})
}
