package e2e

import (
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"

	"github.com/millrace-io/millrace/internal/protocol"
)

func (w *world) apply(settings string, flags ...string) *process {
	w.write("apply.yaml", settings)
	return w.start(append([]string{"apply", "-c", "apply.yaml"}, flags...)...)
}

func TestApplyMatchesTheFileAndTouchesOnlyItsOwn(t *testing.T) {
	w := newWorld(t)
	c := w.serve("group: other\n" + `tables: [{location: idle, ingest: {source: in, cron: "0 0 29 2 *"}}]`).client()
	for _, id := range []string{"theirs", "millrace/theirs/ingest"} {
		_, err := c.ScheduleClient().Create(t.Context(), client.ScheduleOptions{
			ID: id, Action: &client.ScheduleWorkflowAction{Workflow: "Theirs", TaskQueue: "theirs"},
		})
		require.NoError(t, err)
	}
	awaitSchedules := func(want string) {
		w.await(want, func() bool {
			var ids []string
			listed, err := c.ScheduleClient().List(t.Context(), client.ScheduleListOptions{})
			for err == nil && listed.HasNext() {
				e, _ := listed.Next()
				ids = append(ids, strings.TrimPrefix(e.ID, "millrace/"))
			}
			time.Sleep(50 * time.Millisecond)
			return strings.Join(slices.Sorted(slices.Values(ids)), " ") == want
		})
	}
	const two = "tables: [{location: a, ingest: {source: in, every: 1000d}, compact: {}}, {location: b, compact: {}}]"
	w.apply(two, "--dry-run").exits(0).says("millrace/a/ingest: would be created")
	w.apply("tables: [{location: a, compact: {}}, {location: b, compact: {cron: never}}]").exits(2).warns("table b: cron")
	w.apply("tables: [{location: a, compact: {}}, {location: idle, ingest: {source: in}}]").exits(2).warns(`belongs to the group "other"`)
	w.apply("tables: [{location: theirs, ingest: {source: in}}]").exits(2).warns("not one that Millrace set")
	awaitSchedules("idle/ingest theirs theirs/ingest")

	w.apply(two).exits(0).says("millrace/b/compact: created")
	handle := c.ScheduleClient().GetHandle(t.Context(), "millrace/a/compact")
	require.NoError(t, handle.Pause(t.Context(), client.SchedulePauseOptions{}))
	w.apply(two).exits(0).says("millrace/a/ingest: unchanged\nmillrace/a/compact: unchanged, and stays paused\n")
	awaitSchedules("a/compact a/ingest b/compact idle/ingest theirs theirs/ingest")
	w.do("status", "a").says("its schedule is paused in Temporal")

	w.apply(`tables: [{location: a, compact: {cron: "0 4 * * *"}}]`).exits(0).
		says("millrace/a/compact: updated, and stays paused\nmillrace/a/ingest: removed\nmillrace/b/compact: removed\n")
	awaitSchedules("a/compact idle/ingest theirs theirs/ingest")
	w.apply("tables: []").exits(0).says("millrace/a/compact: removed")
	awaitSchedules("idle/ingest theirs theirs/ingest")
}

func TestAWorkerRunsATriggeredScheduleAndDrainsOnSIGTERM(t *testing.T) {
	w := newWorld(t)
	w.landMany(1, 10)
	w.write("hold-0", "")
	c := w.serve("group: other\n" + `tables: [{location: idle, compact: {cron: "0 0 29 2 *"}}]`).client()
	w.apply(`tables: [{location: out, ingest: {source: in, cron: "0 0 29 2 *", transform: gate}}]`).exits(0)
	w.do("skip", "out", "before-any-run.avro")
	first := w.start("worker", "-c", "apply.yaml", "--drain=3m").awaitSaying("Ctrl-C")
	require.NoError(t, c.ScheduleClient().GetHandle(t.Context(), protocol.IngestScheduleID("out")).Trigger(t.Context(), client.ScheduleTriggerOptions{}))
	w.awaitSeen(0)
	first.signal(syscall.SIGTERM)
	w.await("the worker to begin stopping", func() bool { return strings.Contains(first.stderr.String(), "stopping") })
	time.Sleep(time.Second) // longer than a worker that does not drain would wait
	w.remove("hold-0")
	first.exits(0)

	w.start("worker", "-c", "apply.yaml")
	w.awaitDataFiles(1)
	w.holdsOnce(10)
	assert.Len(t, w.lines("seen"), 1, "the file was read once")
	assert.Len(t, w.status("out").Skips, 1)
}

func TestNoCredentialIsEchoed(t *testing.T) {
	w := newWorld(t)
	w.landMany(1, 1)
	w.ingest().exits(0)
	for _, args := range [][]string{
		{"ingest", "s3://key:secret@bucket/in", "out"}, {"ingest", "in", "file://user:secret@host/out"},
		{"status", "--address=user:secret@127.0.0.1:1"}, {"skip", "out", "https://user:secret@127.0.0.1/a.avro"},
	} {
		p := w.start(append(args, "-v")...).exits(2)
		assert.NotContains(t, p.stdout.String()+p.stderr.String(), "secret")
	}
}
