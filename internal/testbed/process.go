// Package testbed runs Edgelink and its real servers as local processes on
// loopback, for tests, benchmarks and "make stack". It signals only processes
// that it has started.
package testbed

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"sync"
	"syscall"
	"time"
)

const (
	startTimeout = time.Minute
	stopTimeout  = 30 * time.Second
)

// A Process is a server that can be stopped and started again.
type Process struct {
	Name string
	// Command and Env may be changed between starts. Env is added to [Environ].
	Command, Env []string
	Dir          string
	LogPath      string
	// Ready returns nil once the server answers.
	Ready func(context.Context) error

	cmd    *exec.Cmd
	exited chan struct{}
	// logStart is the offset in the log file at which the last start's output begins.
	logStart int64
}

// Start runs the process and waits until it is ready.
func (p *Process) Start(ctx context.Context) error {
	if err := p.Launch(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for {
		err := p.Ready(ctx)
		select {
		case <-p.exited:
			return fmt.Errorf("%s ended at its start:\n%s", p.Name, p.LogTail())
		case <-ctx.Done():
			return fmt.Errorf("%s did not get ready: %w\n%s", p.Name, err, p.LogTail())
		case <-time.After(20 * time.Millisecond):
		}
		if err == nil {
			return nil
		}
	}
}

// Launch runs the process without waiting for it.
func (p *Process) Launch() error {
	log, err := os.OpenFile(p.LogPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	p.logStart, err = log.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	cmd := exec.Command(p.Command[0], p.Command[1:]...) //nolint:noctx // Stop ends it
	cmd.Dir = p.Dir
	cmd.Env = append(Environ(), p.Env...)
	cmd.Stdout = log
	cmd.Stderr = log
	cmd.SysProcAttr = childAttributes()
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("start %s: %w", p.Name, err)
	}
	exited := make(chan struct{})
	p.cmd = cmd
	p.exited = exited
	go func() {
		defer close(exited)
		_ = cmd.Wait() // ExitCode has the outcome
	}()
	return nil
}

// PID returns the process ID of the last start.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// ExitCode waits for the process to exit and returns its exit code, or -1 if a signal ended it.
func (p *Process) ExitCode() int {
	<-p.exited
	return p.cmd.ProcessState.ExitCode()
}

// Ended reports whether the last started process has exited.
func (p *Process) Ended() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// Signal signals the process if it is running.
func (p *Process) Signal(sig syscall.Signal) {
	if p.cmd != nil {
		_ = p.cmd.Process.Signal(sig) // This fails only if the process has exited.
	}
}

// Freeze makes the process hang, with its connections open.
func (p *Process) Freeze() { p.Signal(syscall.SIGSTOP) }

// Thaw undoes Freeze.
func (p *Process) Thaw() { p.Signal(syscall.SIGCONT) }

// Kill ends the process without warning.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	<-p.exited
}

// Stop asks the process to end, and kills it if it does not.
func (p *Process) Stop() {
	if p.cmd == nil {
		return
	}
	p.Signal(syscall.SIGTERM)
	p.Thaw()
	select {
	case <-p.exited:
	case <-time.After(stopTimeout):
		p.Kill()
	}
}

// Log returns all that the process has written.
func (p *Process) Log() string {
	text, _ := os.ReadFile(p.LogPath)
	return string(text)
}

// SetupURL returns the set-up link that the server has printed since its last start, or "".
func (p *Process) SetupURL() string {
	return regexp.MustCompile(`http://\S+/setup/\w+`).FindString(p.Log()[p.logStart:])
}

// LogTail returns the end of the log.
func (p *Process) LogTail() string {
	text := p.Log()
	return text[max(0, len(text)-3000):]
}

// portsGiven holds the addresses that FreeAddr has tried, so that it never returns one twice.
var portsGiven sync.Map

// FreeAddr returns a loopback address that nothing listens on. Its port is below the ephemeral range, so no
// outgoing connection takes it while its server restarts.
func FreeAddr() string {
	for {
		addr := "127.0.0.1:" + strconv.Itoa(12000+rand.N(20000))
		_, given := portsGiven.LoadOrStore(addr, true)
		if !given && checkFree(addr) == nil {
			return addr
		}
	}
}

// Port returns the port of a host:port address.
func Port(addr string) string {
	_, port, _ := net.SplitHostPort(addr)
	return port
}

func checkFree(addr string) error {
	ln, err := new(net.ListenConfig).Listen(context.Background(), "tcp", addr)
	if err != nil {
		return err
	}
	return ln.Close()
}

// Accepts returns a readiness check for a server that listens when it is ready.
func Accepts(addr string) func(context.Context) error {
	return func(ctx context.Context) error {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
		if err != nil {
			return err
		}
		return conn.Close()
	}
}
