package loop

import (
	"errors"
	"fmt"
	"runtime/debug"
)

// ErrPanic is wrapped by the error that [Recover] returns for a panic.
var ErrPanic = errors.New("panic")

// Recover calls fn and returns its error. It turns a panic in fn into an error that includes the stack trace.
func Recover(fn func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("%w: %v\n%s", ErrPanic, value, debug.Stack())
		}
	}()
	return fn()
}
