package activities_test

import (
	"context"
	"log/slog"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/worker"

	"github.com/millrace-io/millrace/activities"
	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/store"
	"github.com/millrace-io/millrace/internal/table"
	"github.com/millrace-io/millrace/internal/table/fileversion"
	"github.com/millrace-io/millrace/internal/table/ledger"
	"github.com/millrace-io/millrace/internal/table/receipts"
	kit "github.com/millrace-io/millrace/internal/testkit"
)

// cued stands in for Temporal, to give the answers that a Table workflow gives only in passing.
type cued struct {
	client.Client
	state   protocol.TableInput
	answers []any // to the updates, in turn
	asked   []any
}

func (*cued) NewWithStartWorkflowOperation(client.StartWorkflowOptions, any, ...any) client.WithStartWorkflowOperation {
	return nil
}

func (*cued) UpdateWorkflow(context.Context, client.UpdateWorkflowOptions) (client.WorkflowUpdateHandle, error) {
	return nil, serviceerror.NewNotFound("the workflow has ended")
}

func (c *cued) UpdateWithStartWorkflow(_ context.Context, o client.UpdateWithStartWorkflowOptions) (client.WorkflowUpdateHandle, error) {
	c.asked = append(c.asked, o.UpdateOptions.Args...)
	return answer{value: c.answers[len(c.asked)-1]}, nil
}

func (c *cued) QueryWorkflowWithOptions(context.Context, *client.QueryWorkflowWithOptionsRequest) (*client.QueryWorkflowWithOptionsResponse, error) {
	payloads, err := converter.GetDefaultDataConverter().ToPayloads(c.state)
	return &client.QueryWorkflowWithOptionsResponse{QueryResult: client.NewValue(payloads)}, err
}

type answer struct {
	client.WorkflowUpdateHandle
	value any
}

func (a answer) Get(_ context.Context, into any) error {
	if err, failed := a.value.(error); failed {
		return err
	}
	payloads, err := converter.GetDefaultDataConverter().ToPayloads(a.value)
	if err != nil {
		return err
	}
	return client.NewValue(payloads).Get(into)
}

// lender gives activities a client, which the SDK's test environment has no option for.
type lender struct {
	interceptor.WorkerInterceptorBase
	interceptor.ActivityInboundInterceptorBase
	client client.Client
}

func (l *lender) InterceptActivity(_ context.Context, next interceptor.ActivityInboundInterceptor) interceptor.ActivityInboundInterceptor {
	l.Next = next
	return l
}

func (l *lender) Init(outbound interceptor.ActivityOutboundInterceptor) error {
	return l.Next.Init(lend(outbound, outbound.GetClient, l.client))
}

// lend is generic because GetClient returns a type that only the SDK can name.
func lend[Client any](outbound interceptor.ActivityOutboundInterceptor, _ func(context.Context) Client, c any) interceptor.ActivityOutboundInterceptor {
	return any(lent[Client]{outbound, c.(Client)}).(interceptor.ActivityOutboundInterceptor)
}

type lent[Client any] struct {
	interceptor.ActivityOutboundInterceptor
	client Client
}

func (l lent[Client]) GetClient(context.Context) Client { return l.client }

func (c *cued) execute(name string, in any) (converter.EncodedValue, error) {
	var suite testsuite.WorkflowTestSuite
	suite.SetLogger(log.NewStructuredLogger(slog.New(slog.DiscardHandler)))
	env := suite.NewTestActivityEnvironment()
	env.SetWorkerOptions(worker.Options{Interceptors: []interceptor.WorkerInterceptor{&lender{client: c}}})
	activities.Register(env, 0)
	return env.ExecuteActivity(name, in)
}

