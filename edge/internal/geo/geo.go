// Package geo finds the place of an address in the operator's mmdb file. It is
// on the edge because only there is the whole address known.
package geo

import (
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"sync"

	"github.com/oschwald/maxminddb-golang/v2"

	"github.com/edgelink/edgelink/internal/datadir"
	"github.com/edgelink/edgelink/internal/visitor"
)

// maxKnown bounds the places that are kept decoded.
const maxKnown = 20_000

type record struct {
	Country struct {
		Code string `maxminddb:"iso_code"`
	} `maxminddb:"country"`
	Subdivisions []named `maxminddb:"subdivisions"`
	City         named   `maxminddb:"city"`
}

type named struct {
	Names struct {
		English string `maxminddb:"en"`
	} `maxminddb:"names"`
}

// An Atlas is an mmdb file. Any goroutine may find places, and one refreshes it.
type Atlas struct {
	path, scratch string
	read          os.FileInfo

	mu sync.Mutex
	db *maxminddb.Reader
	// known has places by their offset in the file.
	known   map[uintptr]*visitor.Geo
	nowhere visitor.Geo
}

// Open reads the file at path by way of a copy at scratch. Without a path,
// the atlas knows no place.
func Open(path, scratch string) (*Atlas, error) {
	a := &Atlas{path: path, scratch: scratch}
	return a, a.Refresh()
}

// Refresh reads the file again if it has changed. If that fails, the atlas stays
// as it was.
func (a *Atlas) Refresh() error {
	if a.path == "" {
		return nil
	}
	info, err := os.Stat(a.path)
	if err == nil && (a.read == nil || !info.ModTime().Equal(a.read.ModTime()) || info.Size() != a.read.Size()) {
		var db *maxminddb.Reader
		if db, err = a.load(); err == nil {
			a.read = info
			a.replace(db)
		}
	}
	if err != nil {
		return fmt.Errorf("read places from %s: %w", a.path, err)
	}
	return nil
}

// openCopy maps a private copy: writing over a mapped file would crash the agent.
func (a *Atlas) openCopy() (*maxminddb.Reader, error) {
	source, err := os.Open(a.path)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	private, err := os.OpenFile(a.scratch, os.O_CREATE|os.O_WRONLY|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, err
	}
	defer os.Remove(a.scratch)
	_, err = io.Copy(private, source)
	if err := errors.Join(err, private.Close()); err != nil {
		return nil, err
	}
	return maxminddb.Open(a.scratch)
}

func (a *Atlas) openInMemory() (*maxminddb.Reader, error) {
	data, err := os.ReadFile(a.path)
	if err != nil {
		return nil, err
	}
	return maxminddb.OpenBytes(data)
}

func (a *Atlas) load() (*maxminddb.Reader, error) {
	db, err := a.openCopy()
	if datadir.IsFull(err) {
		db, err = a.openInMemory()
	}
	if err != nil {
		return nil, err
	}
	if !hasCountries(db) {
		return nil, errors.Join(errors.New("it has no countries in the layout of GeoLite2 or DB-IP Lite"), db.Close())
	}
	return db, nil
}

func hasCountries(db *maxminddb.Reader) bool {
	tries := 1000
	for result := range db.Networks() {
		if tries--; tries == 0 || decode(result).Country != "" {
			return tries > 0
		}
	}
	return false
}

func decode(result maxminddb.Result) visitor.Geo {
	var r record
	if result.Decode(&r) != nil {
		return visitor.Geo{}
	}
	p := visitor.Geo{Country: r.Country.Code, City: r.City.Names.English}
	if len(r.Subdivisions) > 0 {
		p.Region = r.Subdivisions[0].Names.English
	}
	return p
}

// Find returns the place of an address. The same place is mostly the same
// pointer, and must not be changed.
func (a *Atlas) Find(addr netip.Addr) *visitor.Geo {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.db == nil || !addr.IsValid() {
		return &a.nowhere
	}
	result := a.db.Lookup(addr)
	if !result.Found() {
		return &a.nowhere
	}
	p := a.known[result.Offset()]
	if p == nil {
		if len(a.known) == maxKnown {
			clear(a.known)
		}
		p = new(decode(result))
		a.known[result.Offset()] = p
	}
	return p
}

// Close lets go of the file.
func (a *Atlas) Close() { a.replace(nil) }

func (a *Atlas) replace(db *maxminddb.Reader) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.db != nil {
		_ = a.db.Close() // it was only read
	}
	a.db = db
	a.known = map[uintptr]*visitor.Geo{}
}
