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
	NATS         string `name:"nats" xor:"nats" placeholder:"URL" help:"A NATS server with JetStream, as nats://user:password@host:4222, or several with commas between them, in place of the embedded one."`
	NATSListen   string `name:"nats-listen" xor:"nats" placeholder:"ADDR" help:"Open the embedded NATS server to other edges."`
	NATSUser     string `name:"nats-user" default:"edgelink" placeholder:"NAME" help:"The user that --nats-listen asks edges for (${default})."`
	NATSPassword string `name:"nats-password" placeholder:"SECRET" help:"Their password, with which they can do only what edges must. Needed off loopback."`
}

// startNATS also returns the URL for clients in this process, which has only their credentials.
func (f natsFlags) startNATS(dir string, log *slog.Logger) (*embeddedNATS, string, error) {
	// Left to itself, JetStream refuses a stream that the disk has no room for yet.
	opts := &server.Options{
		DontListen:         f.NATSListen == "",
		NoSigs:             true,
		JetStream:          true,
		StoreDir:           dir,
		JetStreamMaxStore:  1 << 50,
		JetStreamMaxMemory: 64 << 20,
	}
	own := &server.User{Username: rand.Text(), Password: rand.Text()}
	if f.NATSPassword != "" {
		opts.Users = []*server.User{
			own,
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
	return s, "nats://" + own.Username + ":" + own.Password + "@embedded", err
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
