package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"

	kit "github.com/millrace-io/millrace/internal/testkit"
	"github.com/millrace-io/millrace/pipeline"
	"github.com/millrace-io/millrace/source"
	"github.com/millrace-io/millrace/starter"
)

// lines is the source "lines": those of the file "log", in splits of two. "floor" holds the first that it still has, and
// it writes what it is told of to "acked". Each line is JSON, or with the option arrow a number and the names of columns.
type lines struct {
	Arrow, End bool
	all        []string
	floor      int
}

func init() {
	pipeline.RegisterTransform("natural", func(_ context.Context, batch arrow.RecordBatch) (arrow.RecordBatch, error) {
		if slices.Contains(batch.Column(0).(*array.Int64).Int64Values(), -1) {
			return nil, errors.New("a number is negative")
		}
		return batch, nil
	})
	source.Register("lines", func(_ context.Context, c source.Config) (source.Source, error) {
		text, _ := os.ReadFile("log")
		floor, _ := os.ReadFile("floor")
		l := &lines{all: strings.Split(string(text), "\n")}
		l.all, l.floor = l.all[:len(l.all)-1], number(floor)
		return l, c.Options.Decode(l)
	})
}

func number[T ~string | []byte](text T) int {
	n, _ := strconv.Atoi(string(text))
	return n
}

func (l *lines) Initial(context.Context) (source.Offset, error) {
	return source.Offset(fmt.Sprint(map[bool]int{true: len(l.all)}[l.End])), nil
}

func (l *lines) Latest(_ context.Context, from source.Offset, limit int64) (source.Offset, bool, error) {
	if number(from) < l.floor {
		return "", false, fmt.Errorf("%w: it starts at %d", source.ErrGap, l.floor)
	}
	end := min(number(from)+int(limit), len(l.all))
	return source.Offset(fmt.Sprint(end)), end < len(l.all), nil
}

func (*lines) Plan(_ context.Context, from, to source.Offset) (splits []source.Split, _ error) {
	for i := number(from); i < number(to); i += 2 {
		splits = append(splits, source.Split(fmt.Sprint(i, " ", min(i+2, number(to)))))
	}
	return splits, nil
}

func (l *lines) Read(_ context.Context, split source.Split, out source.Output) (err error) {
	from, to, _ := strings.Cut(string(split), " ")
	for i := number(from); err == nil && i < number(to); i++ {
		if !l.Arrow {
			err = out.Record(source.Record{Value: []byte(l.all[i]), Topic: "log", Offset: int64(i)})
			continue
		}
		words := strings.Fields(l.all[i])
		var fields []arrow.Field
		for _, name := range words[1:] {
			fields = append(fields, arrow.Field{Name: name, Type: arrow.PrimitiveTypes.Int64})
		}
		b := array.NewRecordBuilder(memory.DefaultAllocator, arrow.NewSchema(fields, nil))
		for _, f := range b.Fields() {
			f.(*array.Int64Builder).Append(int64(number(words[0])))
		}
		err = out.Batch(b.NewRecordBatch())
	}
	return err
}

func (*lines) Commit(_ context.Context, end source.Offset) error {
	if _, err := os.Stat("deaf"); err == nil {
		panic("it cannot commit")
	}
	return os.WriteFile("acked", []byte(end), 0o666)
}

func (*lines) Close() error { return nil }

// streamer runs a table's stream when it is told to.
type streamer struct {
	*world
	client client.Client
	table  pipeline.Table
	log    string
}

func newStreamer(t *testing.T, stream pipeline.Stream) *streamer {
	stream.Source = "lines"
	return newWorld(t).streamerOf(stream)
}

func (w *world) streamerOf(stream pipeline.Stream) *streamer {
	c := w.serve(`tables: [{location: out, compact: {cron: "0 0 29 2 *"}}]`).client()
	return &streamer{world: w, client: c, table: pipeline.Table{Location: w.path("out"), Stream: &stream}}
}

func (s *streamer) push(lines ...string) {
	s.log += strings.Join(lines, "\n") + "\n"
	s.write("log", s.log)
}

func (s *streamer) pushSeqs(from, to int) {
	for i := from; i < to; i++ {
		s.push(fmt.Sprintf(`{"seq": %d, "k": "%d"}`, i, i%2))
	}
}

func (s *streamer) run() (starter.Result, error) {
	return starter.Stream(s.Context(), s.client, s.table)
}

func (s *streamer) takes(summary string) {
	s.Helper()
	result, err := s.run()
	require.NoError(s, err)
	require.Equal(s, summary, result.Summary)
}

func (s *streamer) fails(cause string) {
	s.Helper()
	_, err := s.run()
	require.ErrorContains(s, err, cause)
}

func TestAStreamTakesItsBacklogAndThenWritesNothing(t *testing.T) {
	s := newStreamer(t, pipeline.Stream{Schema: "seq BIGINT, k STRING", MaxRows: 100, Columns: pipeline.List{"offset, t=topic"}})
	s.table.PartitionBy = pipeline.List{"k"}
	s.pushSeqs(0, 130)
	s.takes("took 130 rows in 2 commits")
	s.holdsOnce(130)
	s.isTidy()
	assert.Equal(t, []string{"130"}, s.lines("acked"))
	for _, row := range kit.ReadTable(t, s.path("out")) {
		require.Equal(t, []any{row["seq"], "log"}, []any{row["_offset"], row["t"]})
	}
	before := kit.Snapshot(t, s.path("out"))
	s.remove("acked")
	s.takes("took 0 rows in 0 commits")
	assert.Equal(t, before, kit.Snapshot(t, s.path("out")))
	assert.Equal(t, []string{"130"}, s.lines("acked"), "the source is told again")

	s.do("pause", "out")
	s.pushSeqs(130, 132)
	s.takes("paused; took 0 rows in 0 commits")
	s.do("resume", "out")
	s.write("deaf", "")
	s.fails("it cannot commit")
	s.holdsOnce(132)
	s.do("status", "out").says("lines is at 132").says("after 132 rows")
	s.compact().exits(0).says("into 2")
	s.holdsOnce(132)
}

