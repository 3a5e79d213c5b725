//go:build !linux

package testbed

import "syscall"

// childAttributes keeps Ctrl-C from a child, which is stopped in its turn.
func childAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
