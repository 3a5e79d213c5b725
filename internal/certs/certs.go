// Package certs serves TLS from a folder of certificate files, which may change at any time.
package certs

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/edgelink/edgelink/internal/loop"
	"github.com/edgelink/edgelink/internal/retrylog"
)

const lookEvery = time.Second

// DefaultName is the name of the certificate for clients that ask for no name, or an unknown one.
const DefaultName = "default"

// A KeyPair is a certificate with its chain and its key.
type KeyPair struct {
	tls.Certificate
	// PEM has all three.
	PEM []byte
}

// A Set is pairs by host name, by wildcard as in "*.example.com", and by [DefaultName].
type Set map[string]*KeyPair

// A Folder is safe for concurrent use.
type Folder struct {
	dir  string
	held atomic.Pointer[Set]
	// stamp is the names, sizes and times of the files that were last read.
	stamp string
}

// Open reads the folder, which must have a pair.
func Open(dir string) (*Folder, error) {
	f := &Folder{dir: dir}
	f.held.Store(&Set{})
	if _, err := f.reload(); len(f.Set()) == 0 {
		return nil, fmt.Errorf("read certificates from %s: %w", dir, err)
	}
	return f, nil
}

// Set returns the pairs, which must not be changed.
func (f *Folder) Set() Set { return *f.held.Load() }

// Watch reads the folder again whenever it changes, until ctx ends, and tells changed.
func (f *Folder) Watch(ctx context.Context, log *slog.Logger, changed func(Set) error) {
	report := retrylog.New(log, "reload the certificates")
	told := true
	loop.Every(ctx, lookEvery, func(ctx context.Context) {
		fresh, err := f.reload()
		if (fresh || !told) && changed != nil {
			failure := changed(f.Set())
			if told = failure == nil; !told {
				err = failure
			}
		}
		report.Record(ctx, err)
	})
}

// reload takes no name away: between the two files of a renewal, it has no pair.
func (f *Folder) reload() (fresh bool, _ error) {
	paths, stamp, err := list(f.dir)
	if err != nil || stamp == f.stamp {
		return false, err
	}
	found, err := read(paths)
	if err == nil {
		f.stamp = stamp
	}
	if len(found) == 0 {
		return false, err
	}
	set := maps.Clone(f.Set())
	delete(set, DefaultName)
	maps.Copy(set, found)
	set[DefaultName] = set[slices.Min(slices.Collect(maps.Keys(set)))]
	f.held.Store(&set)
	return true, err
}

// Listener returns one that speaks TLS, and offers HTTP/2.
func (f *Folder) Listener(inner net.Listener) net.Listener {
	return tls.NewListener(inner, &tls.Config{
		NextProtos: []string{"h2", "http/1.1"},
		GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
			return &f.Set().choose(strings.ToLower(hello.ServerName)).Certificate, nil
		},
	})
}

// choose does as lua/edgelink/tls.lua.
func (s Set) choose(name string) *KeyPair {
	_, parent, _ := strings.Cut(name, ".")
	for _, try := range []string{name, "*." + parent} {
		if pair := s[try]; pair != nil {
			return pair
		}
	}
	return s[DefaultName]
}

// EarliestExpiry returns when the first of the certificates runs out.
func (s Set) EarliestExpiry() (first time.Time) {
	for _, pair := range s {
		if first.IsZero() || pair.Leaf.NotAfter.Before(first) {
			first = pair.Leaf.NotAfter
		}
	}
	return first
}
