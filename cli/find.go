package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/millrace-io/millrace/internal/app/devserver"
	"github.com/millrace-io/millrace/internal/app/settings"
	"github.com/millrace-io/millrace/internal/app/tableclient"
	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/job/compact"
	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/store"
	"github.com/millrace-io/millrace/internal/store/location"
	"github.com/millrace-io/millrace/pipeline"
)

// answerWithin is how long a worker has to answer a question before there is taken to be none. It outlasts a workflow
// task that a dead worker took.
const answerWithin = 20 * time.Second

var errNoWorker = errors.New("no worker answers: start millrace worker or millrace serve")

func (a *app) configFlag(flags *pflag.FlagSet) {
	flags.StringVarP(&a.config, "config", "c", "", "settings `file` that says where Temporal is")
}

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

// ask returns what a table's workflow holds. On an embedded server this process is a worker for it too. On a cluster
// it is not, since it may not see the table's folders.
func (c *connection) ask(ctx context.Context, name string) (protocol.TableInput, error) {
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
		switch pollers, pollErr := tableclient.Pollers(ctx, c.Client, protocol.TableID(name), pollEvery); {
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
	state, unmet, err := c.lookUp(ctx, given)
	if unmet {
		return c.introduce(ctx, protocol.Table{Name: state.Name, Location: state.Location})
	}
	return state, err
}

// lookUp starts no workflow. Of a table that Temporal has not met, it returns the folder and a name that is free.
func (c *connection) lookUp(ctx context.Context, given string) (_ protocol.TableInput, unmet bool, _ error) {
	if settings.CheckName(given) == nil && given != "" {
		if state, err := c.ask(ctx, given); !errors.Is(err, tableclient.ErrUnknown) {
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
		switch state, err := c.ask(ctx, name); {
		case errors.Is(err, tableclient.ErrUnknown), err == nil && state.Location == "":
			free = append(free, name)
		case err != nil, location.Same(state.Location, table.Location):
			state.Name = name
			return state, false, err
		}
	}
	if err := compact.CheckFolder(ctx, store.Open(table.Location)); err != nil || free == nil {
		known, _ := tableclient.Tables(ctx, c.Client)
		return protocol.TableInput{}, false, fault.Settingsf("there is no folder %s, and Temporal knows no table of that name; it knows: [%s]",
			table.Location, strings.Join(known, ", "))
	}
	return protocol.TableInput{Name: free[0], Registration: protocol.Registration{Location: table.Location}}, true, nil
}

// introduce starts the workflow of a table that this Temporal has not met, which then reads the receipts.
func (c *connection) introduce(ctx context.Context, table protocol.Table) (protocol.TableInput, error) {
	if err := tableclient.Signal(ctx, c.Client, table.Name, protocol.RegisterSignal, protocol.Registration{Location: table.Location}); err != nil {
		return protocol.TableInput{}, err
	}
	state, err := c.settled(ctx, table.Name)
	if state.Name = table.Name; err != nil {
		return state, fmt.Errorf("%s: %w", table.Name, err)
	}
	return state, nil
}

// settled waits until a table's workflow has done what it can about the signals so far.
func (c *connection) settled(ctx context.Context, name string) (protocol.TableInput, error) {
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		if state, err := c.ask(ctx, name); err != nil || !state.Busy || time.Now().After(deadline) {
			return state, err
		}
	}
}
