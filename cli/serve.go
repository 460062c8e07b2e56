package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/millrace-io/millrace/internal/app/devserver"
	"github.com/millrace-io/millrace/internal/app/metrics"
	"github.com/millrace-io/millrace/internal/app/settings"
	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/job/ingest"
	"github.com/millrace-io/millrace/internal/job/stream"
	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/pipeline"
	_ "github.com/millrace-io/millrace/source/kafka" // built in
	_ "github.com/millrace-io/millrace/source/list"  // likewise
	"github.com/millrace-io/millrace/starter"
)

// service is how a process that runs until it is stopped does so.
type service struct {
	ip         string
	grpc, ui   int
	metrics    int // negative for none
	drain      pipeline.Duration
	hosts      []string
	workerOnly bool
}

// workerDrain ends before Kubernetes' usual 30 seconds do.
const workerDrain = pipeline.Duration(20 * time.Second)

func (p *service) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&p.ip, "ip", "127.0.0.1", "`address` to listen on; there is no authentication")
	if !p.workerOnly {
		flags.IntVar(&p.grpc, "port", 7233, "`port` of the embedded Temporal server; 0 for any free one")
		flags.IntVar(&p.ui, "ui-port", 8233, "`port` of the Web UI; 0 for any free one")
	}
	flags.IntVar(&p.metrics, "metrics-port", -1, "`port` of /metrics and /healthz; 0 for any free one, -1 for none")
	flags.StringSliceVar(&p.hosts, "allowed-hosts", nil, "more host `names` that the Web UI and the metrics port answer for")
	flags.Var(text{&p.drain}, "drain", "on SIGTERM, let files and merges under way go on for this `duration`")
}

// takeFrom fills in from a settings file what no flag gave.
func (p *service) takeFrom(s pipeline.Settings, flags *pflag.FlagSet) {
	if !flags.Changed("ip") {
		p.ip = cmp.Or(s.IP, p.ip)
	}
	if !flags.Changed("allowed-hosts") {
		p.hosts = s.AllowedHosts
	}
	if !flags.Changed("drain") {
		p.drain = cmp.Or(s.Drain, p.drain)
	}
	for flag, port := range map[string][2]*int{"port": {&p.grpc, s.Port}, "ui-port": {&p.ui, s.UIPort}, "metrics-port": {&p.metrics, s.MetricsPort}} {
		if !flags.Changed(flag) && port[1] != nil {
			*port[0] = *port[1]
		}
	}
}

func (a *app) workerCommand() *cobra.Command {
	return a.asService(&service{workerOnly: true, drain: workerDrain}, &cobra.Command{
		Use:   "worker -c FILE",
		Short: "Do the runs of a settings file's tables, until stopped",
		Long: `Worker does the work of the tables in a settings file, whose schedules millrace apply sets.
Any number of workers share it. Each must see the tables' folders at the same paths, and
keeps nothing of its own.`,
		Example: `  millrace worker -c millrace.yaml --address temporal.internal:7233 --metrics-port 9464`,
	})
}

func (a *app) serveCommand() *cobra.Command {
	return a.asService(&service{}, &cobra.Command{
		Use:   "serve -c FILE",
		Short: "Ingest, stream and compact on schedules, with the Temporal Web UI, until stopped",
		Long: `Serve makes Temporal Schedules for the tables of a settings file, and does their work.
Without --address it also runs the Temporal server and its Web UI.

  tables:
    - name: readings
      location: /lake/readings
      partition_by: ["ts_hour=hour(timestamp)", "sensor=sensor_name"]
      ingest: {source: /landing, every: 1m}
      compact: {cron: "0 3 * * *", last_days: 7}
    - location: /lake/clicks
      stream:
        source: kafka
        options: {brokers: "kafka:9092", topic: clicks}
        schema: "ts TIMESTAMP, page STRING"

Each flag of ingest and compact has a key of the same name, with "_". Either takes
every or cron, which is read in the table's timezone.`,
		Example: `  millrace serve -c millrace.yaml
  millrace serve -c millrace.yaml --address temporal.internal:7233 --namespace lake`,
	})
}

func (a *app) asService(how *service, cmd *cobra.Command) *cobra.Command {
	a.settingsFlag(cmd)
	how.addFlags(cmd.Flags())
	cmd.Args = cobra.NoArgs
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		s, err := a.load()
		if err != nil {
			return err
		}
		how.takeFrom(s, cmd.Flags())
		return a.serve(cmd.Context(), s, *how, nil)
	}
	return cmd
}

// serving is what a serving process prints once it is ready.
type serving struct {
	Address   string   `json:"address"`
	Namespace string   `json:"namespace"`
	UI        string   `json:"ui,omitempty"`
	Metrics   string   `json:"metrics,omitempty"`
	Tables    []string `json:"tables"`
}

