//go:build !linux

package testbed

import "syscall"

// childAttributes gives a child its own process group, so that Ctrl-C does not reach it and [Bed.Close] stops it in
// order.
func childAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
