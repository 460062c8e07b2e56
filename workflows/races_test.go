package workflows_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/millrace-io/millrace/activities"
	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/store"
	"github.com/millrace-io/millrace/internal/table/ledger"
	"github.com/millrace-io/millrace/internal/table/receipts"
	"github.com/millrace-io/millrace/internal/table/stage"
	kit "github.com/millrace-io/millrace/internal/testkit"
	"github.com/millrace-io/millrace/workflows"
)

func quietEnvironment() *testsuite.TestWorkflowEnvironment {
	var suite testsuite.WorkflowTestSuite
	suite.SetLogger(log.NewStructuredLogger(slog.New(slog.DiscardHandler)))
	env := suite.NewTestWorkflowEnvironment()
	env.SetTestTimeout(time.Minute)
	env.SetWorkerOptions(worker.Options{DeadlockDetectionTimeout: time.Minute}) // the default of a second fails on a busy machine
	workflows.Register(env)
	return env
}

// raced is a Table workflow with its real activities, and a folder that a test changes behind its back.
type raced struct {
	*testing.T
	env   *testsuite.TestWorkflowEnvironment
	log   receipts.Log
	table protocol.Table
}

func newRaced(t *testing.T) *raced {
	dir := filepath.Join(kit.TempDir(t), "out")
	r := &raced{t, quietEnvironment(), receipts.Log{Table: store.Open(dir)}, protocol.Table{Name: "out", Location: dir}}
	activities.Register(r.env, 0)
	require.NoError(t, r.log.Create(t.Context(), "out"))
	r.table.UUID = r.receipted().UUID
	return r
}

func (r *raced) path(name string) string { return filepath.Join(r.table.Location, name) }

func (r *raced) receipted() ledger.State {
	state, err := r.log.Load(r.Context())
	require.NoError(r, err)
	return state
}

// stage makes a commit of one data file for a source file.
func (r *raced) stage(file string) ledger.Commit {
	id := stage.NewID("run")
	kit.Put(r, r.path(stage.Path(id, ".1")), 0, []byte("x"))
	require.NoError(r, stage.WriteManifest(r.Context(), r.log.Table, id, []stage.DataFile{{Path: ledger.Path(id + ".parquet"), Staged: ".1", Size: 1}}))
	return ledger.Commit{
		ID: id, Source: ledger.Source{ID: "s", Root: "/"}, Rows: &ledger.Rows{},
		Entries: []ledger.Entry{{FileVersion: ledger.FileVersion{Path: ledger.Path(file)}, Status: ledger.Consumed}},
	}
}

// publish commits as another Temporal would, or this one before a reset.
func (r *raced) publish(c ledger.Commit) ledger.Commit {
	verdicts, err := r.log.Publish(r.Context(), r.receipted(), []ledger.Commit{c}, nil)
	require.NoError(r, err)
	require.Empty(r, verdicts)
	return c
}

// unfinish takes the first receipt back to where it was before its file moved.
func (r *raced) unfinish(c ledger.Commit) {
	require.NoError(r, errors.Join(os.Remove(r.path(c.ID+".parquet")), os.Remove(r.path("_millrace/log/000000000001.done"))))
	kit.Put(r, r.path(stage.Path(c.ID, ".1")), 0, []byte("x"))
}

// play starts the workflow with a state, and takes each step once it has nothing left to do.
func (r *raced) play(state ledger.State, steps ...func()) {
	for i, step := range append(steps, r.env.CancelWorkflow) {
		r.env.RegisterDelayedCallback(step, time.Duration(i+1)*time.Hour)
	}
	r.env.ExecuteWorkflow(protocol.TableWorkflow, protocol.TableInput{
		Format: ledger.Format, Name: "out", Registration: protocol.Registration{Location: r.table.Location}, State: &state,
	})
}

// reply is filled in when an update is answered.
type reply struct {
	result any
	err    error
}

func (r *raced) update(name string, in any) *reply {
	got := &reply{err: errors.New("the update was not answered")}
	r.env.UpdateWorkflow(name, "", &testsuite.TestUpdateCallback{
		OnAccept: func() {}, OnReject: func(err error) { got.err = err }, OnComplete: func(result any, err error) { *got = reply{result, err} },
	}, in)
	return got
}

func (r *raced) open(in protocol.OpenInput) *reply { return r.update(protocol.OpenUpdate, in) }

func (r *raced) commit(c ledger.Commit) *reply {
	return r.update(protocol.CommitUpdate, protocol.CommitInput{Table: r.table, Commits: []ledger.Commit{c}})
}

