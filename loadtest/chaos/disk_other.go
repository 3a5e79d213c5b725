//go:build !linux

package main

import "errors"

var errNotLinux = errors.New("a fault run needs Linux")

func inMountNamespace() bool                { return false }
func execInMountNamespace() error           { return errNotLinux }
func mountDisk(string) error                { return errNotLinux }
func unmountDisk(string) error              { return errNotLinux }
func fillDisk(string) (func() error, error) { return nil, errNotLinux }
