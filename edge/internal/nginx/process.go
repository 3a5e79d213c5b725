package nginx

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/edgelink/edgelink/internal/datadir"
	"github.com/edgelink/edgelink/internal/retrylog"
)

const (
	watchEvery   = 100 * time.Millisecond
	startTimeout = 15 * time.Second
	// stopTimeout is longer than the configuration's worker_shutdown_timeout.
	stopTimeout = 12 * time.Second
	// replaceTimeout is short, because the public port is closed while an old nginx is being stopped.
	replaceTimeout = time.Second
)

// A Process supervises the nginx of one folder. nginx runs in its own process group, and keeps serving stored links
// if the agent is killed.
//
// Every process of that nginx inherits a lock on the file "running". While the lock is held, the number in the file
// is the ID of their process group, and cannot have been reused. That is how an agent knows which nginx it may adopt
// or stop.
type Process struct {
	cfg   Config
	files files
	dir   *os.File
	// account is nil if the workers run as the agent's user.
	account  *account
	errorLog *errorLog
	// adoptedAt is the Unix time at which a running nginx was taken over, if one was.
	adoptedAt int64
	pid       atomic.Int64
	// hasDiskSpace is true if the disk had room for proxy_cache at the last check.
	hasDiskSpace atomic.Bool
	// exited is closed when a master that this agent started is gone.
	exited chan struct{}
}

// Prepare checks that nginx is installed with Lua, and creates its folder.
func Prepare(ctx context.Context, cfg Config) (*Process, error) {
	binary, err := findBinary(cfg.Binary)
	if err != nil {
		return nil, err
	}
	cfg.Binary = binary
	p := &Process{cfg: cfg}
	p.account, err = findAccount(cfg.User)
	if err != nil {
		return nil, err
	}
	p.files, err = cfg.render(ctx, p.account)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(cfg.Dir, 0o700); err != nil {
		return nil, err
	}
	if err := p.account.allow(permEnter, cfg.Dir, p.logDir()); err != nil {
		return nil, err
	}
	p.dir, err = os.Open(cfg.Dir)
	if err != nil {
		return nil, err
	}
	p.errorLog, err = p.openErrorLog(ctx)
	if err != nil {
		return nil, errors.Join(err, p.dir.Close())
	}
	return p, nil
}

// Close releases the folder. It does not stop nginx.
func (p *Process) Close() error { return errors.Join(p.errorLog.close(), p.dir.Close()) }

func (p *Process) logDir() string { return filepath.Dir(p.path(p.cfg.AccessLog)) }

func (p *Process) path(name string) string { return filepath.Join(p.cfg.Dir, name) }

// Start adopts the nginx that an earlier agent left running, if its settings
// are still the same, and otherwise starts one.
func (p *Process) Start(ctx context.Context) error {
	if err := p.findLeftover(); err != nil {
		return err
	}
	if p.healthy() && !p.hasLostStore() && p.files.matchDir(p.cfg.Dir) {
		p.cfg.Log.Info("adopted the running nginx", "pid", p.pid.Load())
		p.adoptedAt = time.Now().Unix()
		p.Reopen()
		return nil
	}
	p.stop(replaceTimeout)
	p.redactErrorLog()
	return p.launch(ctx)
}

// StopLeftover stops any nginx that an earlier agent left running in dir. Such an nginx would no longer be told of
// changes, and so would serve stale links.
func StopLeftover(dir string, log *slog.Logger) error {
	p := &Process{cfg: Config{Dir: dir, Log: log}}
	if err := p.findLeftover(); err != nil {
		return err
	}
	p.stop(replaceTimeout)
	p.redactErrorLog()
	return nil
}

func (p *Process) findLeftover() error {
	if !p.running() {
		return nil
	}
	text, err := os.ReadFile(p.path("running"))
	if err != nil {
		return err
	}
	pid, err := strconv.ParseInt(string(text), 10, 32)
	if err != nil || pid < 2 {
		return fmt.Errorf("an nginx of unknown id is running in %s; end it first", p.cfg.Dir)
	}
	p.pid.Store(pid)
	return nil
}

// Run restarts nginx whenever it dies, and watches its disk, until ctx ends.
func (p *Process) Run(ctx context.Context) {
	failures := retrylog.New(p.cfg.Log, "keep nginx running")
	for tick := time.Tick(watchEvery); ; {
		p.hasDiskSpace.Store(datadir.HasRoom(p.cfg.Dir, minFreeBytes, minFreeFiles))
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		info, err := os.Stat(p.path("error.log"))
		if err == nil && info.Size() > maxErrorLogBytes {
			failures.Record(ctx, os.Truncate(p.path("error.log"), 0))
		}
		switch {
		case !p.healthy():
			p.cfg.Log.Warn("nginx has died; starting it again")
		case p.hasLostStore():
			p.cfg.Log.Warn("the link store's folder has been deleted; starting nginx again")
		default:
			continue
		}
		p.stop(replaceTimeout) // Workers outlive their master, and would keep answering.
		failures.Record(ctx, p.launch(ctx))
	}
}