// check looks at all settings before anything starts.
func (a *app) check(ctx context.Context, s pipeline.Settings, how service) ([]settings.Scheduled, error) {
	all, err := settings.Schedules(ctx, s.Tables)
	for _, t := range s.Tables {
		in := cmp.Or(t.Ingest, &pipeline.Ingest{})
		err = cmp.Or(err, ingest.CheckHooks(in.Transform, in.Handler, t.OnCommit))
	}
	for _, scheduled := range all {
		if in, streams := scheduled.Input.(protocol.StreamInput); streams {
			err = cmp.Or(err, ingest.CheckHooks(in.Job.Transforms, "", nil), stream.Check(ctx, in.Job))
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", a.config, err)
	}
	for _, host := range how.hosts {
		if host == "" || strings.ContainsAny(host, "/*, @") {
			return nil, fault.Settingsf("allowed-hosts: %q is not a host name such as millrace.internal", host)
		}
	}
	if net.ParseIP(how.ip) == nil || min(how.grpc, how.ui, how.metrics+1) < 0 || max(how.grpc, how.ui, how.metrics) > 65535 {
		return nil, fault.Settingsf("ip must be an address such as 127.0.0.1, and port, ui-port and metrics-port between 0 and 65535")
	}
	return all, nil
}

// schedule removes the schedules of other tables only from a server of its own: on a shared one they may be wanted.
func (c *connection) schedule(ctx context.Context, s pipeline.Settings) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	_, err := starter.Apply(ctx, c.Client, s, starter.ApplyOptions{RunNow: true, KeepOthers: c.server == nil || c.server.Guest()})
	return err
}

// serve runs until ctx ends. beside, if there is one, runs from when all is ready until then.
func (a *app) serve(ctx context.Context, s pipeline.Settings, how service, beside func(context.Context) error) (err error) {
	all, err := a.check(ctx, s, how)
	if err != nil {
		return err
	}
	var page http.Handler
	if how.metrics >= 0 {
		a.metrics, page = metrics.New()
	}
	c, err := a.connect(ctx, devserver.Options{IP: how.ip, Port: how.grpc, Schedules: true})
	if err != nil {
		return ignoreInterrupt(ctx, err)
	}
	stopMonitor := func() {}
	defer func() {
		a.stateTrouble = c.trouble()
		err = errors.Join(ignoreInterrupt(ctx, err), c.close())
		stopMonitor()
	}()
	ready, memory := serving{Address: c.address, Namespace: c.namespace}, int64(0)
	if c.server != nil && !how.workerOnly {
		var stopUI func()
		if ready.UI, stopUI, err = c.server.StartUI(ctx, how.ui, how.hosts); err != nil {
			return err
		}
		defer stopUI()
	}
	if page != nil {
		url, stop, err := c.monitor(ctx, how, page)
		if err != nil {
			return err
		}
		ready.Metrics, stopMonitor = url+"/metrics", stop
	}
	if !how.workerOnly { // before any polling, or a run with settings that are no longer wanted could go on
		err = c.schedule(ctx, s)
	}
	c.drain = time.Duration(how.drain)
	for i := 0; err == nil && i < len(all); i++ {
		ready.Tables, memory = slices.Compact(append(ready.Tables, all[i].Table.Name)), memory+all[i].Memory
		err = c.poll(protocol.TaskQueues(all[i].Table.Name)...)
	}
	if limitMemory(memory); err != nil {
		return err
	}
	if err := a.sayServing(ready, all); err != nil {
		return err
	}
	if !how.workerOnly {
		go a.watchWorkers(c, ready.Tables)
	}
	if beside != nil {
		go func() {
			if err := beside(ctx); err != nil {
				c.lose(err)
			}
		}()
	}
	select {
	case <-ctx.Done():
		note("stopping")
		return nil
	case <-c.alive.Done():
		return context.Cause(c.alive)
	}
}

// ignoreInterrupt makes Ctrl-C the normal end of serving, also while it starts.
func ignoreInterrupt(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return nil
	}
	return err
}

func (a *app) sayServing(ready serving, all []settings.Scheduled) error {
	if a.json {
		return sayJSON(ready)
	}
	for _, s := range all {
		when := fmt.Sprintf("at %q in %s", s.Cron, s.Zone)
		if s.Every > 0 {
			when = "every " + text{new(pipeline.Duration(s.Every))}.String()
		}
		say("%s: %s, %s", s.Table.Name, plain(s.Does), when)
	}
	say("Temporal: %s, namespace %s", ready.Address, ready.Namespace)
	if ready.UI != "" {
		say("Web UI:   %s", ready.UI)
	}
	if ready.Metrics != "" {
		say("Metrics:  %s", ready.Metrics)
	}
	say("Ctrl-C stops.")
	return nil
}