func TestNoActivityWorksOnATableThatWasReplaced(t *testing.T) {
	dir := kit.TempDir(t)
	kit.Put(t, dir+"/in/a.avro", 0, []byte("x"))
	create := func() string {
		require.NoError(t, os.RemoveAll(dir+"/out"))
		out := table.At(dir + "/out")
		require.NoError(t, out.Log.Create(t.Context(), "out"))
		first, err := out.Log.Identity(t.Context())
		require.NoError(t, err)
		return first.UUID
	}
	target := protocol.Table{Name: "out", Location: dir + "/out", UUID: create()}
	job := protocol.Job{Table: target, Source: ledger.Source{ID: "s", Root: dir + "/in"}, DeadLetter: dir + "/dead"}
	file, now := ledger.FileVersion{Path: "a.avro"}, ledger.State{Position: ledger.Position{UUID: create()}}
	state := protocol.TableInput{Registration: protocol.Registration{Location: target.Location}, State: &now}
	before := kit.Snapshot(t, dir)
	for name, in := range map[string]any{
		protocol.ListPending:      protocol.ListInput{Job: job},
		protocol.ProcessFile:      protocol.ProcessInput{Job: job, File: file},
		protocol.DeadLetter:       protocol.DeadLetterInput{Job: job, File: file},
		protocol.PlanCompaction:   protocol.PlanInput{Job: protocol.CompactJob{Table: target}},
		protocol.CompactPartition: protocol.MergeInput{Job: protocol.CompactJob{Table: target}},
		protocol.ReadSplit:        protocol.SplitInput{Job: protocol.StreamJob{Job: job}},
		protocol.Revive:           protocol.ReviveInput{Table: target},
		protocol.TellListeners:    protocol.TellInput{Table: target},
	} {
		c := cued{state: state, answers: []any{protocol.OpenResult{UUID: now.UUID}}}
		_, err := c.execute(name, in)
		assert.ErrorContains(t, err, receipts.ErrReplaced.Error(), name)
	}
	assert.Equal(t, before, kit.Snapshot(t, dir))
}

func TestACommitIsSentAgainForAsLongAsTheTableDrains(t *testing.T) {
	draining := temporal.NewApplicationError("", protocol.ErrDraining)
	want := protocol.CommitResult{Verdicts: []ledger.Verdict{{Outcome: ledger.Committed}}}
	c, in := cued{answers: []any{draining, draining, want}}, protocol.CommitInput{Commits: []ledger.Commit{{ID: "run-1"}}}
	result, err := c.execute(protocol.Commit, in)
	require.NoError(t, err)
	var got protocol.CommitResult
	require.NoError(t, result.Get(&got))
	assert.Equal(t, want, got)
	assert.Equal(t, []any{in, in, in}, c.asked)
}

func TestACommitIsRetriedIfTheTableEndedBeforeItAnswered(t *testing.T) {
	c := cued{answers: []any{temporal.NewNonRetryableApplicationError("", "AcceptedUpdateCompletedWorkflow", nil)}}
	_, err := c.execute(protocol.Commit, protocol.CommitInput{})
	var failure *temporal.ApplicationError
	require.ErrorAs(t, err, &failure)
	assert.False(t, failure.NonRetryable())
}

func TestASourceFileStaysIfTheTableThatDeadLetteredItIsGone(t *testing.T) {
	dir := kit.TempDir(t)
	kit.Put(t, dir+"/in/a.avro", 0, []byte("x"))
	info, err := store.Open(dir+"/in").Stat(t.Context(), "a.avro")
	require.NoError(t, err)
	require.NoError(t, table.At(dir+"/out").Log.Create(t.Context(), "out"))
	job := protocol.Job{Table: protocol.Table{Location: dir + "/out", UUID: "of the table before"}, Source: ledger.Source{ID: "s", Root: dir + "/in"}}
	_, err = new(cued).execute(protocol.RemoveSource, protocol.DeadLetterInput{Job: job, File: fileversion.Of(info)})
	assert.ErrorContains(t, err, receipts.ErrReplaced.Error())
	assert.FileExists(t, dir+"/in/a.avro")
}

func TestALedgerThatNeedsAnUnknownFeatureIsNotUsed(t *testing.T) {
	target := protocol.Table{Name: "out", Location: t.TempDir(), UUID: "u"}
	later := ledger.State{Position: ledger.Position{UUID: target.UUID}, Features: []string{"time travel"}}
	c := cued{state: protocol.TableInput{Registration: protocol.Registration{Location: target.Location}, State: &later}}
	_, err := c.execute(protocol.ListPending, protocol.ListInput{Job: protocol.Job{Table: target}})
	assert.ErrorContains(t, err, `needs the feature "time travel"`)
}
