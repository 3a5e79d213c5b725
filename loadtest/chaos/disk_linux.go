package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
)

const (
	// diskBytes is the size of each edge's own tmpfs, which is mounted in a namespace that ends with the run.
	diskBytes = 512 << 20
	// mountNamespaceEnv names the variable that is set once the program runs in that namespace.
	mountNamespaceEnv = "CHAOS_OWN_MOUNTS"
)

func inMountNamespace() bool { return os.Getenv(mountNamespaceEnv) != "" }

// execInMountNamespace replaces this process with the same command in a new mount namespace.
func execInMountNamespace() error {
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
		append(os.Environ(), mountNamespaceEnv+"=1"),
	)
}

func mountDisk(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return os.NewSyscallError("mount", syscall.Mount("disk", dir, "tmpfs", 0, fmt.Sprint("size=", diskBytes)))
}

func unmountDisk(dir string) error { return syscall.Unmount(dir, syscall.MNT_DETACH) }

// fillDisk allocates all the free space of dir's disk, and returns the function that frees it.
func fillDisk(dir string) (free func() error, _ error) {
	file, err := os.Create(filepath.Join(dir, "ballast"))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var size int64
	for step := int64(diskBytes); step >= 4096; {
		if syscall.Fallocate(int(file.Fd()), 0, size, step) == nil {
			size += step
		} else {
			step /= 2
		}
	}
	return func() error { return os.Remove(file.Name()) }, nil
}
