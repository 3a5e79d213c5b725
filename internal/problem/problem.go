// Package problem is how Edgelink refuses a request: with a stable code for
// programs and a sentence for people, in the shape of RFC 9457.
package problem

import (
	"errors"
	"fmt"
	"net/http"
)

// A Problem is an error that is safe to show to whoever caused it.
type Problem struct {
	Status int    `json:"status" doc:"The HTTP status that fits."`
	Title  string `json:"title"`
	Code   string `json:"code" doc:"Names the cause, and never changes." example:"code_taken"`
	Detail string `json:"detail" doc:"The cause, for people."`
	Field  string `json:"field,omitempty" doc:"The input at fault, if it is a single one."`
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

func (p *Problem) Error() string { return p.Detail }

// Code returns the code of the problem that err wraps, or "" if there is none.
func Code(err error) string {
	if p, ok := errors.AsType[*Problem](err); ok {
		return p.Code
	}
	return ""
}
