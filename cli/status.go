package cli

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/millrace-io/millrace/internal/app/tableclient"
	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/base/parallel"
	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/table/ledger"
	"github.com/millrace-io/millrace/pipeline"
)

// pollEvery is a little more than the longest that a live worker goes without asking for work.
const pollEvery = 75 * time.Second

func (a *app) statusCommand() *cobra.Command {
	var check bool
	stale := pipeline.Duration(time.Hour)
	cmd := &cobra.Command{
		Use:   "status [NAME [FILE]]",
		Short: "Show the state of all tables, of one, or of a file",
		Long: `Status lists a table's source anew and counts its files in each state. NAME is a table's name or
folder. With FILE, which may be a glob, it says what became of that.

With --check the exit status is 1 unless each table is really being fed: if it is blocked, gone
or began again, if its runs fail or no worker polls its schedule, if its backlog is stale or a
stream has stopped, if a file is dated in the future, has changed since it was consumed or had
mostly bad records, or if it cannot be looked at. Else it is 3 if a table has dead letters.`,
		Example: `  millrace status
  millrace status readings 2022/06/01/file611.avro
  millrace status --check --stale-after 15m -c millrace.yaml`,
		Args: cobra.MaximumNArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withTemporal(cmd.Context(), func(ctx context.Context, c *connection) error {
				if len(args) == 2 {
					return a.fileStatus(ctx, c, args[0], args[1])
				}
				all, err := c.statuses(ctx, args, time.Duration(stale))
				if err == nil {
					err = a.sayStatuses(all)
				}
				return cmp.Or(err, verdictOf(all, check, len(args) > 0))
			})
		},
	}
	cmd.Flags().BoolVar(&check, "check", false, "exit with a status other than 0 if a table is not being fed, or has dead letters")
	cmd.Flags().Var(text{&stale}, "stale-after", "a backlog is stale if a pending file is older than this `duration`")
	a.configFlag(cmd.Flags())
	return cmd
}

type tableStatus struct {
	Name     string `json:"name"`
	Location string `json:"location"`
	ledger.Controls
	Paused    bool             `json:"paused"`
	Blocked   string           `json:"blocked,omitempty"`
	Workers   []string         `json:"workers"` // that poll for its scheduled runs
	Schedules []scheduleStatus `json:"schedules"`
	Streams   []ledger.Stream  `json:"streams,omitempty"`
	*protocol.Survey
	BacklogAge float64           `json:"oldestPendingSeconds"`
	Stale      bool              `json:"stale"`
	Notices    []protocol.Notice `json:"ignoredSignals,omitempty"`
	Unknown    string            `json:"unknown,omitempty"` // why there is no survey
	HasFiles   bool              `json:"-"`
	Idle       bool              `json:"idle,omitempty"` // it has neither a schedule nor a worker, as after a one-off run on a cluster

	Missing  bool                 `json:"missing,omitempty"`  // it was being fed, and is gone
	Replaced bool                 `json:"replaced,omitempty"` // by another table, and no run has seen that yet
	Failures []protocol.RunReport `json:"failingRuns,omitempty"`
	Problems []string             `json:"problems"` // that fail --check
}

type scheduleStatus struct {
	Job        string      `json:"job"`
	Paused     bool        `json:"paused"` // in Temporal
	Next       []time.Time `json:"nextRuns"`
	Last       time.Time   `json:"lastRun,omitzero"`
	LastStatus string      `json:"lastStatus,omitempty"`
	NoWorker   bool        `json:"noWorker,omitempty"`
}

func (c *connection) statuses(ctx context.Context, given []string, stale time.Duration) ([]tableStatus, error) {
	schedules, err := tableclient.Schedules(ctx, c.Client)
	if err == nil && len(given) == 0 {
		given, err = tableclient.Tables(ctx, c.Client)
		for id := range schedules {
			given = append(given, protocol.TableOf(id))
		}
		given = slices.Compact(slices.Sorted(slices.Values(given)))
		given = slices.DeleteFunc(given, func(name string) bool { return tableclient.IsForgotten(ctx, c.Client, name) }) // the lists lag
	} else if err == nil {
		state, findErr := c.find(ctx, given[0])
		if given = []string{state.Name}; !errors.Is(findErr, errNoWorker) {
			err = findErr
		}
	}
	if err != nil {
		return nil, err
	}
	all := make([]tableStatus, len(given))
	return all, parallel.For(len(given), 8, func(i int) (err error) {
		all[i], err = c.status(ctx, given[i], schedules)
		if s := &all[i]; s.Survey != nil && s.Found.Pending > 0 {
			age := max(time.Since(s.Found.Oldest), 0)
			s.BacklogAge, s.Stale = age.Round(time.Second).Seconds(), age > stale
		}
		all[i].Problems = all[i].problems()
		return err
	})
}

