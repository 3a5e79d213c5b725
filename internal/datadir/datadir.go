// Package datadir manages a program's data directory: it keeps other users out, checks that the disk
// accepts writes, and reserves the space that the program needs to start on a full disk.
package datadir

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"syscall"
)

// probeBytes spans many blocks, because a full disk often has a few left.
const probeBytes = 64 << 10

// MakePrivate creates a directory that only its owner can enter, or restricts an existing one in that way.
//
// It leaves alone a directory that the program should not or cannot change, such as /tmp or a volume that belongs
// to another user. Callers must therefore also make each file and directory in it private.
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

// Probe writes a temporary file in dir, and returns any error. Unlike a check of the free space, it also
// detects an exhausted quota, and a file system that has become read-only.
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
	_, _ = rand.Read(data) // It never fails.
	_, err := file.Write(data)
	return errors.Join(err, file.Close())
}

// IsFull reports whether an error means that the disk is full or the quota is exhausted.
func IsFull(err error) bool { return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) }

// HasRoom reports whether the file system of dir has at least the given numbers of free bytes and inodes.
func HasRoom(dir string, bytes, inodes uint64) bool {
	var disk syscall.Statfs_t
	if syscall.Statfs(dir, &disk) != nil {
		return false
	}
	return disk.Bavail*uint64(disk.Bsize) >= bytes && (disk.Files == 0 || disk.Ffree >= inodes)
}
