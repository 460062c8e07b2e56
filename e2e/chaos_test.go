//go:build integration

package e2e

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"

	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/table"
	kit "github.com/millrace-io/millrace/internal/testkit"
)

// Files, a stream and compactions all go into one table.
const chaosSettings = `tables:
  - location: out
    partition_by: [sensor]
    ingest: {source: in, every: 1s, min_age: 0s, stop_after: 1000, pack: true}
    stream: {source: lines, every: 1s, schema: "sensor STRING, seq BIGINT"}
    compact: {every: 2s, min_age: 0s}
`

var chaosSchema = kit.Record("R", "sensor:string", "seq:long")

// temporal is one state folder, with the process that hosts its server and a second worker.
type temporal struct {
	state        string
	host, worker *process
	client       client.Client
}

type chaos struct {
	*world
	random *rand.Rand
	sites  [2]temporal // the second is there only now and then
	full   func() (free func())
	thaws  sync.WaitGroup

	rows, bad int
	log       strings.Builder
}

// feed lands files and stream records whose seq numbers follow each other, and at times a file that is cut short.
// The names are long, so that the receipts are often folded.
func (c *chaos) feed() {
	folder := strings.Repeat(strings.Repeat("long", 50)+"/", 4)
	put := func(name string, data []byte) {
		kit.Put(c, c.path("landing"), 0, data)
		require.NoError(c, os.MkdirAll(c.path("in/"+folder), 0o777))
		require.NoError(c, os.Rename(c.path("landing"), c.path("in/"+folder+name)))
	}
	for range 1 + c.random.IntN(12) {
		rows := make([]kit.Raw, 1+c.random.IntN(60))
		for i := range rows {
			rows[i] = kit.Encode(fmt.Sprint("s", i%3), c.rows+i)
		}
		if file := kit.File(chaosSchema, rows...); c.random.IntN(15) == 0 {
			c.bad++
			put(fmt.Sprintf("bad%d.avro", c.bad), file[:len(file)-3])
		} else {
			c.rows += len(rows)
			put(fmt.Sprintf("%d.avro", c.rows), file)
		}
	}
	for range c.random.IntN(8) {
		fmt.Fprintf(&c.log, `{"sensor": "s%d", "seq": %d}`+"\n", c.rows%3, c.rows)
		c.rows++
	}
	c.write("landing", c.log.String())
	require.NoError(c, os.Rename(c.path("landing"), c.path("log")))
}

func (c *chaos) up(t *temporal) {
	t.host = c.serve(chaosSettings, "--state-dir", t.state)
	t.client = t.host.client()
	t.worker = c.start("worker", "-c", "millrace.yaml", "--state-dir", t.state).awaitSaying("Ctrl-C")
}

func (t *temporal) down() {
	t.host.ensureDead()
	t.worker.ensureDead()
	t.host = nil
}

// freeze outlasts every time-out, while other faults go on.
func (c *chaos) freeze(p *process) {
	_ = p.cmd.Process.Signal(syscall.SIGSTOP)
	c.thaws.Go(func() {
		select {
		case <-time.After(12 * time.Second):
		case <-p.done:
		}
		_ = p.cmd.Process.Signal(syscall.SIGCONT)
	})
}

func (c *chaos) head() int64 {
	state, _ := table.At(c.path("out")).Log.Load(c.Context())
	return state.Head
}

// hit does something to a running workflow of a type, and reports whether there was one that it could be done to.
func (c *chaos) hit(t *temporal, kind string, do func(context.Context, *commonpb.WorkflowExecution) error) bool {
	ctx, cancel := context.WithTimeout(c.Context(), 4*time.Second)
	defer cancel()
	for ; ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
		listed, _ := t.client.ListWorkflow(ctx, &workflowservice.ListWorkflowExecutionsRequest{
			Query: "WorkflowType = '" + kind + "' AND ExecutionStatus = 'Running'",
		})
		if all := listed.GetExecutions(); len(all) > 0 && do(ctx, all[rand.IntN(len(all))].GetExecution()) == nil {
			return true
		}
	}
	return false
}

// reset takes a workflow back to any of its workflow tasks.
func reset(ctx context.Context, c client.Client, run *commonpb.WorkflowExecution, pick int) error {
	var tasks []int64
	for events := c.GetWorkflowHistory(ctx, run.GetWorkflowId(), run.GetRunId(), false, 0); events.HasNext(); {
		if event, err := events.Next(); err != nil {
			return err
		} else if event.GetEventType() == enumspb.EVENT_TYPE_WORKFLOW_TASK_COMPLETED {
			tasks = append(tasks, event.GetEventId())
		}
	}
	if len(tasks) == 0 {
		return os.ErrNotExist
	}
	_, err := c.ResetWorkflowExecution(ctx, &workflowservice.ResetWorkflowExecutionRequest{
		Namespace: "default", WorkflowExecution: run, Reason: "chaos", WorkflowTaskFinishEventId: tasks[pick%len(tasks)],
	})
	return err
}

