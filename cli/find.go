package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/millrace-io/millrace/internal/app/devserver"
	"github.com/millrace-io/millrace/internal/app/settings"
	"github.com/millrace-io/millrace/internal/app/tableclient"
	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/job/compact"
	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/store"
	"github.com/millrace-io/millrace/internal/store/location"
	"github.com/millrace-io/millrace/internal/table/ledger"
	"github.com/millrace-io/millrace/pipeline"
)

// answerWithin is how long a worker has to answer a question before there is taken to be none. It outlasts a workflow
// task that a dead worker took.
const answerWithin = 20 * time.Second

var errNoWorker = errors.New("no worker answers: start millrace worker or millrace serve")

// withTemporal connects for a command that asks or steers.
func (a *app) withTemporal(ctx context.Context, use func(context.Context, *connection) error) error {
	if a.config != "" {
		if _, err := a.load(); err != nil {
			return err
		}
	}
	c, err := a.connect(ctx, devserver.Options{})
	if err != nil {
		return err
	}
	defer a.disconnect(c)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(c.alive, cancel)
	err = use(ctx, c)
	if err != nil && c.alive.Err() != nil {
		return context.Cause(c.alive)
	}
	return err
}

// queryTable returns what a table's workflow holds. On an embedded server this process is a worker for it too. On a cluster
// it is not, since it may not see the table's folders.
func (c *connection) queryTable(ctx context.Context, name string) (protocol.TableInput, error) {
	if c.server != nil {
		if err := c.poll(protocol.TableID(name)); err != nil {
			return protocol.TableInput{}, err
		}
	}
	asking, cancel := context.WithTimeout(ctx, answerWithin)
	defer cancel()
	for {
		state, err := tableclient.State(asking, c.Client, name)
		if err == nil || errors.Is(err, tableclient.ErrUnknown) || ctx.Err() != nil {
			return state, err
		}
		pollers, pollErr := tableclient.Pollers(ctx, c.Client, protocol.TableID(name), pollEvery)
		switch {
		case pollErr != nil:
			return state, pollErr
		case pollers == nil && c.server == nil:
			return state, errNoWorker
		case asking.Err() != nil:
			return state, fmt.Errorf("%w (%w)", errNoWorker, err)
		}
		time.Sleep(200 * time.Millisecond)
	}
}

// find takes an argument for a table's name if Temporal knows it, and else for its folder. The state has the name even
// if the error is errNoWorker.
func (c *connection) find(ctx context.Context, given string) (protocol.TableInput, error) {
	state, unregistered, err := c.lookUp(ctx, given)
	if unregistered {
		return c.register(ctx, protocol.Table{Name: state.Name, Location: state.Location})
	}
	return state, err
}

// lookUp starts no workflow. Of a table that Temporal has not met, it returns the folder and a name that is free.
func (c *connection) lookUp(ctx context.Context, given string) (_ protocol.TableInput, unregistered bool, _ error) {
	if settings.CheckName(given) == nil && given != "" {
		state, err := c.queryTable(ctx, given)
		if !errors.Is(err, tableclient.ErrUnknown) {
			state.Name = given
			return state, false, err
		}
	}
	table, err := settings.Table(ctx, pipeline.Table{Location: given})
	if err != nil {
		return protocol.TableInput{}, false, fault.Settingsf("%v", err)
	}
	var free []string
	for _, name := range []string{table.Name, settings.OtherName(table.Location)} {
		state, err := c.queryTable(ctx, name)
		switch {
		case errors.Is(err, tableclient.ErrUnknown), err == nil && state.Location == "":
			free = append(free, name)
		case err != nil, location.Same(state.Location, table.Location):
			state.Name = name
			return state, false, err
		}
	}
	err = compact.CheckFolder(ctx, store.Open(table.Location))
	if err != nil || free == nil {
		known, _ := tableclient.Tables(ctx, c.Client)
		return protocol.TableInput{}, false, fault.Settingsf("there is no folder %s, and Temporal knows no table of that name; it knows: [%s]",
			table.Location, strings.Join(known, ", "))
	}
	return protocol.TableInput{Name: free[0], Registration: protocol.Registration{Location: table.Location}}, true, nil
}

// register starts the workflow of a table that this Temporal has not met, which then reads the receipts.
func (c *connection) register(ctx context.Context, table protocol.Table) (protocol.TableInput, error) {
	if err := tableclient.Signal(ctx, c.Client, table.Name, protocol.RegisterSignal, protocol.Registration{Location: table.Location}); err != nil {
		return protocol.TableInput{}, err
	}
	state, err := c.awaitSignals(ctx, table.Name)
	state.Name = table.Name
	if err != nil {
		return state, fmt.Errorf("%s: %w", table.Name, err)
	}
	return state, nil
}

// awaitSignals waits until a table's workflow has done what it can about the signals so far.
func (c *connection) awaitSignals(ctx context.Context, name string) (protocol.TableInput, error) {
	deadline := time.Now().Add(time.Minute)
	for {
		state, err := c.queryTable(ctx, name)
		if err != nil || !state.Busy || time.Now().After(deadline) {
			return state, err
		}
		time.Sleep(20 * time.Millisecond)
	}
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
	err := c.runOnWorker(ctx, state.Name, protocol.StatusWorkflow, "Counts the files of ", question, &survey)
	return survey, err
}

// runOnWorker runs a workflow that needs to see a table's folders, on any of that table's workers.
func (c *connection) runOnWorker(ctx context.Context, name, workflow, summary string, in, result any) error {
	kind := strings.ToLower(strings.TrimPrefix(workflow, protocol.Prefix))
	options := client.StartWorkflowOptions{
		ID:                       protocol.NewID(name, kind),
		TaskQueue:                protocol.TableID(name),
		WorkflowExecutionTimeout: time.Hour,
		StaticSummary:            summary + protocol.Label(name),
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
