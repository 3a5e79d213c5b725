// Package tempfile makes temporary files for users' data.
package tempfile

import (
	"errors"
	"fmt"
	"os"
)

// Create returns a new file in TMPDIR with mode 0600 and no name. No other user can open
// it, and its space is freed when it is closed or the process is killed.
func Create() (*os.File, error) {
	file, err := os.CreateTemp("", "edgelink-")
	if err != nil {
		return nil, fmt.Errorf("create a temporary file: %w", err)
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(fmt.Errorf("unlink a temporary file: %w", err), file.Close())
	}
	return file, nil
}
