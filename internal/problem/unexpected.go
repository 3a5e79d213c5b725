package problem

import (
	"context"
	"crypto/rand"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"runtime/debug"
	"slices"

	"github.com/go-sql-driver/mysql"
	"github.com/nats-io/nats.go"
	"github.com/redis/go-redis/v9"
)

// FromError returns the problem to show for a request's error. An error that is not a [Problem] is logged, and the
// client gets only an id to find it by, with status 503 if a backend did not answer and 500 otherwise.
func FromError(ctx context.Context, log *slog.Logger, err error) *Problem {
	if p, ok := errors.AsType[*Problem](err); ok {
		return p
	}
	id := rand.Text()[:10]
	callerLeft := errors.Is(ctx.Err(), context.Canceled)
	p := New(http.StatusInternalServerError, "internal",
		"the request failed unexpectedly; the server's log has the cause under the id %s", id)
	if isOutage(err) {
		p = New(http.StatusServiceUnavailable, "unavailable", "the database or another backend did not answer, "+
			"and a write may or may not have been made; the server's log has the cause under the id %s", id)
	}
	if !callerLeft || p.Status == http.StatusInternalServerError {
		log.Error("a request failed", "id", id, "error", err)
	}
	p.ID = id
	return p
}

// outageErrors say that a backend was not reached, hung up or took too long.
var outageErrors = []error{
	context.DeadlineExceeded, context.Canceled,
	driver.ErrBadConn, sql.ErrConnDone, mysql.ErrInvalidConn,
	sql.ErrTxDone, // database/sql ends a transaction whose time is up.
	nats.ErrTimeout, nats.ErrNoResponders, nats.ErrConnectionClosed, nats.ErrConnectionReconnecting,
	nats.ErrReconnectBufExceeded,
	redis.ErrPoolTimeout,
}

// mysqlOutages are the error numbers of a server that is temporarily unavailable, as during a restart or a failover.
var mysqlOutages = []uint16{
	1040, 1203, 1226, // There are too many connections.
	1047, 1053, 1317, 1927, // not ready, shutting down, query interrupted, connection killed
	1205, 1213, // lock wait timeout, deadlock
	1290, 1792, 1836, // read-only
	9001, 9002, 9003, 9005, // TiDB cannot reach its storage
}

// sqliteError matches the SQLite driver's error without importing the driver, which edges do not link.
type sqliteError interface {
	error
	Code() int
}

// SQLite's primary result codes for a lock timeout, and for a statement that was interrupted by its deadline.
const sqliteBusy, sqliteInterrupt = 5, 9

func isOutage(err error) bool {
	if _, ok := errors.AsType[*net.OpError](err); ok {
		return true
	}
	if e, ok := errors.AsType[*mysql.MySQLError](err); ok {
		return slices.Contains(mysqlOutages, e.Number)
	}
	if e, ok := errors.AsType[sqliteError](err); ok {
		primary := e.Code() & 0xff
		return primary == sqliteBusy || primary == sqliteInterrupt
	}
	return slices.ContainsFunc(outageErrors, func(outage error) bool { return errors.Is(err, outage) })
}

// PanicError returns the error for a recovered panic, with its stack. It must be called by the deferred function.
func PanicError(cause any) error { return fmt.Errorf("panic: %v\n%s", cause, debug.Stack()) }
