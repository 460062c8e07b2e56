package devserver

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"reflect"
	"strconv"
	"time"

	uiserver "github.com/temporalio/ui-server/v2/server"
	uiconfig "github.com/temporalio/ui-server/v2/server/config"
	"github.com/temporalio/ui-server/v2/server/server_options"

	"github.com/millrace-io/millrace/internal/app/ports"
)

// StartUI serves the Temporal Web UI for the server, and returns its URL. It answers for its own address and for some more
// host names.
func (s *Server) StartUI(ctx context.Context, port int, hosts []string) (url string, stop func(), err error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(cmp.Or(s.options.IP, ports.Loopback), strconv.Itoa(port)))
	if err != nil {
		return "", nil, fmt.Errorf("%w (%s)", err, otherPorts)
	}
	ui := uiserver.NewServer(server_options.WithConfigProvider(&uiconfig.Config{
		TemporalGRPCAddress: s.Address, DefaultNamespace: s.options.Namespace,
		EnableUI: true, HideLogs: true,
		DisableNewsFetch: true, // it would call out
		CORS:             uiconfig.CORS{CookieInsecure: true},
	}))
	server := &http.Server{Handler: ports.OnlyFor(listener.Addr(), hosts, handlerOf(ui)), ReadHeaderTimeout: 10 * time.Second}
	go server.Serve(listener) //nolint:errcheck // it ends when it is closed
	return "http://" + ports.Dialable(listener.Addr().(*net.TCPAddr)), func() { _ = server.Close() }, nil
}

// handlerOf takes the routes out of the UI's server. That has no place for a check of the host, and behind a proxy its own
// port would still answer to any.
func handlerOf(ui *uiserver.Server) http.Handler {
	routes := reflect.ValueOf(ui).Elem().FieldByName("httpServer")
	return reflect.NewAt(routes.Type().Elem(), routes.UnsafePointer()).Interface().(http.Handler)
}
