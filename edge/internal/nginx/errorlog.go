package nginx

import (
	"bytes"
	"context"
	"errors"
	"net"
	"os"
	"sync"
)

const (
	maxErrorLogBytes = 8 << 20
	// maxMessageBytes is more than nginx sends in one message.
	maxMessageBytes = 4096
)

// An errorLog receives nginx's messages about requests over syslog, and appends them to error.log without the
// visitor's details. nginx has no setting that leaves those out. It writes its other messages to the file directly.
type errorLog struct {
	conn   net.PacketConn
	file   *os.File
	copier sync.WaitGroup
}

func (p *Process) openErrorLog(ctx context.Context) (*errorLog, error) {
	file, err := os.OpenFile(p.path("error.log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	l := &errorLog{file: file}
	err = p.bind("error.sock", func(path string) (err error) {
		l.conn, err = new(net.ListenConfig).ListenPacket(ctx, "unixgram", path)
		return err
	})
	if err != nil {
		return nil, errors.Join(err, l.close())
	}
	l.copier.Go(l.copyMessages)
	return l, nil
}

func (l *errorLog) copyMessages() {
	buf := make([]byte, maxMessageBytes)
	for {
		n, _, err := l.conn.ReadFrom(buf)
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if _, message, found := bytes.Cut(buf[:n], []byte("nginx: ")); found {
			_, _ = l.file.Write(redact(message)) // The spool reports a full disk.
		}
	}
}

func (l *errorLog) close() (err error) {
	if l.conn != nil {
		err = l.conn.Close()
	}
	l.copier.Wait()
	return errors.Join(err, l.file.Close())
}

// redact returns a message as a line, without the context that nginx appends: the client's address, the request
// with its query, and the referrer.
func redact(message []byte) []byte {
	message, _, _ = bytes.Cut(message, []byte(", client: "))
	return append(bytes.Clone(bytes.TrimSuffix(message, []byte{'\n'})), '\n')
}

// redactErrorLog removes the visitors' details that an nginx with an older configuration wrote to error.log. It must
// not be called while nginx is running.
func (p *Process) redactErrorLog() {
	path := p.path("error.log")
	info, err := os.Stat(path)
	if err != nil {
		return
	}
	var text, redacted []byte
	if info.Size() <= maxErrorLogBytes {
		text, _ = os.ReadFile(path) // A file that cannot be read is emptied.
	}
	for line := range bytes.Lines(text) {
		redacted = append(redacted, redact(line)...)
	}
	if int64(len(redacted)) != info.Size() {
		err = os.WriteFile(path, redacted, 0o600)
	}
	if err := errors.Join(err, os.Chmod(path, 0o600)); err != nil {
		p.cfg.Log.Warn("visitors' addresses were not removed from nginx's error log", "error", err)
	}
}

// lastError returns the last two lines of nginx's error log: when a port is
// taken, the very last says only "still could not bind()".
func (p *Process) lastError() []byte {
	text, err := os.ReadFile(p.path("error.log"))
	if err != nil {
		return []byte(err.Error())
	}
	lines := bytes.Split(bytes.TrimSpace(text), []byte("\n"))
	return bytes.Join(lines[max(0, len(lines)-2):], []byte("; "))
}
