//go:build !linux

package spool

import "errors"

func hasWriters(string) (bool, error) { return false, errors.ErrUnsupported }
