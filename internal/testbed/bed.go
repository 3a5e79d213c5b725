package testbed

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"
	"github.com/redis/go-redis/v9"
)

// A Bed is a folder and the processes that keep their state in it.
type Bed struct {
	Dir string
	// Bin is the folder that [Build] returned.
	Bin string
	// Secret is every server's password, and the admin key.
	Secret string
	// Prefix goes before each command, as "taskset -c 0" would.
	Prefix    []string
	Processes []*Process

	edges []*Edge
	lock  *flock.Flock
}

// Open returns the bed in dir, which may hold the state of an earlier one.
func Open(dir, bin string) (*Bed, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	b := &Bed{Dir: dir, Bin: bin, lock: flock.New(filepath.Join(dir, "lock"))}
	if locked, err := b.lock.TryLock(); !locked {
		return nil, errors.Join(fmt.Errorf("a stack is running in %s already", dir), err)
	}
	secret, err := os.ReadFile(filepath.Join(dir, "secret"))
	if errors.Is(err, fs.ErrNotExist) {
		secret = []byte("el_" + rand.Text())
		err = os.WriteFile(filepath.Join(dir, "secret"), secret, 0o600)
	}
	b.Secret = string(secret)
	return b, err
}

// Close stops all processes, the last one first.
func (b *Bed) Close() {
	HangUp()
	for _, p := range slices.Backward(b.Processes) {
		p.Stop()
	}
	for _, e := range b.edges {
		e.KillNginx() // one that a killed agent has left behind
	}
	_ = b.lock.Close() // the lock ends with this process anyway
}

// Add returns a process, not yet started, that [Bed.Close] will stop.
func (b *Bed) Add(name string, command []string, ready func(context.Context) error) *Process {
	p := &Process{
		Name: name, Command: slices.Concat(b.Prefix, command), Ready: ready,
		Dir: b.Dir, LogPath: filepath.Join(b.Dir, name+".log"),
	}
	b.Processes = append(b.Processes, p)
	return p
}

func (b *Bed) folder(name string) (string, error) {
	dir := filepath.Join(b.Dir, name)
	return dir, os.MkdirAll(dir, 0o700)
}

// A Server is Redis or NATS.
type Server struct {
	*Process
	Addr, URL string
}

// StartRedis starts a Redis that evicts, and saves only when told to.
func (b *Bed) StartRedis(ctx context.Context) (*Server, error) {
	binary, err := Find("redis-server")
	if err != nil {
		return nil, err
	}
	return b.startServer(ctx, "redis", []string{binary}, "redis://:%s@%s",
		"bind 127.0.0.1\nport %s\nrequirepass %s\nsave \"\"\nmaxmemory 1gb\nmaxmemory-policy allkeys-lru\n")
}

// RedisClient returns a client for the caller to close.
func (s *Stack) RedisClient() *redis.Client {
	return redis.NewClient(&redis.Options{Addr: s.Redis.Addr, Password: s.Secret})
}

// StartNATS starts a NATS server, with JetStream's files in "store" in its folder.
func (b *Bed) StartNATS(ctx context.Context) (*Server, error) {
	return b.startServer(ctx, "nats", []string{filepath.Join(b.Bin, "nats-server"), "-c"}, "nats://edgelink:%s@%s",
		"listen: 127.0.0.1:%s\nauthorization { user: edgelink, password: %q }\njetstream { store_dir: store }\n")
}

// startServer takes the formats of the URL, from secret and address, and of the
// configuration file, from port and secret.
func (b *Bed) startServer(ctx context.Context, name string, command []string, url, config string) (*Server, error) {
	dir, err := b.folder(name)
	if err != nil {
		return nil, err
	}
	addr := FreeAddr()
	_, port, _ := net.SplitHostPort(addr)
	if err := os.WriteFile(filepath.Join(dir, "server.conf"), fmt.Appendf(nil, config, port, b.Secret), 0o600); err != nil {
		return nil, err
	}
	s := &Server{Process: b.Add(name, append(command, "./server.conf"), Accepts(addr)), Addr: addr, URL: fmt.Sprintf(url, b.Secret, addr)}
	s.Dir = dir
	return s, s.Start(ctx)
}
