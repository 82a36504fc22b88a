//go:build !linux

package engine

import "errors"

func allocate(string, int64) error { return errors.ErrUnsupported }
