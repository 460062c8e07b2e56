package cli

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"time"

	"go.temporal.io/sdk/client"
)

// monitor serves /metrics and /healthz until stop is called. The process is healthy while it can reach Temporal and
// has not been told to stop, which is when ctx ends.
func (c *connection) monitor(ctx context.Context, ip string, port int, metrics http.Handler) (url string, stop func(), err error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(ip, strconv.Itoa(port)))
	if err != nil {
		return "", nil, fmt.Errorf("listen for metrics: %w; --metrics-port chooses another port", err)
	}
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", metrics)
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, r *http.Request) {
		asking, cancel := context.WithTimeout(r.Context(), 3*time.Second)
		defer cancel()
		if ctx.Err() != nil || c.alive.Err() != nil {
			http.Error(w, "stopping", http.StatusServiceUnavailable)
		} else if _, err := c.CheckHealth(asking, &client.CheckHealthRequest{}); err != nil {
			http.Error(w, "Temporal cannot be reached", http.StatusServiceUnavailable)
		} else {
			fmt.Fprintln(w, "ok")
		}
	})
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	go server.Serve(listener) //nolint:errcheck // it ends when it is closed
	return "http://" + listener.Addr().String(), func() { _ = server.Close() }, nil
}
