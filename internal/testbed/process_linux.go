package testbed

import "syscall"

// childAttributes keeps Ctrl-C from a child, which is stopped in its turn, and
// ends the child if we are killed.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
}
