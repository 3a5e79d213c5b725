package backend

import (
	"crypto/tls"
	"errors"
	"log/slog"
	"net/url"
	"time"

	"github.com/nats-io/nats.go"
)

// A NATSConfig says where the NATS servers are, and how to authenticate.
type NATSConfig struct {
	// URL is one URL, or several separated by commas.
	URL string
	// InProcess, if set, is an embedded server to use instead of URL.
	InProcess nats.InProcessConnProvider
	// Credentials is the path of a .creds file, and TLS holds the certificates. Both are optional.
	Credentials string
	TLS         *tls.Config
}

// Connect returns a connection that retries for ever, even if NATS is down at the start. Messages published during
// an outage are dropped, which is safe because each one is either sent again or can be read from the change log.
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
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) { log.Warn("disconnected from NATS", "error", err) }),
		nats.ReconnectHandler(func(*nats.Conn) { log.Info("reconnected to NATS") }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { log.Warn("NATS error", "error", err) }),
		// Unlike nats.Secure, this does not turn TLS on. The URL or the server does that.
		func(o *nats.Options) error {
			o.TLSConfig = n.TLS
			return nil
		},
	}
	if n.Credentials != "" {
		options = append(options, nats.UserCredentials(n.Credentials))
	}
	nc, err := nats.Connect(n.URL, options...)
	if _, ok := errors.AsType[*url.Error](err); ok { // This error's text would show the password.
		return nil, errors.New("the NATS URL is malformed; write it like nats://user:password@host:4222")
	}
	if err == nil && !nc.IsConnected() {
		log.Warn("NATS does not answer or refuses the credentials, retrying", "error", nc.LastError())
	}
	return nc, err
}
