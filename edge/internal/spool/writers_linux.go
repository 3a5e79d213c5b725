package spool

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// hasWriters reports whether any process, even a frozen one, has the file open
// for writing: only if none has does Linux grant a lease for reading.
func hasWriters(path string) (bool, error) {
	f, err := os.Open(path)
	if err != nil {
		return false, err
	}
	defer f.Close() // which ends the lease
	if _, err = unix.FcntlInt(f.Fd(), unix.F_SETLEASE, unix.F_RDLCK); errors.Is(err, unix.EAGAIN) {
		return true, nil
	}
	return false, err
}
