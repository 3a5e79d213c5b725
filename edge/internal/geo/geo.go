// Package geo finds the location of an IP address in the operator's mmdb file. The lookup happens on the edge because
// the full address never leaves the edge.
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

// maxCached bounds the cache of decoded locations.
const maxCached = 20_000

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

// A DB is an open mmdb file. Any goroutine may call Find, but only one may call Refresh.
type DB struct {
	path, copyPath string
	// loaded describes the file as it was when it was last loaded.
	loaded os.FileInfo

	mu     sync.Mutex
	reader *maxminddb.Reader
	// cache holds decoded locations by their offset in the file.
	cache   map[uintptr]*visitor.Geo
	unknown visitor.Geo
}

// Open loads the file at path, through a temporary copy at copyPath. If path is empty, no address has a location.
func Open(path, copyPath string) (*DB, error) {
	d := &DB{path: path, copyPath: copyPath}
	return d, d.Refresh()
}

// Refresh loads the file again if it has changed. If that fails, the previous contents stay in use.
func (d *DB) Refresh() error {
	if d.path == "" {
		return nil
	}
	if err := d.reloadIfChanged(); err != nil {
		return fmt.Errorf("read places from %s: %w", d.path, err)
	}
	return nil
}

func (d *DB) reloadIfChanged() error {
	info, err := os.Stat(d.path)
	if err != nil {
		return err
	}
	if d.loaded != nil && info.ModTime().Equal(d.loaded.ModTime()) && info.Size() == d.loaded.Size() {
		return nil
	}
	db, err := d.load()
	if err != nil {
		return err
	}
	d.loaded = info
	d.replace(db)
	return nil
}

// openCopy memory-maps a private copy of the file, because overwriting a mapped file would crash the agent.
func (d *DB) openCopy() (*maxminddb.Reader, error) {
	source, err := os.Open(d.path)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	private, err := os.OpenFile(d.copyPath, os.O_CREATE|os.O_WRONLY|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, err
	}
	defer os.Remove(d.copyPath)
	_, err = io.Copy(private, source)
	if err := errors.Join(err, private.Close()); err != nil {
		return nil, err
	}
	return maxminddb.Open(d.copyPath)
}

func (d *DB) openInMemory() (*maxminddb.Reader, error) {
	data, err := os.ReadFile(d.path)
	if err != nil {
		return nil, err
	}
	return maxminddb.OpenBytes(data)
}

func (d *DB) load() (*maxminddb.Reader, error) {
	db, err := d.openCopy()
	if datadir.IsFull(err) {
		db, err = d.openInMemory()
	}
	if err != nil {
		return nil, err
	}
	if !hasCountries(db) {
		return nil, errors.Join(errors.New("it has no countries in the layout of GeoLite2 or DB-IP Lite"), db.Close())
	}
	return db, nil
}

// hasCountries reports whether any of the file's first networks has a country in the layout that decode expects.
func hasCountries(db *maxminddb.Reader) bool {
	tries := 1000
	for result := range db.Networks() {
		tries--
		if tries == 0 {
			return false
		}
		if decode(result).Country != "" {
			return true
		}
	}
	return false
}

func decode(result maxminddb.Result) visitor.Geo {
	var r record
	if result.Decode(&r) != nil {
		return visitor.Geo{}
	}
	location := visitor.Geo{Country: r.Country.Code, City: r.City.Names.English}
	if len(r.Subdivisions) > 0 {
		location.Region = r.Subdivisions[0].Names.English
	}
	return location
}

// Find returns the location of an address, which is empty if it is unknown. The result is shared between callers, and
// must not be modified.
func (d *DB) Find(addr netip.Addr) *visitor.Geo {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.reader == nil || !addr.IsValid() {
		return &d.unknown
	}
	result := d.reader.Lookup(addr)
	if !result.Found() {
		return &d.unknown
	}
	location := d.cache[result.Offset()]
	if location == nil {
		if len(d.cache) == maxCached {
			clear(d.cache)
		}
		location = new(decode(result))
		d.cache[result.Offset()] = location
	}
	return location
}

// Close releases the file.
func (d *DB) Close() { d.replace(nil) }

func (d *DB) replace(db *maxminddb.Reader) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.reader != nil {
		_ = d.reader.Close() // The file was only read, so nothing can be lost.
	}
	d.reader = db
	d.cache = map[uintptr]*visitor.Geo{}
}
