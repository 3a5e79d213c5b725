package testbed

import (
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
)

// StorePath returns the path of a file of the edge's link store, or of its folder if name is empty.
func (e *Edge) StorePath(name string) string { return filepath.Join(e.Data, "store", name) }

// DamageStore overwrites random parts of a file of the edge's link store.
func (e *Edge) DamageStore(name string, rng *rand.Rand) error {
	const parts, maxPartBytes = 20, 200
	file, err := os.OpenFile(e.StorePath(name), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	for range parts {
		offset := rng.Int64N(max(1, info.Size()))
		garbage := make([]byte, min(1+rng.Int64N(maxPartBytes), info.Size()-offset))
		for i := range garbage {
			garbage[i] = byte(rng.Uint32())
		}
		_, writeErr := file.WriteAt(garbage, offset)
		err = errors.Join(err, writeErr)
	}
	return err
}
