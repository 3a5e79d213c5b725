// Package problem defines the errors with which Edgelink refuses a request. Each has a stable code for
// programs and a sentence for people, in the format of RFC 9457 (problem details).
package problem

import (
	"errors"
	"fmt"
	"net/http"
	"time"
)

// A Problem is an error that is safe to show to whoever caused it.
type Problem struct {
	Status int    `json:"status" doc:"The HTTP status code for this problem."`
	Title  string `json:"title"`
	Code   string `json:"code" doc:"A stable identifier of the cause, for programs." example:"code_taken"`
	Detail string `json:"detail" doc:"A description of the cause, for people."`
	Field  string `json:"field,omitempty" doc:"The name of the input that is at fault, if there is exactly one."`
	LinkID int64  `json:"link_id,string,omitempty" doc:"For a code or an external_id that is taken, the link that has it, if that link is in the caller's workspace."`
	ID     string `json:"error_id,omitempty" doc:"For a 500 or a 503, the id under which the server's log has the cause."`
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

// Invalid returns a 422 problem for one invalid input field.
func Invalid(field, code, format string, args ...any) *Problem {
	p := New(http.StatusUnprocessableEntity, code, format, args...)
	p.Field = field
	return p
}

// TooManyRequests returns a 429 problem for a request that may be retried after the wait.
func TooManyRequests(wait time.Duration, code, format string, args ...any) *Problem {
	p := New(http.StatusTooManyRequests, code, format, args...)
	p.RetryAfter = wait
	return p
}

// WithField attributes the problem that err wraps to the given field, and prefixes its detail with the field's name.
// It returns err unchanged if err wraps no problem, or if the problem already names that field.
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
