// Package ports is about the ports that Millrace serves. It reserves them for servers that are told a port and open it
// themselves some time later, and it limits the host names that they answer for.
package ports

import (
	"cmp"
	"errors"
	"net"
	"strconv"
	"time"
)

// Loopback is where a server listens unless it is told otherwise.
const Loopback = "127.0.0.1"

// Reserve finds count free addresses: the one asked for, then others on loopback. Port 0 asks for any.
func Reserve(ip string, port, count int) ([]*net.TCPAddr, error) {
	ip = cmp.Or(ip, Loopback)
	var addresses []*net.TCPAddr
	for range count {
		listener, err := net.Listen("tcp", net.JoinHostPort(ip, strconv.Itoa(port)))
		if err != nil {
			return nil, err
		}
		defer listener.Close() // held until all are chosen, so that they differ
		if port == 0 {
			_ = keepFromOthers(listener.(*net.TCPListener)) // without it the port is still very likely to stay free
		}
		addresses = append(addresses, listener.Addr().(*net.TCPAddr))
		ip = Loopback
		port = 0
	}
	return addresses, nil
}

// keepFromOthers leaves a closed connection on a listener's port. For the minute that it lingers, the system gives the
// port to no process that asks for any free one, while the server may still ask for it by number.
func keepFromOthers(listener *net.TCPListener) error {
	caller, err := net.DialTimeout("tcp", Dialable(listener.Addr().(*net.TCPAddr)), time.Second)
	if err != nil {
		return err
	}
	answer, err := listener.Accept()
	if err != nil {
		return errors.Join(err, caller.Close())
	}
	err = answer.Close() // before the caller, since the side that closes first is the one that lingers
	return errors.Join(err, caller.Close())
}

// Dialable is how this machine reaches a listener.
func Dialable(address *net.TCPAddr) string {
	if address.IP.IsUnspecified() {
		return net.JoinHostPort(Loopback, strconv.Itoa(address.Port))
	}
	return address.String()
}