func (c *connection) status(ctx context.Context, name string, schedules map[string]*client.ScheduleListEntry) (tableStatus, error) {
	s := tableStatus{Name: name, Workers: []string{}, Schedules: []scheduleStatus{}}
	for _, id := range protocol.ScheduleIDs(name) {
		listed, has := schedules[id]
		if !has {
			continue
		}
		schedule := c.scheduleStatus(ctx, listed)
		workers, err := tableclient.Pollers(ctx, c.Client, protocol.QueueOf(name, id), pollEvery)
		if err != nil {
			return s, err
		}
		schedule.NoWorker = workers == nil
		s.Schedules = append(s.Schedules, schedule)
	}
	workers, err := tableclient.Pollers(ctx, c.Client, protocol.IngestScheduleID(name), pollEvery)
	if err != nil {
		return s, err
	}
	state, err := c.ask(ctx, name)
	if !errors.Is(err, errNoWorker) {
		s.Workers = append(s.Workers, workers...)
	}
	if err == nil {
		s.Location, s.Controls, s.Blocked, s.Notices = state.Location, state.Controls(), state.Blocked, state.Notices
		s.Paused, s.Streams = s.IngestPaused || s.CompactPaused, cmp.Or(state.State, &ledger.State{}).Streams
		s.HasFiles = len(state.Sources()) > 0 || len(s.Streams) == 0
		s.Survey, err = c.survey(ctx, state, protocol.StatusInput{})
		s.addFailures(state)
	}
	if err != nil {
		s.Unknown = fault.Explain(err.Error())
		s.Idle = errors.Is(err, errNoWorker) && len(s.Schedules) == 0
	}
	return s, ctx.Err()
}

// scheduleStatus prefers the schedule's own word to the listing's, which lags. A one-off host cannot ask for that.
func (c *connection) scheduleStatus(ctx context.Context, listed *client.ScheduleListEntry) scheduleStatus {
	paused, next, recent := listed.Paused, listed.NextActionTimes, listed.RecentActions
	if c.server == nil || c.server.Schedules {
		asking, cancel := context.WithTimeout(ctx, answerWithin)
		defer cancel()
		if d, err := c.ScheduleClient().GetHandle(asking, listed.ID).Describe(asking); err == nil {
			paused, next, recent = d.Schedule.State.Paused, d.Info.NextActionTimes, d.Info.RecentActions
		}
	}
	s := scheduleStatus{Job: listed.ID[strings.LastIndex(listed.ID, "/")+1:], Paused: paused, Next: []time.Time{}}
	for _, at := range next {
		if at.After(time.Now()) && len(s.Next) < 3 && !paused {
			s.Next = append(s.Next, at.UTC())
		}
	}
	if last := len(recent) - 1; last >= 0 && recent[last].StartWorkflowResult != nil {
		if run, err := c.DescribeWorkflowExecution(ctx, recent[last].StartWorkflowResult.WorkflowID, ""); err == nil {
			s.Last, s.LastStatus = recent[last].ActualTime.UTC(), strings.ToLower(run.GetWorkflowExecutionInfo().GetStatus().String())
		}
	}
	return s
}

var errNoLocation = errors.New("its folder is not known until its next run")

// survey has a worker look at a table, or at the files that a question names.
func (c *connection) survey(ctx context.Context, state protocol.TableInput, question protocol.StatusInput) (survey *protocol.Survey, _ error) {
	if state.Location == "" {
		return nil, errNoLocation
	}
	question.Format = ledger.Format
	question.Registration = state.Registration
	question.Controls = state.Controls()
	err := c.errand(ctx, state.Name, protocol.StatusWorkflow, "Counts the files of ", question, &survey)
	return survey, err
}

// errand runs a workflow that needs to see a table's folders, on any of that table's workers.
func (c *connection) errand(ctx context.Context, name, workflow, summary string, in, result any) error {
	options := client.StartWorkflowOptions{
		ID: protocol.NewID(name, strings.ToLower(strings.TrimPrefix(workflow, protocol.Prefix))), TaskQueue: protocol.TableID(name),
		WorkflowExecutionTimeout: time.Hour, StaticSummary: summary + protocol.Label(name),
	}
	run, err := c.ExecuteWorkflow(ctx, options, workflow, in)
	if err == nil {
		err = run.Get(ctx, result)
	}
	if failure, ok := errors.AsType[*temporal.ApplicationError](err); ok {
		return errors.New(failure.Message())
	}
	return err
}

func (a *app) fileStatus(ctx context.Context, c *connection, given, file string) error {
	state, err := c.find(ctx, given)
	if err != nil {
		return err
	}
	if _, err := protocol.ParsePattern(spellFile(file), state.Sources()); err != nil {
		return fault.Settingsf("%v", err)
	}
	survey, err := c.survey(ctx, state, protocol.StatusInput{File: ledger.Path(spellFile(file))})
	if err != nil {
		return err
	}
	if err := a.sayFates(state.Name, file, survey.Fates); err != nil || survey.Errors == nil {
		return err
	}
	return errors.New(strings.Join(survey.Errors, "; "))
}