// Reopen makes nginx reopen the access log, after the spool has rotated it.
func (p *Process) Reopen() {
	// The master also gives the workers the file that it reopens, but a slow worker may already find the next file.
	if err := p.account.allow(permWrite, p.path(p.cfg.AccessLog)); err != nil {
		p.cfg.Log.Warn("could not let nginx's workers write the access log", "error", err)
	}
	p.signal(syscall.SIGUSR1, false)
}

// Stop lets nginx finish the requests under way, and returns when it is gone.
func (p *Process) Stop() { p.stop(stopTimeout) }

func (p *Process) stop(grace time.Duration) {
	p.signal(syscall.SIGQUIT, true)
	for deadline := time.Now().Add(grace); p.running(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			p.signal(syscall.SIGKILL, true)
		}
	}
	if p.exited != nil {
		<-p.exited
	}
}

func (p *Process) signal(sig syscall.Signal, group bool) {
	pid := int(p.pid.Load())
	if pid == 0 || !p.running() {
		return
	}
	if group {
		pid = -pid
	}
	if err := syscall.Kill(pid, sig); err != nil && !errors.Is(err, syscall.ESRCH) {
		p.cfg.Log.Warn("could not signal nginx", "signal", sig, "error", err)
	}
}

// running reports whether any process of this folder's nginx is left.
func (p *Process) running() bool {
	f, err := os.Open(p.path("running"))
	if err != nil {
		// Another error, such as running out of descriptors, is no evidence that nginx has exited.
		return !errors.Is(err, os.ErrNotExist)
	}
	defer f.Close()
	return errors.Is(syscall.Flock(int(f.Fd()), syscall.LOCK_SH|syscall.LOCK_NB), syscall.EWOULDBLOCK)
}

// healthy reports whether nginx's master process is running.
func (p *Process) healthy() bool { return p.running() && syscall.Kill(int(p.pid.Load()), 0) == nil }

func (p *Process) launch(ctx context.Context) error {
	for _, name := range []string{"cache", "control.sock", "nginx.pid"} {
		if err := os.RemoveAll(p.path(name)); err != nil {
			return err
		}
	}
	if !p.files.matchDir(p.cfg.Dir) { // Unchanged files are not rewritten, so that nginx can restart on a full disk.
		if err := p.files.writeTo(p.cfg.Dir); err != nil {
			return err
		}
	}
	if err := p.account.allowTree(p.path("pages")); err != nil {
		return err
	}
	if err := p.spawn(); err != nil {
		return fmt.Errorf("start nginx: %w", err)
	}

	// nginx writes its PID file once it has bound its ports and handles signals.
	for deadline := time.Now().Add(startTimeout); time.Now().Before(deadline) && ctx.Err() == nil; {
		select {
		case <-p.exited:
			return fmt.Errorf("nginx did not start: %s", p.lastError())
		case <-time.After(5 * time.Millisecond):
		}
		if _, err := os.Stat(p.path("nginx.pid")); err == nil {
			return nil
		}
	}
	p.Stop()
	return fmt.Errorf("nginx did not start in time: %s", p.lastError())
}

func (p *Process) spawn() error {
	lock, err := os.OpenFile(p.path("running"), os.O_CREATE|os.O_RDWR|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	defer lock.Close()
	p.pid.Store(0)
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return err
	}
	//nolint:noctx // nginx must be able to outlive the agent.
	cmd := exec.Command(p.cfg.Binary, "-p", "./", "-c", "nginx.conf", "-e", "error.log")
	cmd.Dir = p.cfg.Dir
	cmd.ExtraFiles = []*os.File{lock}
	if p.account != nil {
		logDir, err := os.Open(p.logDir())
		if err != nil {
			return err
		}
		defer logDir.Close()
		storeDir, err := p.openStoreDir()
		if err != nil {
			return err
		}
		defer storeDir.Close()
		cmd.ExtraFiles = append(
			cmd.ExtraFiles,
			logDir,
			storeDir,
		) // These become logDirDescriptor and storeDirDescriptor.
	}
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "EDGELINK_") })
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		return err
	}
	p.pid.Store(int64(cmd.Process.Pid))
	exited := make(chan struct{})
	p.exited = exited
	go func() {
		defer close(exited)
		p.cfg.Log.Debug("nginx has ended", "cause", cmd.Wait())
	}()
	_, err = lock.WriteString(strconv.Itoa(cmd.Process.Pid))
	return err
}