func TestLatestIsResolvedOnceAndAGapIsLoud(t *testing.T) {
	s := newStreamer(t, pipeline.Stream{Schema: "seq BIGINT, k STRING", Options: map[string]any{"end": true}})
	s.push(`{"seq": -1}`)
	s.takes("took 0 rows in 0 commits")
	s.pushSeqs(0, 3)
	require.NoError(t, s.client.TerminateWorkflow(t.Context(), "millrace/out", "", ""))
	s.write("floor", "2")
	s.fails("no longer has records")
	s.start("status", "out", "--check").exits(1).says("it starts at 2")
	s.remove("floor")
	s.takes("took 3 rows in 1 commit")
	s.holdsOnce(3)
	s.do("status", "out", "--check")
}

func TestAStreamStopsAtABadRecordUntilItIsSkipped(t *testing.T) {
	s := newStreamer(t, pipeline.Stream{Schema: "seq BIGINT, k STRING", Mode: "failfast", MaxRows: 50})
	s.table.PartitionBy = pipeline.List{"dt=day(k)"}
	for i := range 11 {
		s.push(fmt.Sprintf(`{"seq": %d}`, i))
	}
	s.push(`{"seq": "x"}`, `{"seq": 11}`, `{"seq": 99, "k": "no time"}`, `{"seq": 12}`)
	for range 2 {
		s.fails(`stopped at the record log/0/11: field "seq"`)
		s.holdsOnce(11)
	}
	s.do("status", "out").says("millrace skip out log/0/11")
	s.do("skip", "out", "log/0/11")
	s.fails("stopped at the record log/0/13: partition column")
	s.holdsOnce(12)
	s.do("skip", "out", "log/0/13")
	s.takes("took 1 row in 1 commit; 1 record skipped")
	s.holdsOnce(13)
	s.isTidy()
}

func TestAStreamNamesEachRecordThatATransformFailsOn(t *testing.T) {
	s := newStreamer(t, pipeline.Stream{Schema: "seq BIGINT", Transform: pipeline.List{"natural"}, MaxRows: 8})
	s.push(`{"seq": 0}`, `{"seq": -1}`, `{"seq": 1}`, `{"seq": -1}`, `{"seq": 2}`)
	s.do("skip", "out", "log/0/4") // which it never stops at
	for _, id := range []string{"log/0/1", "log/0/3"} {
		s.fails("stopped at the record " + id)
		s.do("skip", "out", id)
	}
	s.takes("took 1 row in 1 commit; 1 record skipped")
	s.holdsOnce(3)
}

func TestAStreamsArrowBatchesMayChangeTheirSchema(t *testing.T) {
	s := newStreamer(t, pipeline.Stream{Options: map[string]any{"arrow": true}})
	s.push("0 seq", "1 a seq", "2 seq b", "3 seq", "4 seq", "5 seq")
	s.takes("took 6 rows in 1 commit")
	s.holdsOnce(6)
	for _, row := range kit.ReadTable(t, s.path("out")) {
		assert.Len(t, row, 3)
		assert.Equal(t, row["seq"] == 2, row["b"] != nil)
	}
	s.isTidy()
}

func TestOverlappingRunsOfAStreamTakeEachRecordOnce(t *testing.T) {
	s := newStreamer(t, pipeline.Stream{Schema: "seq BIGINT, k STRING", MaxRows: 4})
	s.pushSeqs(0, 60)
	rows := make(chan int64)
	for range 3 {
		go func() {
			result, err := s.run()
			assert.NoError(t, err)
			rows <- result.Rows
		}()
	}
	assert.EqualValues(t, 60, <-rows+<-rows+<-rows)
	s.holdsOnce(60)
	s.isTidy()
}

func TestAStreamsSettingsAreCheckedAtTheStart(t *testing.T) {
	w := newWorld(t)
	for stream, want := range map[string]string{
		"source: kafkaa":                                              `no source "kafkaa"; it has: [kafka, lines, list]`,
		"source: kafka, options: {broker: x}":                         `no option "broker"; it has: brokers, topic,`,
		"source: kafka, options: {brokers: x, topic: t}":              "need the stream's schema",
		"source: kafka, options: {sasl: {password: hunter2}}":         "the option password would be stored",
		"source: kafka, options: {registry: 'http://me:a/hunter2@x'}": "the password in a URL",
		"source: kafka, options: {sasl: {password: '${NOT_THERE}'}}":  "${NOT_THERE}, which is not set",
		"source: list, columns: [offsets]":                            `columns has "offsets"`,
		"source: list, schema: none.avsc":                             w.path("none.avsc"),
	} {
		w.write("millrace.yaml", "tables: [{location: out, stream: {"+stream+"}}]")
		p := w.start("serve", "-c", "millrace.yaml", "--port=0", "--ui-port=0").exits(2).warns(want)
		assert.NotContains(t, p.stderr.String(), "hunter2")
	}
}
