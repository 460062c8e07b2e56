package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"
	sdkworker "go.temporal.io/sdk/worker"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/millrace-io/millrace/internal/app/devserver"
	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/worker"
)

// connection is a Temporal client, with the server and the workers that this process runs for it.
type connection struct {
	client.Client
	namespace string
	address   string
	server    *devserver.Server // nil for an existing cluster
	drain     time.Duration

	polling sync.Mutex
	workers map[string]sdkworker.Worker // by task queue

	// alive ends, with the cause, when the server or a worker is lost for good. An interrupt does not end it.
	alive context.Context
	lose  context.CancelCauseFunc
}

// connect uses the cluster that a flag, Temporal's environment variables or its profile names, in that order, and
// otherwise the state folder's server. An explicit --state-dir wins over the environment.
func (a *app) connect(ctx context.Context, embedded devserver.Options) (_ *connection, err error) {
	var options client.Options
	if a.address != "" || a.stateDir == "" {
		if options, err = envconfig.LoadDefaultClientOptions(); err != nil {
			return nil, fault.Settingsf("read Temporal's client settings: %v", err)
		}
	}
	c := &connection{namespace: cmp.Or(a.namespace, options.Namespace, "default"), address: cmp.Or(a.address, options.HostPort)}
	if strings.Contains(c.address, "@") { // and so it is in no message
		return nil, fault.Settingsf("Temporal's address is host:port, with no user or password: give a key in TEMPORAL_API_KEY")
	}
	c.workers = map[string]sdkworker.Worker{}
	c.alive, c.lose = context.WithCancelCause(context.WithoutCancel(ctx))
	if c.address == "" {
		embedded.Namespace, embedded.Log = c.namespace, a.log
		if embedded.StateDir, err = a.stateFolder(); err != nil {
			return nil, err
		}
		if c.server, err = devserver.Open(ctx, embedded); err != nil {
			return nil, err
		}
		c.address = c.server.Address
		options = client.Options{ConnectionOptions: client.ConnectionOptions{GrpcCompression: &client.GrpcCompressionNone{}}}
		go func() {
			if err := c.server.Watch(c.alive); err != nil {
				c.lose(err)
			}
		}()
		go a.watchStateFolder(c, embedded.Schedules)
	}
	options.HostPort, options.Namespace, options.MetricsHandler = c.address, c.namespace, a.metrics
	options.Logger = sdkLogger{a.log, embedded.Schedules, c.alive, &sync.Map{}}
	if c.Client, err = c.dial(ctx, options); err != nil {
		err = fmt.Errorf("connect to Temporal at %s: %w", c.address, err)
	} else {
		err = c.ensureNamespace(ctx)
	}
	if err != nil {
		return nil, errors.Join(cmp.Or(c.trouble(), err), c.close())
	}
	return c, nil
}

// dial waits for a server that is starting or busy, since the SDK retries every call but the first. It waits less for a
// cluster, whose address may be wrong.
func (c *connection) dial(ctx context.Context, options client.Options) (client.Client, error) {
	patience := 5 * time.Second
	if c.server != nil {
		patience = time.Minute
	}
	deadline := time.Now().Add(patience)
	for pause := time.Millisecond; ; pause = min(2*pause, time.Second/2) {
		dialed, err := client.DialContext(ctx, options)
		_, unavailable := errors.AsType[*serviceerror.Unavailable](err)
		_, slow := errors.AsType[*serviceerror.DeadlineExceeded](err)
		if !unavailable && !slow || time.Now().After(deadline) {
			return dialed, err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-c.alive.Done():
			return nil, context.Cause(c.alive)
		}
	}
}

func (a *app) stateFolder() (string, error) {
	if a.stateDir != "" {
		return a.stateDir, nil
	}
	if dir := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(dir) {
		return filepath.Join(dir, "millrace"), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fault.Settingsf("there is no home folder to keep Temporal's state in: give --state-dir")
	}
	return filepath.Join(home, ".local", "state", "millrace"), nil
}

// ensureNamespace creates a missing namespace only in a server that is Millrace's own.
func (c *connection) ensureNamespace(ctx context.Context) error {
	_, err := c.WorkflowService().DescribeNamespace(ctx, &workflowservice.DescribeNamespaceRequest{Namespace: c.namespace})
	switch _, missing := errors.AsType[*serviceerror.NamespaceNotFound](err); {
	case !missing:
		return nil // any other trouble shows at the first real call, and a narrow role may not describe at all
	case c.server == nil:
		return fault.Settingsf("the Temporal at %s has no namespace %q: create it, or give --namespace", c.address, c.namespace)
	}
	_, err = c.WorkflowService().RegisterNamespace(ctx, &workflowservice.RegisterNamespaceRequest{
		Namespace: c.namespace, WorkflowExecutionRetentionPeriod: durationpb.New(devserver.Retention),
	})
	return err
}

var skipChecksum = sync.OnceFunc(func() { sdkworker.SetBinaryChecksum("millrace " + version()) }) //nolint:staticcheck // else the SDK hashes the whole binary at every start

// poll starts a worker for each task queue.
func (c *connection) poll(queues ...string) error {
	skipChecksum()
	c.polling.Lock()
	defer c.polling.Unlock()
	for _, queue := range queues {
		if c.workers[queue] != nil {
			continue
		}
		w := sdkworker.New(c.Client, queue, sdkworker.Options{
			Plugins: []sdkworker.Plugin{worker.Plugin(worker.Options{Drain: c.drain})}, OnFatalError: c.lose,
		})
		if err := w.Start(); err != nil {
			return fmt.Errorf("start a worker for %s: %w", queue, err)
		}
		c.workers[queue] = w
	}
	return nil
}

// disconnect ends a command whose result does not depend on how Temporal stops.
func (a *app) disconnect(c *connection) {
	a.stateTrouble = c.trouble()
	if err := c.close(); err != nil {
		a.log.Warn("Temporal did not stop cleanly", "error", err)
	}
}

func (c *connection) close() error {
	lost := c.alive.Err() != nil
	c.lose(nil)
	if !lost { // workers that have no server would only wait for it
		var stopping sync.WaitGroup
		for _, w := range c.workers {
			stopping.Go(w.Stop)
		}
		stopping.Wait()
	}
	if c.Client != nil {
		c.Close()
	}
	if c.server != nil {
		return c.server.Close()
	}
	return nil
}
