package main

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

type natsFlags struct {
	NATS         string `name:"nats" xor:"nats" placeholder:"URL" help:"A NATS server with JetStream, as nats://user:password@host:4222, in place of the embedded one."`
	NATSListen   string `name:"nats-listen" xor:"nats" placeholder:"ADDR" help:"Open the embedded NATS server to other edges."`
	NATSUser     string `name:"nats-user" default:"edgelink" placeholder:"NAME" help:"The user that --nats-listen asks for (${default})."`
	NATSPassword string `name:"nats-password" placeholder:"SECRET" help:"The password that --nats-listen asks for. Needed off loopback."`
}

func (f natsFlags) startNATS(dir string, log *slog.Logger) (*server.Server, error) {
	// Left to itself, JetStream refuses a stream that the disk has no room for yet.
	opts := &server.Options{DontListen: f.NATSListen == "", NoSigs: true, JetStream: true, StoreDir: dir, JetStreamMaxStore: 1 << 50, JetStreamMaxMemory: 64 << 20}
	if f.NATSPassword != "" {
		opts.Username, opts.Password = f.NATSUser, f.NATSPassword
	}
	if f.NATSListen != "" {
		addr, err := net.ResolveTCPAddr("tcp", f.NATSListen)
		if err != nil {
			return nil, fmt.Errorf("--nats-listen: %w", err)
		}
		if !addr.IP.IsLoopback() && f.NATSPassword == "" {
			return nil, errors.New("--nats-listen needs --nats-password off loopback: whoever reaches NATS can redirect any link")
		}
		opts.Port = addr.Port
		if addr.IP != nil {
			opts.Host = addr.IP.String()
		}
	}

	s, err := server.NewServer(opts)
	if err != nil {
		return nil, fmt.Errorf("set up the embedded NATS server: %w", err)
	}
	logger := &natsLog{Logger: log.With("from", "nats"), fatal: make(chan error, 1)}
	s.SetLogger(logger, false, false)
	s.Start()
	for !s.ReadyForConnections(50 * time.Millisecond) {
		select {
		case err := <-logger.fatal:
			s.Shutdown()
			return nil, fmt.Errorf("start the embedded NATS server: %w", err)
		default:
		}
	}
	return s, nil
}

// embeddedURL carries the credentials; a client in this process needs no address.
func (f natsFlags) embeddedURL() string {
	return (&url.URL{Scheme: "nats", User: url.UserPassword(f.NATSUser, f.NATSPassword), Host: "embedded"}).String()
}

// natsLog passes the embedded server's troubles to our log.
type natsLog struct {
	*slog.Logger
	fatal chan error
}

func (*natsLog) Noticef(string, ...any)              {}
func (*natsLog) Debugf(string, ...any)               {}
func (*natsLog) Tracef(string, ...any)               {}
func (l *natsLog) Warnf(format string, args ...any)  { l.Warn(fmt.Sprintf(format, args...)) }
func (l *natsLog) Errorf(format string, args ...any) { l.Error(fmt.Sprintf(format, args...)) }

func (l *natsLog) Fatalf(format string, args ...any) {
	select {
	case l.fatal <- fmt.Errorf(format, args...):
	default:
		l.Errorf(format, args...)
	}
}
