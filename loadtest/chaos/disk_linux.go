package main

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
)

// Each edge has a small disk of its own, in a mount namespace that ends with the run.
const diskBytes, ownMounts = 512 << 20, "CHAOS_OWN_MOUNTS"

func hasOwnMounts() bool { return os.Getenv(ownMounts) != "" }

func runWithOwnMounts() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	args := []string{"--mount"}
	if os.Geteuid() != 0 {
		args = append(args, "--map-current-user", "--keep-caps")
	}
	unshare, err := exec.LookPath("unshare")
	if err != nil {
		return err
	}
	return syscall.Exec(
		unshare,
		slices.Concat([]string{unshare}, args, []string{self}, os.Args[1:]),
		append(os.Environ(), ownMounts+"=1"),
	)
}

func mountDisk(dir string) error {
	return cmp.Or(
		os.MkdirAll(dir, 0o700),
		os.NewSyscallError("mount", syscall.Mount("disk", dir, "tmpfs", 0, fmt.Sprint("size=", diskBytes))),
	)
}

func unmountDisk(dir string) error { return syscall.Unmount(dir, syscall.MNT_DETACH) }

// fillDisk takes all the room there is, and returns how to give it back.
func fillDisk(dir string) (free func() error, _ error) {
	file, err := os.Create(filepath.Join(dir, "ballast"))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	for size, step := int64(0), int64(diskBytes); step >= 4096; {
		if syscall.Fallocate(int(file.Fd()), 0, size, step) == nil {
			size += step
		} else {
			step /= 2
		}
	}
	return func() error { return os.Remove(file.Name()) }, nil
}
