package testbed

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"
	"github.com/redis/go-redis/v9"
)

// A Bed is one testbed: a folder, and the processes that keep their state and logs in it.
type Bed struct {
	Dir string
	// Bin is the folder that [Build] returned.
	Bin string
	// Secret is every server's password, and the admin key.
	Secret string
	// Prefix is put before each command, for example "taskset -c 0".
	Prefix    []string
	Processes []*Process

	edges []*Edge
	lock  *flock.Flock
}

// Open locks dir and returns its testbed. The folder may hold the state of an earlier run.
func Open(dir, bin string) (*Bed, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	b := &Bed{Dir: dir, Bin: bin, lock: flock.New(filepath.Join(dir, "lock"))}
	locked, err := b.lock.TryLock()
	if !locked {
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

// Close stops all processes in the reverse order of their addition, and unlocks the folder.
func (b *Bed) Close() {
	HangUp()
	for _, p := range slices.Backward(b.Processes) {
		p.Stop()
	}
	for _, e := range b.edges {
		e.KillNginx() // A killed agent leaves its nginx running.
	}
	_ = b.lock.Close() // The lock ends with this process anyway.
}

// Add returns a process, not yet started, that [Bed.Close] will stop.
func (b *Bed) Add(name string, command []string, ready func(context.Context) error) *Process {
	p := &Process{
		Name:    name,
		Command: slices.Concat(b.Prefix, command),
		Ready:   ready,
		Dir:     b.Dir,
		LogPath: filepath.Join(b.Dir, name+".log"),
	}
	b.Processes = append(b.Processes, p)
	return p
}

func (b *Bed) makeDir(name string) (string, error) {
	dir := filepath.Join(b.Dir, name)
	return dir, os.MkdirAll(dir, 0o700)
}

// A Server is a Redis or NATS server.
type Server struct {
	*Process
	Addr, URL string
}

// StartRedis starts a Redis server that evicts keys when it is full, and saves to disk only on request.
func (b *Bed) StartRedis(ctx context.Context) (*Server, error) {
	return b.StartRedisWith(ctx, "redis", "")
}

// StartRedisWith is like [Bed.StartRedis], but takes a process name and extra lines of configuration.
func (b *Bed) StartRedisWith(ctx context.Context, name, config string) (*Server, error) {
	return b.startRedis(ctx, name, "save \"\"\nmaxmemory 1gb\nmaxmemory-policy allkeys-lru\n"+config)
}

func (b *Bed) startRedis(ctx context.Context, name, config string, flags ...string) (*Server, error) {
	binary, err := Find("redis-server")
	if err != nil {
		return nil, err
	}
	command := append([]string{binary, serverConfig}, flags...)
	config = "bind 127.0.0.1\nport {port}\nrequirepass {secret}\n" + config
	return b.startServer(ctx, name, command, "redis://:{secret}@{addr}", config)
}

// RedisClient returns a client of the stack's Redis server. The caller closes it.
func (s *Stack) RedisClient() *redis.Client {
	return redis.NewClient(&redis.Options{Addr: s.Redis.Addr, Password: s.Secret})
}

// StartNATS starts a NATS server. JetStream keeps its files in the subfolder "store" of the server's folder.
func (b *Bed) StartNATS(ctx context.Context) (*Server, error) {
	return b.StartNATSWith(ctx, "nats", "")
}

const natsConfig = `listen: {addr}
authorization { user: edgelink, password: "{secret}" }
jetstream { store_dir: store }
`

// StartNATSWith is like [Bed.StartNATS], but takes a process name and extra lines of configuration.
func (b *Bed) StartNATSWith(ctx context.Context, name, config string) (*Server, error) {
	command := []string{filepath.Join(b.Bin, "nats-server"), "-c", serverConfig}
	return b.startServer(ctx, name, command, "nats://edgelink:{secret}@{addr}", natsConfig+config)
}

const serverConfig = "./server.conf"

// startServer starts a server on a free port. It replaces {addr}, {port} and {secret} in url and config.
func (b *Bed) startServer(ctx context.Context, name string, command []string, url, config string) (*Server, error) {
	dir, err := b.makeDir(name)
	if err != nil {
		return nil, err
	}
	addr := FreeAddr()
	fill := strings.NewReplacer("{addr}", addr, "{port}", Port(addr), "{secret}", b.Secret).Replace
	if err := os.WriteFile(filepath.Join(dir, serverConfig), []byte(fill(config)), 0o600); err != nil {
		return nil, err
	}
	s := &Server{Process: b.Add(name, command, Accepts(addr)), Addr: addr, URL: fill(url)}
	s.Dir = dir
	return s, s.Start(ctx)
}
