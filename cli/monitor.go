package cli

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strconv"
	"time"

	"go.temporal.io/sdk/client"

	"github.com/millrace-io/millrace/internal/app/ports"
	"github.com/millrace-io/millrace/internal/app/tableclient"
	"github.com/millrace-io/millrace/internal/protocol"
)

// monitor serves /metrics and /healthz until stop is called. The process is healthy while it can reach Temporal, its
// state folder is sound, and it has not been told to stop, which is when ctx ends.
func (c *connection) monitor(ctx context.Context, how service, metrics http.Handler) (url string, stop func(), err error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(how.ip, strconv.Itoa(how.metrics)))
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
		} else if err := c.trouble(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		} else if _, err := c.CheckHealth(asking, &client.CheckHealthRequest{}); err != nil {
			http.Error(w, "Temporal cannot be reached", http.StatusServiceUnavailable)
		} else {
			fmt.Fprintln(w, "ok")
		}
	})
	server := &http.Server{Handler: ports.OnlyFor(listener.Addr(), how.hosts, mux), ReadHeaderTimeout: 10 * time.Second}
	go server.Serve(listener) //nolint:errcheck // it ends when it is closed
	return "http://" + listener.Addr().String(), func() { _ = server.Close() }, nil
}

// trouble says what is wrong with the state folder, if there is one.
func (c *connection) trouble() error {
	if c.server == nil {
		return nil
	}
	return c.server.Trouble()
}

// wait reports false if the connection ends first.
func (c *connection) wait(duration time.Duration) bool {
	select {
	case <-time.After(duration):
		return true
	case <-c.alive.Done():
		return false
	}
}

func (a *app) gauge(name string, tags map[string]string, value int) {
	if a.metrics != nil {
		a.metrics.WithTags(tags).Gauge(name).Update(float64(value))
	}
}

// watchStateFolder ends a one-off command whose state folder fails. A process that serves says so, and goes on once it can.
func (a *app) watchStateFolder(c *connection, serving bool) {
	var said time.Time
	for c.wait(2 * time.Second) {
		err := c.trouble()
		switch {
		case err != nil && !serving:
			c.lose(err)
		case err != nil:
			a.gauge("millrace_state_folder_ok", nil, 0)
			if time.Since(said) >= repeatAfter {
				a.log.Error(err.Error())
				said = time.Now()
			}
		default:
			a.gauge("millrace_state_folder_ok", nil, 1)
			if !said.IsZero() {
				a.log.Info("the state folder can be written again")
				said = time.Time{}
			}
		}
	}
}

// watchWorkers tells of the schedules that no worker polls, since their runs cannot. served is the tables of this process.
func (a *app) watchWorkers(c *connection, served []string) {
	every := time.Minute
	if c.server != nil {
		every = 5 * time.Second
	}
	said := map[string]time.Time{}
	for c.wait(every) {
		unserved, err := c.unserved(c.alive, served)
		if err != nil {
			continue // /healthz tells of that
		}
		for name := range said {
			if _, scheduled := unserved[name]; !scheduled {
				unserved[name] = false
			}
		}
		for name, lacks := range unserved {
			if !lacks {
				a.gauge("millrace_no_worker", map[string]string{"table": name}, 0)
				delete(said, name)
				continue
			}
			a.gauge("millrace_no_worker", map[string]string{"table": name}, 1)
			if time.Since(said[name]) >= repeatAfter {
				a.log.Warn("no worker polls a scheduled table", "table", name)
				said[name] = time.Now()
			}
		}
	}
}

// unserved says of each table with a schedule whether that is on, and has no worker.
func (c *connection) unserved(ctx context.Context, served []string) (map[string]bool, error) {
	schedules, err := tableclient.Schedules(ctx, c.Client)
	if err != nil {
		return nil, err
	}
	lacks := map[string]bool{}
	for id, schedule := range schedules {
		name := protocol.TableOf(id)
		polled := schedule.Paused || slices.Contains(served, name)
		if !polled {
			workers, err := tableclient.Pollers(ctx, c.Client, protocol.QueueOf(name, id), pollEvery)
			if err != nil {
				return nil, err
			}
			polled = workers != nil
		}
		lacks[name] = lacks[name] || !polled
	}
	return lacks, nil
}
