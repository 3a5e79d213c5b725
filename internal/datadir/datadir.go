// Package datadir looks after a program's own folder: it keeps other users out, finds out whether the disk
// takes writes, and holds back the room that a start needs on a full disk.
package datadir

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"syscall"
)

// probeBytes is many blocks, as a full disk often has a few left.
const probeBytes = 64 << 10

// MakePrivate makes a folder that only its owner can enter, or closes one that exists to all others.
//
// A folder that is not the program's to change stays as it is: one like /tmp, or a volume that belongs to
// another user. So each file and folder in it must be private too.
func MakePrivate(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	info, err := os.Stat(dir)
	if err != nil {
		return err
	}
	if info.Mode().Perm()&0o077 == 0 || info.Mode()&fs.ModeSticky != 0 {
		return nil
	}
	if err := os.Chmod(dir, 0o700); err != nil && !errors.Is(err, fs.ErrPermission) {
		return err
	}
	return nil
}

// Probe writes a temporary file in dir, and returns why that fails. Unlike the figures for free space, it also
// finds a quota that is used up, and a file system that has become read-only.
func Probe(dir string) error { return probe(dir, probeBytes) }

func probe(dir string, size int) error {
	file, err := os.CreateTemp(dir, ".probe-")
	if err != nil {
		return err
	}
	if err := os.Remove(file.Name()); err != nil {
		return errors.Join(err, file.Close())
	}
	return writeRandom(file, size)
}

// writeRandom fills a file with bytes that no file system can compress, and closes it.
func writeRandom(file *os.File, size int) error {
	data := make([]byte, size)
	_, _ = rand.Read(data) // it never fails
	_, err := file.Write(data)
	return errors.Join(err, file.Close())
}

// IsFull reports whether an error says that there is no room on the disk.
func IsFull(err error) bool { return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) }

// HasRoom reports whether the disk of dir has so many bytes and inodes free.
func HasRoom(dir string, bytes, inodes uint64) bool {
	var disk syscall.Statfs_t
	if syscall.Statfs(dir, &disk) != nil {
		return false
	}
	return disk.Bavail*uint64(disk.Bsize) >= bytes && (disk.Files == 0 || disk.Ffree >= inodes)
}