// faults each report whether they could be done.
func (c *chaos) faults() map[string]func(t *temporal) bool {
	always := func(do func(*temporal)) func(*temporal) bool {
		return func(t *temporal) bool { do(t); return true }
	}
	all := map[string]func(*temporal) bool{
		"kill the server": always(func(t *temporal) { t.down(); c.up(t) }),
		"wipe the state":  always(func(t *temporal) { t.down(); c.remove(t.state); c.up(t) }),
		"freeze a worker": always(func(t *temporal) { c.freeze(t.worker) }),
		"kill a worker": always(func(t *temporal) {
			t.worker.ensureDead()
			t.worker = c.start("worker", "-c", "millrace.yaml", "--state-dir", t.state).awaitSaying("Ctrl-C")
		}),
		"start or kill a second Temporal": always(func(*temporal) {
			if second := &c.sites[1]; second.host == nil {
				c.up(second)
			} else {
				second.down()
			}
		}),
		"fill the disk": always(func(*temporal) {
			defer c.full()()
			time.Sleep(2 * time.Second)
		}),
	}
	for _, kind := range []string{protocol.TableWorkflow, protocol.PageWorkflow, protocol.IngestWorkflow, protocol.StreamWorkflow, protocol.CompactWorkflow} {
		all["cancel "+kind] = func(t *temporal) bool {
			return c.hit(t, kind, func(ctx context.Context, run *commonpb.WorkflowExecution) error {
				return t.client.CancelWorkflow(ctx, run.GetWorkflowId(), run.GetRunId())
			})
		}
		all["terminate "+kind] = func(t *temporal) bool {
			return c.hit(t, kind, func(ctx context.Context, run *commonpb.WorkflowExecution) error {
				return t.client.TerminateWorkflow(ctx, run.GetWorkflowId(), run.GetRunId(), "chaos")
			})
		}
		all["reset "+kind] = func(t *temporal) bool {
			pick := c.random.IntN(1000)
			return c.hit(t, kind, func(ctx context.Context, run *commonpb.WorkflowExecution) error {
				return reset(ctx, t.client, run, pick)
			})
		}
	}
	return all
}

// smallDisk puts the table on a file system that can be filled. Only root may mount one; for others, the writes of all
// workers but the server's own fail by a limit on the size of files.
func (c *chaos) smallDisk() {
	require.NoError(c, os.Mkdir(c.path("out"), 0o777))
	if c.spawn("mount", "-t", "tmpfs", "-o", "size=256m", "chaos", c.path("out")).status() != 0 {
		c.Log("no file system can be mounted, so a limit on the size of files stands in for a full disk")
		c.full = func() func() {
			pid := fmt.Sprint(c.sites[0].worker.cmd.Process.Pid)
			c.spawn("prlimit", "--pid", pid, "--fsize=100:").exits(0)
			return func() { c.spawn("prlimit", "--pid", pid, "--fsize=unlimited:").exits(0) }
		}
		return
	}
	c.Cleanup(func() {
		assert.NoError(c, exec.CommandContext(context.WithoutCancel(c.Context()), "umount", "--lazy", c.path("out")).Run())
	})
	c.full = func() func() {
		filler, err := os.Create(c.path("out/.filler"))
		require.NoError(c, err)
		for block := make([]byte, 1<<20); err == nil; {
			_, err = filler.Write(block)
		}
		require.ErrorIs(c, err, syscall.ENOSPC)
		return func() { require.NoError(c, cmp.Or(filler.Close(), os.Remove(filler.Name()))) }
	}
}

// TestIntegrationChaos does each kind of fault once, or as many as MILLRACE_CHAOS_FAULTS says. MILLRACE_CHAOS_SEED fixes the
// data and the order of the faults, but not the instants that they meet.
func TestIntegrationChaos(t *testing.T) {
	seed := uint64(cmp.Or(number(os.Getenv("MILLRACE_CHAOS_SEED")), 1))
	c := &chaos{world: newWorld(t), random: rand.New(rand.NewPCG(seed, 0)), sites: [2]temporal{{state: "one"}, {state: "two"}}}
	c.smallDisk()
	c.lifetime = 2 * time.Hour
	for range 25 { // enough for a first page
		c.feed()
	}
	c.up(&c.sites[0])
	faults, done := c.faults(), map[string]int{}
	var deck []string
	for count := 0; count < cmp.Or(number(os.Getenv("MILLRACE_CHAOS_FAULTS")), len(faults)); deck = deck[1:] {
		if len(deck) == 0 {
			deck = slices.Sorted(maps.Keys(faults))
			c.random.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
		}
		// Each fault meets a table that is at work again.
		before := c.head()
		c.feed()
		c.await("a commit before the fault: "+deck[0], func() bool { time.Sleep(20 * time.Millisecond); return c.head() > before })
		c.feed()
		time.Sleep(time.Duration(c.random.IntN(700)) * time.Millisecond)
		site := &c.sites[c.random.IntN(2)]
		if site.host == nil {
			site = &c.sites[0]
		}
		if faults[deck[0]](site) {
			count, done[deck[0]] = count+1, done[deck[0]]+1
		}
	}
	c.thaws.Wait()
	c.settle()
	t.Logf("seed %d: %d rows, %d bad files, %d receipts, faults %v", seed, c.rows, c.bad, c.head(), done)
}

// settle lets the schedules finish, with no help, and judges the table.
func (c *chaos) settle() {
	lines := fmt.Sprint(strings.Count(c.log.String(), "\n"))
	c.await("all to be taken", func() bool {
		time.Sleep(300 * time.Millisecond)
		state, _ := table.At(c.path("out")).Log.Load(c.Context())
		plan := c.ingest("--dry-run", "--min-age=0s").exits(0)
		return len(state.Streams) == 1 && state.Streams[0].Offset == lines && strings.Contains(plan.stdout.String(), "would ingest 0 files")
	})
	for i := range c.sites {
		if c.sites[i].host != nil {
			c.sites[i].down()
		}
	}
	c.compact("--state-dir=one").exits(0)
	c.holdsOnce(c.rows)
	c.do("verify", "out", "--state-dir=one").says("0 differences")
	letters := slices.DeleteFunc(kit.Tree(c, c.path("out/_millrace/dead-letter")), func(name string) bool { return !strings.HasSuffix(name, ".avro") })
	assert.Len(c, letters, c.bad, "only the bad files are dead-lettered")
}
