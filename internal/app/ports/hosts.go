package ports

import (
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"
)

// OnlyFor has a handler answer only the requests for the address that it listens on, for the names of that address, and
// for some more names. A web page could otherwise reach it, by pointing a name of its own at that address.
func OnlyFor(listening net.Addr, more []string, handler http.Handler) http.Handler {
	own := listening.(*net.TCPAddr).AddrPort().Addr().Unmap()
	names := []string{"localhost"}
	if machine, err := os.Hostname(); err == nil && !own.IsLoopback() {
		names = append(names, HostName(machine))
	}
	for _, name := range more {
		names = append(names, HostName(name))
	}
	return http.HandlerFunc(func(answer http.ResponseWriter, request *http.Request) {
		host := HostName(request.Host)
		if !slices.Contains(names, host) && !reaches(host, own) {
			http.Error(answer, "Millrace does not serve this host name: add it to allowed_hosts", http.StatusForbidden)
			return
		}
		handler.ServeHTTP(answer, request)
	})
}

// HostName spells the name in host or host:port as names are compared.
func HostName(host string) string {
	if _, err := netip.ParseAddr(host); err != nil {
		host = (&url.URL{Host: host}).Hostname()
	}
	return strings.TrimSuffix(strings.ToLower(host), ".")
}

// reaches reports whether a host is an IP address of a listener. One that listens on all is also reached through addresses
// that it cannot know, such as that of a container's host.
func reaches(host string, own netip.Addr) bool {
	asked, err := netip.ParseAddr(host)
	if err != nil {
		return false
	}
	return own.IsUnspecified() || asked.Unmap() == own || asked.IsLoopback()
}
