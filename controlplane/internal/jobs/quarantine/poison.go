package quarantine

import (
	"encoding/json"
	"errors"

	"github.com/edgelink/edgelink/internal/loop"
	"github.com/edgelink/edgelink/internal/packed"
)

// ErrRejected is wrapped by the error of a service that works, but does not take an item.
var ErrRejected = errors.New("the item is rejected")

// IsPoison reports whether an error comes from the data that was worked on, and so would come again. An outage is
// no poison, and neither is data of a newer format.
func IsPoison(err error) bool {
	_, badSyntax := errors.AsType[*json.SyntaxError](err)
	_, badType := errors.AsType[*json.UnmarshalTypeError](err)
	return badSyntax || badType ||
		errors.Is(err, loop.ErrPanic) || errors.Is(err, packed.ErrDamaged) || errors.Is(err, ErrRejected)
}

// Isolate does the work of many items at once. If that meets poison, it bisects them, in their order, until the
// good ones are done and each bad one has gone to setAside. Work that fails must be safe to do again.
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
