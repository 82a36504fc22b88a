package access

import (
	"encoding/binary"
	"errors"
	"net"

	"golang.org/x/sys/unix"
)

// The messages of sock_diag(7).
type (
	socketID struct {
		SourcePort, DestinationPort [2]byte
		Source, Destination         [16]byte
		Interface                   uint32
		Cookie                      [2]uint32
	}
	socketQuery struct {
		Header                          unix.NlMsghdr
		Family, Protocol, Extensions, _ uint8
		States                          uint32
		ID                              socketID
	}
	socketAnswer struct {
		Header                                      unix.NlMsghdr
		Family, State, Timer, Retransmits           uint8
		ID                                          socketID
		Expires, ReadQueue, WriteQueue, User, Inode uint32
	}
)

// peerUser asks the kernel who owns the other end of a connection within this machine.
func peerUser(conn net.Conn) (uint32, error) {
	peer, isTCP := conn.RemoteAddr().(*net.TCPAddr)
	if !isTCP {
		return 0, errors.ErrUnsupported
	}
	own := conn.LocalAddr().(*net.TCPAddr)
	const anything = ^uint32(0)
	query := socketQuery{Family: unix.AF_INET6, Protocol: unix.IPPROTO_TCP, States: anything}
	query.Header = unix.NlMsghdr{
		Len: uint32(binary.Size(query)), Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST,
	}
	if peer.IP.To4() != nil {
		query.Family = unix.AF_INET
	}
	query.ID.Cookie = [2]uint32{anything, anything}
	copy(query.ID.Source[:], peer.AddrPort().Addr().Unmap().AsSlice())
	copy(query.ID.Destination[:], own.AddrPort().Addr().Unmap().AsSlice())
	binary.BigEndian.PutUint16(query.ID.SourcePort[:], uint16(peer.Port))
	binary.BigEndian.PutUint16(query.ID.DestinationPort[:], uint16(own.Port))

	answer, err := ask(query)
	if err != nil {
		return 0, err
	}
	// A socket that its process has closed has no inode, and passes for root's. Where there is
	// no socket at all, the kernel answers with one that listens on the port, if any does.
	found := answer.Header.Type == unix.SOCK_DIAG_BY_FAMILY && answer.ID.DestinationPort == query.ID.DestinationPort
	if !found || answer.Inode == 0 {
		return 0, errors.New("no process of this machine holds the other end")
	}
	return answer.User, nil
}

func ask(query socketQuery) (answer socketAnswer, err error) {
	kernel, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return answer, err
	}
	defer unix.Close(kernel)
	request, _ := binary.Append(nil, binary.NativeEndian, query) // its size is fixed
	if err := unix.Sendto(kernel, request, 0, &unix.SockaddrNetlink{Family: unix.AF_NETLINK}); err != nil {
		return answer, err
	}
	reply := make([]byte, 1024) // which is queued by the time that Sendto returns
	if _, _, err := unix.Recvfrom(kernel, reply, unix.MSG_DONTWAIT); err != nil {
		return answer, err
	}
	_, err = binary.Decode(reply, binary.NativeEndian, &answer)
	return answer, err
}
