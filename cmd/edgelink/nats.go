package main

import (
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/edgelink/edgelink/internal/wire"
)

type natsFlags struct {
	NATS         string `name:"nats" xor:"nats" placeholder:"URL" help:"Use this NATS server with JetStream instead of the embedded one, as nats://user:password@host:4222. Separate several servers with commas."`
	NATSListen   string `name:"nats-listen" xor:"nats" placeholder:"ADDR" help:"Address at which other edges can connect to the embedded NATS server."`
	NATSUser     string `name:"nats-user" default:"edgelink" placeholder:"NAME" help:"The user name with which edges connect to --nats-listen (${default})."`
	NATSPassword string `name:"nats-password" placeholder:"SECRET" help:"The password of --nats-user, which grants only the permissions that edges need. It is required unless --nats-listen is a loopback address."`
}

// startNATS starts the embedded NATS server. It also returns the URL for in-process clients, in which only the
// credentials are meaningful.
func (f natsFlags) startNATS(dir string, log *slog.Logger) (*embeddedNATS, string, error) {
	// The store limit is huge because, by default, JetStream refuses a stream whose limit exceeds the free disk space.
	opts := &server.Options{
		DontListen:         f.NATSListen == "",
		NoSigs:             true,
		JetStream:          true,
		StoreDir:           dir,
		JetStreamMaxStore:  1 << 50,
		JetStreamMaxMemory: 64 << 20,
	}
	inProcess := &server.User{Username: rand.Text(), Password: rand.Text()}
	if f.NATSPassword != "" {
		opts.Users = []*server.User{
			inProcess,
			{Username: f.NATSUser, Password: f.NATSPassword, Permissions: &server.Permissions{
				Publish: &server.SubjectPermission{
					Allow: wire.EdgePublishSubjects,
				},
				Subscribe: &server.SubjectPermission{Allow: wire.EdgeSubscribeSubjects},
				Response:  &server.ResponsePermission{MaxMsgs: 1, Expires: time.Minute},
			}},
		}
	}
	if f.NATSListen != "" {
		addr, err := net.ResolveTCPAddr("tcp", f.NATSListen)
		if err != nil {
			return nil, "", fmt.Errorf("--nats-listen: %w", err)
		}
		if !addr.IP.IsLoopback() && f.NATSPassword == "" {
			return nil, "", errors.New(
				"--nats-listen needs --nats-password off loopback: whoever reaches NATS can redirect any link",
			)
		}
		opts.Port = addr.Port
		if addr.IP != nil {
			opts.Host = addr.IP.String()
		}
	}

	s, err := startEmbeddedNATS(opts, log.With("from", "nats"))
	return s, "nats://" + inProcess.Username + ":" + inProcess.Password + "@embedded", err
}

// natsLog forwards the embedded server's warnings and errors to slog. It sends a fatal error to the fatal channel.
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
