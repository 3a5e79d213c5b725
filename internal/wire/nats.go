package wire

import (
	"errors"
	"log/slog"
	"net/url"
	"time"

	"github.com/nats-io/nats.go"
)

// Connect returns a connection to the NATS server in this process or, if that
// is nil, to the one at the URL. It works through any outage, also one at the
// start. Messages sent meanwhile are dropped: all are repeated or in the log.
func Connect(serverURL string, inProcess nats.InProcessConnProvider, name string, log *slog.Logger) (*nats.Conn, error) {
	if serverURL == "" && inProcess == nil {
		return nil, errors.New("no NATS server is set")
	}
	nc, err := nats.Connect(serverURL,
		nats.Name(name),
		nats.InProcessServer(inProcess),
		nats.RetryOnFailedConnect(true),
		nats.IgnoreAuthErrorAbort(),
		nats.MaxReconnects(-1),
		nats.ReconnectWait(200*time.Millisecond),
		nats.ReconnectBufSize(-1),
		nats.PingInterval(2*time.Second),
		nats.FlusherTimeout(time.Second),
		nats.NoCallbacksAfterClientClose(),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) { log.Warn("lost NATS", "error", err) }),
		nats.ReconnectHandler(func(*nats.Conn) { log.Info("NATS is back") }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { log.Warn("NATS error", "error", err) }),
	)
	if _, ok := errors.AsType[*url.Error](err); ok { // its text would show the password
		return nil, errors.New("the NATS URL is malformed; write it like nats://user:password@host:4222")
	}
	if err == nil && !nc.IsConnected() {
		log.Warn("NATS does not answer or refuses the credentials; trying on", "error", nc.LastError())
	}
	return nc, err
}
