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
	return b.StartRedisWith(ctx, "redis", "")
}

// StartRedisWith adds lines to its configuration.
func (b *Bed) StartRedisWith(ctx context.Context, name, config string) (*Server, error) {
	return b.startRedis(ctx, name, "save \"\"\nmaxmemory 1gb\nmaxmemory-policy allkeys-lru\n"+config)
}

func (b *Bed) startRedis(ctx context.Context, name, config string, flags ...string) (*Server, error) {
	binary, err := Find("redis-server")
	if err != nil {
		return nil, err
	}
	return b.startServer(ctx, name, append([]string{binary, serverConfig}, flags...), "redis://:{secret}@{addr}",
		"bind 127.0.0.1\nport {port}\nrequirepass {secret}\n"+config)
}

// RedisClient returns a client for the caller to close.
func (s *Stack) RedisClient() *redis.Client {
	return redis.NewClient(&redis.Options{Addr: s.Redis.Addr, Password: s.Secret})
}

// StartNATS starts a NATS server, with JetStream's files in "store" in its folder.
func (b *Bed) StartNATS(ctx context.Context) (*Server, error) {
	return b.StartNATSWith(ctx, "nats", "")
}

// StartNATSWith adds lines to its configuration.
func (b *Bed) StartNATSWith(ctx context.Context, name, config string) (*Server, error) {
	return b.startServer(
		ctx,
		name,
		[]string{filepath.Join(b.Bin, "nats-server"), "-c", serverConfig},
		"nats://edgelink:{secret}@{addr}",
		"listen: {addr}\nauthorization { user: edgelink, password: \"{secret}\" }\njetstream { store_dir: store }\n"+config,
	)
}

const serverConfig = "./server.conf"

// startServer fills in {addr}, {port} and {secret}, in the URL and in the configuration.
func (b *Bed) startServer(ctx context.Context, name string, command []string, url, config string) (*Server, error) {
	dir, err := b.folder(name)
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
