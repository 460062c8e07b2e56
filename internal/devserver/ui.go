package devserver

import (
	"context"
	"fmt"
	"net"
	"time"

	uiserver "github.com/temporalio/ui-server/v2/server"
	uiconfig "github.com/temporalio/ui-server/v2/server/config"
	"github.com/temporalio/ui-server/v2/server/server_options"

	"github.com/millrace-io/millrace/internal/ports"
)

// StartUI serves the Temporal Web UI for the server, and returns its URL.
func (s *Server) StartUI(ctx context.Context, port int) (url string, stop func(), err error) {
	addresses, err := reserve(s.options.IP, port, 1)
	if err != nil {
		return "", nil, err
	}
	host := addresses[0].IP.String()
	if addresses[0].IP.To4() == nil {
		host = "[" + host + "]"
	}
	ui := uiserver.NewServer(server_options.WithConfigProvider(&uiconfig.Config{
		TemporalGRPCAddress: s.Address, Host: host, Port: addresses[0].Port, DefaultNamespace: s.options.Namespace,
		EnableUI: true, HideLogs: true,
		DisableNewsFetch: true, // it would call out
		CORS:             uiconfig.CORS{CookieInsecure: true},
	}))
	failed := make(chan error, 1)
	go func() { failed <- ui.Start() }()
	address := ports.Dialable(addresses[0])
	for {
		if conn, err := net.Dial("tcp", address); err == nil {
			return "http://" + address, ui.Stop, conn.Close()
		}
		select {
		case <-time.After(10 * time.Millisecond):
		case err := <-failed:
			return "", nil, fmt.Errorf("start the Web UI: %w", err)
		case <-ctx.Done():
			ui.Stop()
			return "", nil, ctx.Err()
		}
	}
}
