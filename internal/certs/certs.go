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

// pollInterval is how often the folder is polled for changes.
const pollInterval = time.Second

// DefaultName is the name of the certificate for clients that ask for no name, or an unknown one.
const DefaultName = "default"

// A KeyPair is a certificate with its chain and its key.
type KeyPair struct {
	tls.Certificate
	// PEM holds the certificate, the chain and the key.
	PEM []byte
}

// A Set maps host names, wildcards such as "*.example.com", and [DefaultName] to key pairs.
type Set map[string]*KeyPair

// A Folder holds the key pairs that were last read from a directory. It is safe for concurrent use.
type Folder struct {
	dir     string
	current atomic.Pointer[Set]
	// stamp lists the names, sizes and modification times of the files that were last read.
	stamp string
}

// Open reads the folder, which must contain at least one key pair.
func Open(dir string) (*Folder, error) {
	f := &Folder{dir: dir}
	f.current.Store(&Set{})
	_, err := f.reload()
	if len(f.Set()) == 0 {
		return nil, fmt.Errorf("read certificates from %s: %w", dir, err)
	}
	return f, nil
}

// Set returns the current key pairs. The caller must not modify them.
func (f *Folder) Set() Set { return *f.current.Load() }

// Watch reloads the folder whenever it changes, until ctx is done. After a reload it calls changed, if that is
// not nil, and keeps calling it at each poll until it succeeds.
func (f *Folder) Watch(ctx context.Context, log *slog.Logger, changed func(Set) error) {
	failures := retrylog.New(log, "reload the certificates")
	notified := true
	loop.Every(ctx, pollInterval, func(ctx context.Context) {
		fresh, err := f.reload()
		if (fresh || !notified) && changed != nil {
			callbackErr := changed(f.Set())
			notified = callbackErr == nil
			if callbackErr != nil {
				err = callbackErr
			}
		}
		failures.Record(ctx, err)
	})
}

// reload reads the folder if it has changed, and reports whether it has stored a new set. It never removes a host
// name, because a renewal writes two files, and between those writes the name has no valid pair.
func (f *Folder) reload() (fresh bool, _ error) {
	paths, stamp, err := listFiles(f.dir)
	if err != nil || stamp == f.stamp {
		return false, err
	}
	found, err := readKeyPairs(paths)
	if err == nil {
		f.stamp = stamp
	}
	if len(found) == 0 {
		return false, err
	}
	set := maps.Clone(f.Set())
	delete(set, DefaultName)
	maps.Copy(set, found)
	// The default is the pair of the alphabetically first name.
	set[DefaultName] = set[slices.Min(slices.Collect(maps.Keys(set)))]
	f.current.Store(&set)
	return true, err
}

// Listener wraps inner in a TLS listener that uses the folder's certificates and offers HTTP/2.
func (f *Folder) Listener(inner net.Listener) net.Listener {
	return tls.NewListener(inner, &tls.Config{
		NextProtos: []string{"h2", "http/1.1"},
		GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
			return &f.Set().choose(strings.ToLower(hello.ServerName)).Certificate, nil
		},
	})
}

// choose returns the pair for an SNI name: an exact match, a wildcard or the default. The edge's tls.lua does the same.
func (s Set) choose(name string) *KeyPair {
	_, parent, _ := strings.Cut(name, ".")
	for _, try := range []string{name, "*." + parent} {
		if pair := s[try]; pair != nil {
			return pair
		}
	}
	return s[DefaultName]
}

// EarliestExpiry returns when the first of the certificates expires.
func (s Set) EarliestExpiry() (first time.Time) {
	for _, pair := range s {
		if first.IsZero() || pair.Leaf.NotAfter.Before(first) {
			first = pair.Leaf.NotAfter
		}
	}
	return first
}
