package loop

import (
	"errors"
	"fmt"
	"runtime/debug"
)

// ErrPanic is wrapped by the error that [Recover] makes of a panic.
var ErrPanic = errors.New("panic")

// Recover returns the error of fn. A panic in fn becomes an error too, with the stack in its text.
func Recover(fn func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("%w: %v\n%s", ErrPanic, value, debug.Stack())
		}
	}()
	return fn()
}
