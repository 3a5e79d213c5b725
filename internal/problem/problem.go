// Package problem is how Edgelink refuses a request: with a stable code for
// programs and a sentence for people, in the shape of RFC 9457.
package problem

import (
	"errors"
	"fmt"
	"net/http"
	"time"
)

// A Problem is an error that is safe to show to whoever caused it.
type Problem struct {
	Status int    `json:"status" doc:"The HTTP status that fits."`
	Title  string `json:"title"`
	Code   string `json:"code" doc:"Names the cause, and never changes." example:"code_taken"`
	Detail string `json:"detail" doc:"The cause, for people."`
	Field  string `json:"field,omitempty" doc:"The input at fault, if it is a single one."`
	ID     string `json:"error_id,omitempty" doc:"Finds the cause of a 500 or a 503 in the server's log."`
	// RetryAfter is how long to wait before trying again, if that is known.
	RetryAfter time.Duration `json:"-"`
}

// New returns a problem whose detail is formatted as by [fmt.Sprintf].
func New(status int, code, format string, args ...any) *Problem {
	return &Problem{
		Status: status,
		Title:  http.StatusText(status),
		Code:   code,
		Detail: fmt.Sprintf(format, args...),
	}
}

// Invalid returns the problem of one bad input field.
func Invalid(field, code, format string, args ...any) *Problem {
	p := New(http.StatusUnprocessableEntity, code, format, args...)
	p.Field = field
	return p
}

// TooManyRequests returns the problem of a request that may be made again after a wait.
func TooManyRequests(wait time.Duration, code, format string, args ...any) *Problem {
	p := New(http.StatusTooManyRequests, code, format, args...)
	p.RetryAfter = wait
	return p
}

// WithField makes a problem that err wraps one of the given field, which its detail
// then begins with.
func WithField(field string, err error) error {
	p, ok := errors.AsType[*Problem](err)
	if !ok || p.Field == field {
		return err
	}
	moved := *p
	moved.Field = field
	moved.Detail = field + ": " + p.Detail
	return &moved
}

func (p *Problem) Error() string { return p.Detail }

// Code returns the code of the problem that err wraps, or "" if there is none.
func Code(err error) string {
	if p, ok := errors.AsType[*Problem](err); ok {
		return p.Code
	}
	return ""
}
