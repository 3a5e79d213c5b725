package testbed

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/gofrs/flock"
)

// A Stack is a testbed with MySQL, Redis and NATS, to which control planes and edges are added.
type Stack struct {
	*Bed
	MySQL       *MySQL
	Redis, NATS *Server
	// Env holds extra environment variables for both control planes and edges.
	Env []string
}

// StartStack starts the backends.
func (b *Bed) StartStack(ctx context.Context) (*Stack, error) {
	s := &Stack{Bed: b}
	return s, s.Complete(ctx)
}

// Complete starts each backend that the stack does not have yet.
func (s *Stack) Complete(ctx context.Context) (err error) {
	if s.MySQL == nil {
		s.MySQL, err = s.StartMySQL(ctx)
	}
	if s.Redis == nil && err == nil {
		s.Redis, err = s.StartRedis(ctx)
	}
	if s.NATS == nil && err == nil {
		s.NATS, err = s.StartNATS(ctx)
	}
	return err
}

func (s *Stack) backendEnv(dsn string) []string {
	env := []string{"EDGELINK_MYSQL=" + dsn, "EDGELINK_REDIS=" + s.Redis.URL, "EDGELINK_NATS=" + s.NATS.URL}
	return append(env, s.Env...)
}

// A Control is a control plane and a client of its API.
type Control struct {
	*Process
	API
}

// StartControl starts a control plane whose API is on addr.
func (s *Stack) StartControl(ctx context.Context, name, addr string, flags ...string) (*Control, error) {
	if err := checkFree(addr); err != nil {
		return nil, err
	}
	command := []string{filepath.Join(s.Bin, "edgelink"), "control", "--data", name, "--admin-listen", addr}
	c := &Control{API: API{URL: "http://" + addr, Key: s.Secret}}
	c.Process = s.Add(name, append(command, flags...), Answers(c.URL+"/readyz"))
	c.Env = append(s.backendEnv(s.MySQL.DSN("edgelink")), "EDGELINK_ADMIN_KEY="+s.Secret)
	c.Env = append(c.Env, "EDGELINK_METRICS_TOKEN="+s.Secret)
	return c, c.Start(ctx)
}

// An Edge is an edge agent and its nginx.
type Edge struct {
	*Process
	Site
	Data     string
	AdminURL string
	// Token is the bearer token for the edge's status page and metrics.
	Token string
	// Joined is set by [Edge.Join].
	Joined bool
}

// AddEdge returns an edge, not yet started, that serves visitors on addr.
func (s *Stack) AddEdge(name, addr string, flags ...string) (*Edge, error) {
	if err := checkFree(addr); err != nil {
		return nil, err
	}
	admin := FreeAddr()
	e := &Edge{Site: Site{URL: "http://" + addr}, Data: filepath.Join(s.Dir, name), AdminURL: "http://" + admin}
	command := []string{
		filepath.Join(s.Bin, "edgelink-edge"),
		"--data", e.Data,
		"--name", name,
		"--listen", addr,
		"--admin-listen", admin,
		"--nginx",
	}
	e.Process = s.Add(name, append(command, flags...), Answers(e.URL+"/-/health"))
	e.Env = append(s.backendEnv(s.MySQL.ReadOnlyDSN("edgelink")), "EDGELINK_DRAIN=0s")
	e.Token = s.Secret
	e.Env = append(e.Env, "EDGELINK_METRICS_TOKEN="+e.Token)
	s.edges = append(s.edges, e)
	return e, nil
}

// StartEdge adds an edge like [Stack.AddEdge], starts it, and waits until it serves.
func (s *Stack) StartEdge(ctx context.Context, name, addr string, flags ...string) (*Edge, error) {
	e, err := s.AddEdge(name, addr, flags...)
	if err != nil {
		return nil, err
	}
	return e, e.Start(ctx)
}

// NginxPID returns the process ID of nginx's master, which is also the ID of its process group. It returns zero if
// no process of the group is running.
func (e *Edge) NginxPID() int {
	path := filepath.Join(e.Data, "nginx", "running")
	lock := flock.New(path)
	defer lock.Close()
	free, err := lock.TryRLock()
	if free || err != nil {
		return 0
	}
	text, _ := os.ReadFile(path)
	pid, _ := strconv.Atoi(string(text))
	return pid
}

// SignalNginx signals all of nginx's processes.
func (e *Edge) SignalNginx(sig syscall.Signal) {
	if pid := e.NginxPID(); pid > 1 {
		_ = syscall.Kill(-pid, sig) // This fails only if the processes have exited meanwhile.
	}
}

// KillNginxMaster kills nginx's master process and leaves the workers running.
func (e *Edge) KillNginxMaster() {
	if pid := e.NginxPID(); pid > 1 {
		_ = syscall.Kill(pid, syscall.SIGKILL) // This fails only if the master has exited meanwhile.
	}
}

// KillNginx ends nginx without warning.
func (e *Edge) KillNginx() {
	pid := e.NginxPID()
	e.SignalNginx(syscall.SIGKILL)
	for pid != 0 && e.NginxPID() == pid {
		time.Sleep(time.Millisecond)
	}
}

// EdgeStatus is an edge's status page.
type EdgeStatus struct {
	ID           string `json:"id"`
	Current      bool   `json:"current"`
	Acked        int64  `json:"acked"`
	HotLinks     int    `json:"hot_links"`
	Store        string `json:"store"`
	StoreLinks   int    `json:"store_links"`
	StoreBytes   int64  `json:"store_bytes"`
	MemoryLinks  int    `json:"memory_links"`
	FilterBytes  int    `json:"filter_bytes"`
	UsesRedis    bool   `json:"uses_redis"`
	RedisLookups int64  `json:"redis_lookups"`
	DBLookups    int64  `json:"db_lookups"`
	DBQueries    int64  `json:"db_queries"`
	LogLines     int64  `json:"log_lines"`
	BadLogLines  int64  `json:"log_lines_unreadable"`
	Backlog      int64  `json:"click_backlog_bytes"`
	Dropped      int64  `json:"clicks_dropped"`
}

// Status reads the edge's status page.
func (e *Edge) Status(ctx context.Context) (status EdgeStatus, err error) {
	err = API{URL: e.AdminURL, Key: e.Token}.Call(ctx, "GET", "/status", nil, &status)
	return status, err
}
