//go:build !linux

package access

import (
	"errors"
	"net"
)

func peerUser(net.Conn) (uint32, error) { return 0, errors.ErrUnsupported }
