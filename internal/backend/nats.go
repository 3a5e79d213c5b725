package backend

import (
	"crypto/tls"
	"errors"
	"log/slog"
	"net/url"
	"time"

	"github.com/nats-io/nats.go"
)

// NATSConfig says where the servers are, and how to get in.
type NATSConfig struct {
	// URL may be several, with commas between them.
	URL string
	// InProcess, if set, is a server to use in their place.
	InProcess nats.InProcessConnProvider
	// Credentials is the path of a .creds file, and TLS has the certificates. Both may be left out.
	Credentials string
	TLS         *tls.Config
}

// Connect returns a connection that works through any outage, also one at the start.
// Messages sent meanwhile are dropped: all are repeated or in the log.
func (n NATSConfig) Connect(name, inbox string, log *slog.Logger) (*nats.Conn, error) {
	if n.URL == "" && n.InProcess == nil {
		return nil, errors.New("no NATS server is set")
	}
	options := []nats.Option{
		nats.Name(name),
		nats.CustomInboxPrefix(inbox),
		nats.InProcessServer(n.InProcess),
		nats.RetryOnFailedConnect(true),
		nats.IgnoreAuthErrorAbort(),
		nats.MaxReconnects(-1),
		nats.ReconnectWait(200 * time.Millisecond),
		nats.ReconnectBufSize(-1),
		nats.PingInterval(2 * time.Second),
		nats.FlusherTimeout(time.Second),
		nats.NoCallbacksAfterClientClose(),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) { log.Warn("lost NATS", "error", err) }),
		nats.ReconnectHandler(func(*nats.Conn) { log.Info("NATS is back") }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { log.Warn("NATS error", "error", err) }),
		func(o *nats.Options) error { o.TLSConfig = n.TLS; return nil }, // the URL or the server asks for TLS
	}
	if n.Credentials != "" {
		options = append(options, nats.UserCredentials(n.Credentials))
	}
	nc, err := nats.Connect(n.URL, options...)
	if _, ok := errors.AsType[*url.Error](err); ok { // its text would show the password
		return nil, errors.New("the NATS URL is malformed; write it like nats://user:password@host:4222")
	}
	if err == nil && !nc.IsConnected() {
		log.Warn("NATS does not answer or refuses the credentials; trying on", "error", nc.LastError())
	}
	return nc, err
}
