package quarantine

import (
	"encoding/json"
	"errors"

	"github.com/edgelink/edgelink/internal/loop"
	"github.com/edgelink/edgelink/internal/packed"
)

// ErrRejected is wrapped by the error of a service that is healthy, but refuses one particular item.
var ErrRejected = errors.New("the item is rejected")

// IsPoison reports whether an error was caused by the item itself (a poison message), so that a retry would fail
// again. An outage is not poison, and neither is data in a newer format.
func IsPoison(err error) bool {
	_, badSyntax := errors.AsType[*json.SyntaxError](err)
	_, badType := errors.AsType[*json.UnmarshalTypeError](err)
	return badSyntax || badType ||
		errors.Is(err, loop.ErrPanic) || errors.Is(err, packed.ErrDamaged) || errors.Is(err, ErrRejected)
}

// Isolate processes the items as one batch. If the batch fails with a poison error, Isolate bisects it, keeping
// the order, until the good items are done and each bad one has gone to setAside. Failed work must be safe to retry.
func Isolate[T any](items []T, work func([]T) error, setAside func(T, error) error) error {
	if len(items) == 0 {
		return nil
	}
	err := loop.Recover(func() error { return work(items) })
	if !IsPoison(err) {
		return err
	}
	if len(items) == 1 {
		return setAside(items[0], err)
	}
	half := len(items) / 2
	if err := Isolate(items[:half], work, setAside); err != nil {
		return err
	}
	return Isolate(items[half:], work, setAside)
}
