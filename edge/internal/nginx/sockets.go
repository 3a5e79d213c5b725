package nginx

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
)

// maxSocketPath is the longest path that a unix socket has room for.
const maxSocketPath = 103

// socketPath returns a path to a socket in nginx's folder. If the plain path would be too long, the returned path goes
// through the folder's descriptor.
func (p *Process) socketPath(name string) string {
	if path := p.path(name); len(path) <= maxSocketPath {
		return path
	}
	return fmt.Sprintf("/proc/self/fd/%d/%s", p.dir.Fd(), name)
}

// bind creates a socket in nginx's folder by calling listen, and lets the workers use it. It first removes any socket
// that an earlier agent left.
func (p *Process) bind(name string, listen func(path string) error) error {
	path := p.socketPath(name)
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := listen(path); err != nil {
		return err
	}
	return p.account.allow(permWrite, path)
}

// Listen opens the socket on which nginx passes requests to the agent.
func (p *Process) Listen(ctx context.Context) (net.Listener, error) {
	var ln net.Listener
	err := p.bind("agent.sock", func(path string) (err error) {
		ln, err = new(net.ListenConfig).Listen(ctx, "unix", path)
		return err
	})
	if err != nil && ln != nil {
		return nil, errors.Join(err, ln.Close())
	}
	return ln, err
}

func (p *Process) dialControl(ctx context.Context, _, _ string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "unix", p.socketPath("control.sock"))
}
