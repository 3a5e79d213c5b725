package client

import (
	"fmt"
	"net/http"
)

// These are the specific exit codes. Success exits with 0, and any other error with 1.
const (
	// ExitUsage is the exit code for an invalid command line.
	ExitUsage       = 2
	exitNotFound    = 3
	exitDenied      = 4
	exitRefused     = 5
	exitUnavailable = 6
	exitUnconfirmed = 7
	exitSomeFailed  = 8
)

// An exitError is an error that sets the program's exit code.
type exitError struct {
	error
	code int
}

func (e exitError) ExitCode() int { return e.code }

func exitErrorf(code int, format string, args ...any) error {
	return exitError{error: fmt.Errorf(format, args...), code: code}
}

func usageErrorf(format string, args ...any) error { return exitErrorf(ExitUsage, format, args...) }

// exitCodeFor returns the exit code for an HTTP error status.
func exitCodeFor(status int) int {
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
