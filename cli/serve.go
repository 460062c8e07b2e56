package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/millrace-io/millrace/internal/devserver"
	"github.com/millrace-io/millrace/internal/fault"
	"github.com/millrace-io/millrace/internal/settings"
	"github.com/millrace-io/millrace/pipeline"
	"github.com/millrace-io/millrace/starter"
	"github.com/millrace-io/millrace/worker"
)

// ports say where the embedded server and its Web UI listen.
type ports struct {
	ip       string
	grpc, ui int
}

func (p *ports) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&p.ip, "ip", "127.0.0.1", "`address` to listen on; there is no authentication")
	flags.IntVar(&p.grpc, "port", 7233, "`port` of the embedded Temporal server; 0 for any free one")
	flags.IntVar(&p.ui, "ui-port", 8233, "`port` of the Web UI; 0 for any free one")
}

func (a *app) serveCommand() *cobra.Command {
	var file string
	var listen ports
	cmd := &cobra.Command{
		Use:   "serve -c FILE",
		Short: "Ingest and compact on schedules, with the Temporal Web UI, until stopped",
		Long: `Serve makes Temporal Schedules for the tables of a settings file, and does their work.
Without --address it also runs the Temporal server and its Web UI.

  tables:
    - name: readings
      location: /lake/readings
      partition_by: ["ts_hour=hour(timestamp)", "sensor=sensor_name"]
      ingest: {source: /landing, every: 1m}
      compact: {cron: "0 3 * * *", last_days: 7}

Each flag of ingest and compact has a key of the same name, with "_". Either takes
every or cron, which is read in the table's timezone.`,
		Example: `  millrace serve -c millrace.yaml
  millrace serve -c millrace.yaml --address temporal.internal:7233 --namespace lake`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			s, err := pipeline.Load(file)
			if err != nil {
				return fault.Settingsf("%v", err)
			}
			a.takeFrom(s, &listen, cmd.Flags())
			if _, err := settings.Schedules(cmd.Context(), s.Tables); err != nil {
				return fmt.Errorf("%s: %w", file, err)
			}
			return a.serve(cmd.Context(), s.Tables, listen, nil)
		},
	}
	cmd.Flags().StringVarP(&file, "config", "c", "", "settings `file`")
	listen.addFlags(cmd.Flags())
	_ = cmd.MarkFlagRequired("config") // it was defined above
	return cmd
}

// takeFrom fills in from a settings file what no flag gave.
func (a *app) takeFrom(s pipeline.Settings, listen *ports, flags *pflag.FlagSet) {
	if a.stateDir == "" && a.address == "" {
		a.stateDir, a.address = s.StateDir, s.Address
	}
	a.namespace = cmp.Or(a.namespace, s.Namespace)
	if !flags.Changed("ip") {
		listen.ip = cmp.Or(s.IP, listen.ip)
	}
	if !flags.Changed("port") {
		listen.grpc = *cmp.Or(s.Port, &listen.grpc)
	}
	if !flags.Changed("ui-port") {
		listen.ui = *cmp.Or(s.UIPort, &listen.ui)
	}
}

// serving is what a serving process prints once it is ready.
type serving struct {
	Address   string   `json:"address"`
	Namespace string   `json:"namespace"`
	UI        string   `json:"ui,omitempty"`
	Tables    []string `json:"tables"`
}

// serve runs until ctx ends. beside, if there is one, runs from when all is ready until then.
func (a *app) serve(ctx context.Context, tables []pipeline.Table, listen ports, beside func(context.Context) error) (err error) {
	all, err := settings.Schedules(ctx, tables)
	if err != nil {
		return err
	}
	if net.ParseIP(listen.ip) == nil || min(listen.grpc, listen.ui) < 0 || max(listen.grpc, listen.ui) > 65535 {
		return fault.Settingsf("ip must be an address such as 127.0.0.1, and port and ui-port between 0 and 65535")
	}
	c, err := a.connect(ctx, devserver.Options{IP: listen.ip, Port: listen.grpc, Schedules: true})
	if err != nil {
		return ignoreInterrupt(ctx, err)
	}
	defer func() { err = errors.Join(ignoreInterrupt(ctx, err), c.close()) }()
	ready, memory := serving{Address: c.address, Namespace: c.namespace}, int64(0)
	if c.server != nil {
		var stopUI func()
		if ready.UI, stopUI, err = c.server.StartUI(ctx, listen.ui); err != nil {
			return err
		}
		defer stopUI()
	}
	for _, s := range all {
		ready.Tables, memory = append(ready.Tables, s.Table.Name), memory+s.Memory
	}
	ready.Tables = slices.Compact(ready.Tables)
	limitMemory(memory)
	starting, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	if err := starter.Schedule(starting, c.Client, tables); err != nil {
		return err
	}
	for _, name := range ready.Tables { // only now, or a run with settings that are no longer wanted could go on
		if err := c.poll(worker.TaskQueues(name)...); err != nil {
			return err
		}
	}
	if err := a.sayServing(ready, all); err != nil {
		return err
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
	say("Ctrl-C stops.")
	return nil
}
