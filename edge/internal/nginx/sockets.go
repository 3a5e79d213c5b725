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

// socket returns a path to a socket in nginx's folder. One that would be too
// long goes through the folder's descriptor.
func (p *Process) socket(name string) string {
	if path := p.path(name); len(path) <= maxSocketPath {
		return path
	}
	return fmt.Sprintf("/proc/self/fd/%d/%s", p.dir.Fd(), name)
}

// Listen opens the socket on which nginx passes requests to the agent.
func (p *Process) Listen(ctx context.Context) (net.Listener, error) {
	path := p.socket("agent.sock")
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return new(net.ListenConfig).Listen(ctx, "unix", path)
}

func (p *Process) dialControl(ctx context.Context, _, _ string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "unix", p.socket("control.sock"))
}
