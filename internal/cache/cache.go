// Package cache declares an interface with the methods of [otter.Cache] that Edgelink uses. Give struct fields
// this type to keep builds fast: the compiler instantiates a generic type again in every package that can reach
// it through a field, and for otter that takes seconds each time.
package cache

import (
	"context"

	"github.com/maypok86/otter/v2"
)

// Of is an in-memory cache from keys of type K to values of type V.
type Of[K comparable, V any] interface {
	GetIfPresent(key K) (V, bool)
	GetEntryQuietly(key K) (otter.Entry[K, V], bool)
	Get(ctx context.Context, key K, loader otter.Loader[K, V]) (V, error)
	Set(key K, value V) (V, bool)
	Compute(key K, remap func(held V, found bool) (V, otter.ComputeOp)) (V, bool)
	ComputeIfAbsent(key K, create func() (_ V, cancel bool)) (V, bool)
	Invalidate(key K) (V, bool)
	InvalidateAll()
	EstimatedSize() int
	StopAllGoroutines() bool
}
