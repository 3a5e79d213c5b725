package client

import (
	"fmt"
	"net/http"
)

// The exit codes, besides 0 and 1 for all else.
const (
	// ExitUsage is for a command line that makes no sense.
	ExitUsage       = 2
	exitNotFound    = 3
	exitDenied      = 4
	exitRefused     = 5
	exitUnavailable = 6
	exitUnconfirmed = 7
	exitSomeFailed  = 8
)

// A failure is an error with the code that the program exits with.
type failure struct {
	error
	code int
}

func (f failure) ExitCode() int { return f.code }

func usage(format string, args ...any) error { return failure{fmt.Errorf(format, args...), ExitUsage} }

func exitFor(status int) int {
	switch {
	case status == http.StatusNotFound:
		return exitNotFound
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return exitDenied
	case status == http.StatusTooManyRequests, status > http.StatusInternalServerError:
		return exitUnavailable
	case status == http.StatusInternalServerError:
		return 1
	}
	return exitRefused
}
