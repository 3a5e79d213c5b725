package problem_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"strings"
	"syscall"
	"testing"

	"github.com/go-sql-driver/mysql"
	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"

	"github.com/edgelink/edgelink/internal/problem"
)

func TestOnlyABackendThatDidNotAnswerIsA503(t *testing.T) {
	for _, c := range []struct {
		err    error
		status int
	}{
		{&net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}, 503},
		{context.DeadlineExceeded, 503},
		{mysql.ErrInvalidConn, 503},
		{&mysql.MySQLError{Number: 1053, Message: "Server shutdown in progress"}, 503},
		{nats.ErrNoResponders, 503},
		{&fs.PathError{Op: "write", Path: "/tmp/upload", Err: syscall.ENOSPC}, 500},
		{&mysql.MySQLError{Number: 1146, Message: "Table does not exist"}, 500},
		{errors.New("a rollup has an unknown version"), 500},
		{problem.PanicError("index out of range"), 500},
	} {
		var log strings.Builder
		p := problem.FromError(
			t.Context(),
			slog.New(slog.NewTextHandler(&log, nil)),
			fmt.Errorf("a secret step: %w", c.err),
		)
		assert.Equal(t, c.status, p.Status, c.err)
		assert.Contains(t, p.Detail, p.ID)
		assert.NotContains(t, p.Detail, "secret")
		assert.Contains(t, log.String(), "id="+p.ID+` error="a secret step`)
	}
}
