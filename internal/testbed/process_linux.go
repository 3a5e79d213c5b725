package testbed

import "syscall"

// childAttributes gives a child its own process group, so that Ctrl-C does not reach it and [Bed.Close] stops it in
// order. The child also gets SIGTERM if this process is killed.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
}