func (r *raced) judged(got *reply, want ledger.Outcome) {
	r.Helper()
	require.NoError(r, got.err)
	assert.Equal(r, want, got.result.(protocol.CommitResult).Verdicts[0].Outcome)
}

func (r *raced) failed(got *reply, kind, message string) {
	r.Helper()
	var failure *temporal.ApplicationError
	require.ErrorAs(r, got.err, &failure)
	assert.Equal(r, kind, failure.Type())
	assert.Contains(r, failure.Message(), message)
}

func (r *raced) believed() (state protocol.TableInput) {
	answer, err := r.env.QueryWorkflow(protocol.StateQuery)
	require.NoError(r, err)
	require.NoError(r, answer.Get(&state))
	return state
}

func TestARunFindsTheTableThatIsThereNowAndAnEarlierRunCannotCommitToIt(t *testing.T) {
	r := newRaced(t)
	var opened, late *reply
	r.play(r.receipted(), func() {
		require.NoError(t, os.RemoveAll(r.path("")))
		opened = r.open(protocol.OpenInput{Table: r.table, Create: true})
	}, func() { late = r.commit(r.stage("a")) })
	require.NoError(t, opened.err)
	assert.Equal(t, r.receipted().UUID, opened.result.(protocol.OpenResult).UUID)
	r.failed(late, protocol.ErrBlocked, "deleted or replaced")
	assert.Empty(t, kit.DataFiles(t, r.path("")))
}

func TestARunCompletesACopyThatWasTakenInMidCommit(t *testing.T) {
	r := newRaced(t)
	r.unfinish(r.publish(r.stage("a")))
	r.play(r.receipted(), func() { r.open(protocol.OpenInput{Table: r.table}) })
	assert.Len(t, kit.DataFiles(t, r.path("")), 1)
}

func TestANamePassesOnOnlyOnceItsTableIsGone(t *testing.T) {
	r := newRaced(t)
	other := protocol.OpenInput{Table: protocol.Table{Name: "out", Location: filepath.Join(kit.TempDir(t), "out")}, Create: true}
	var early, late *reply
	r.play(r.receipted(), func() { early = r.open(other) }, func() {
		assert.NoDirExists(t, other.Table.Location)
		require.NoError(t, os.RemoveAll(r.path("")))
		late = r.open(other)
	})
	r.failed(early, protocol.ErrNameTaken, "needs another --name")
	assert.NoError(t, late.err)
}

func TestAPartitionDoesNotBecomeATable(t *testing.T) {
	r := newRaced(t)
	table := r.table.Location
	r.table.Location = r.path("dt=1")
	var opened *reply
	r.play(ledger.State{}, func() { opened = r.open(protocol.OpenInput{Table: r.table, Create: true}) })
	r.failed(opened, protocol.ErrSettings, "millrace compact "+table+" --where dt=1")
	assert.NoDirExists(t, r.table.Location)
}

func TestASweepWaitsForTheCommitThatTheTableHasBeforeIt(t *testing.T) {
	r := newRaced(t)
	first, second := r.stage("a"), r.stage("b")
	var before, after *reply
	r.play(r.receipted(), func() {
		before = r.commit(first)
		r.open(protocol.OpenInput{Table: r.table, Sweep: []string{"run"}})
		after = r.commit(second)
	})
	r.judged(before, ledger.Committed)
	r.judged(after, ledger.Lost)
	assert.Len(t, kit.DataFiles(t, r.path("")), 1)
	assert.Empty(t, kit.Tree(t, r.path(stage.Root)))
}

func TestTheTableLooksInItsPagesForAFileThatWasListedBeforeTheFold(t *testing.T) {
	r := newRaced(t)
	r.publish(r.stage("a"))
	require.NoError(t, r.log.Fold(t.Context(), r.receipted()))
	var second *reply
	r.play(r.receipted(), func() { second = r.commit(r.stage("a")) })
	r.judged(second, ledger.Taken)
	assert.Len(t, kit.DataFiles(t, r.path("")), 1)
}

func TestATableThatWasResetKnowsACommitThatItHadPublished(t *testing.T) {
	r := newRaced(t)
	reset, c := r.receipted(), r.publish(r.stage("a"))
	var again *reply
	r.play(reset, func() { again = r.commit(c) })
	r.judged(again, ledger.Committed)
	assert.EqualValues(t, 1, r.receipted().Head)
}

func TestATableThatWasResetCatchesUpWithARunThatKnowsMore(t *testing.T) {
	r := newRaced(t)
	reset, c := r.receipted(), r.stage("b")
	r.publish(r.stage("a"))
	c.Checked = 1
	var next *reply
	r.play(reset, func() { next = r.commit(c) })
	r.judged(next, ledger.Committed)
	assert.Len(t, kit.DataFiles(t, r.path("")), 2)
}

