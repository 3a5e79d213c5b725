package spool

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// hasWriters reports whether any process, even a stopped one, has the file open for writing.
// It tries to take a read lease, which Linux grants only if there is no such process.
func hasWriters(path string) (bool, error) {
	f, err := os.Open(path)
	if err != nil {
		return false, err
	}
	defer f.Close() // Closing the file releases the lease.
	_, err = unix.FcntlInt(f.Fd(), unix.F_SETLEASE, unix.F_RDLCK)
	if errors.Is(err, unix.EAGAIN) {
		return true, nil
	}
	return false, err
}