func TestABlockedTableSaysWhyTakesSignalsAndGoesOnOnceMended(t *testing.T) {
	const why = "receipt 1 cannot be completed"
	r := newRaced(t)
	before, c := r.receipted(), r.publish(r.stage("a"))
	r.unfinish(c)
	staged := r.path(stage.Path(c.ID, ".1"))
	require.NoError(t, os.Remove(staged))
	var blocked, mended *reply
	r.play(before, func() { blocked = r.commit(c) }, func() { r.env.SignalWorkflow(ledger.Pause, nil) }, func() {
		assert.Contains(t, r.believed().Blocked, why)
		assert.True(t, r.believed().Controls().IngestPaused)
		kit.Put(t, staged, 0, []byte("x"))
		mended = r.commit(c)
	}, func() { assert.Empty(t, r.believed().Blocked) })
	r.failed(blocked, protocol.ErrBlocked, why)
	r.judged(mended, ledger.Committed)
	assert.True(t, r.receipted().IngestPaused)
}

// Each commit arrives while the one before is published, and the history is full from the first on.
func TestATableThatDrainsAnswersWhatItTookAndRefusesTheRest(t *testing.T) {
	r := newRaced(t)
	var replies []*reply
	send := func() {
		if len(replies) < 3 {
			replies = append(replies, r.commit(r.stage(fmt.Sprint(len(replies)))))
		}
	}
	r.env.SetOnActivityStartedListener(func(*activity.Info, context.Context, converter.EncodedValues) {
		r.env.SetContinueAsNewSuggested(true)
		send()
	})
	r.play(r.receipted(), send)
	require.Len(t, replies, 3)
	r.judged(replies[0], ledger.Committed)
	r.judged(replies[1], ledger.Committed)
	r.failed(replies[2], protocol.ErrDraining, "")
	var continued *workflow.ContinueAsNewError
	require.ErrorAs(t, r.env.GetWorkflowError(), &continued)
	var next protocol.TableInput
	require.NoError(t, converter.GetDefaultDataConverter().FromPayloads(continued.Input, &next))
	assert.Equal(t, r.receipted().Position, next.State.Position)
}

// The first file is read until the second has begun, so the run has a newer page of its listing by then.
func TestACommitNamesItsTableItsStagingAndTheHeadAtWhichItsFileWasPending(t *testing.T) {
	env, begun, checked := quietEnvironment(), make(chan struct{}), map[string]int64{}
	for name, a := range map[string]any{
		protocol.OpenTable: func(protocol.OpenInput) (protocol.OpenResult, error) { return protocol.OpenResult{UUID: "u"}, nil },
		protocol.ListPending: func(protocol.ListInput) (protocol.ListResult, error) {
			queue := protocol.Queue{Files: []ledger.FileVersion{{Path: "a"}}, Checked: 3, Rest: &protocol.Cursor{}}
			return protocol.ListResult{Shape: protocol.Shape{Base: "schema"}, Census: protocol.Census{Pending: 2}, Queue: queue}, nil
		},
		protocol.ReadPending: func(protocol.ReadInput) (protocol.ReadResult, error) {
			return protocol.ReadResult{Queue: protocol.Queue{Files: []ledger.FileVersion{{Path: "b"}}, Checked: 9}}, nil
		},
		protocol.ProcessFile: func(in protocol.ProcessInput) (protocol.ProcessResult, error) {
			if in.File.Path == "b" {
				close(begun)
			}
			<-begun
			return protocol.ProcessResult{ID: "staged-" + string(in.File.Path)}, nil
		},
		protocol.Commit: func(in protocol.CommitInput) (result protocol.CommitResult, _ error) {
			assert.Equal(t, "u", in.Table.UUID)
			for _, c := range in.Commits {
				checked[c.ID], result.Verdicts = c.Checked, append(result.Verdicts, ledger.Verdict{Outcome: ledger.Committed})
			}
			return result, nil
		},
	} {
		env.RegisterActivityWithOptions(a, activity.RegisterOptions{Name: name})
	}
	env.ExecuteWorkflow(protocol.IngestWorkflow, protocol.IngestInput{Format: ledger.Format, Job: protocol.Job{Concurrency: 2, MaxAttempts: 1, StopAfter: 1}})
	require.NoError(t, env.GetWorkflowError())
	assert.Equal(t, map[string]int64{"staged-a": 3, "staged-b": 9}, checked)
}
