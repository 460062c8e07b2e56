// Package sourcetest checks that a source keeps what package source asks of it.
package sourcetest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/source"
)

// Subject is a source with nothing in it yet.
type Subject struct {
	Open   source.Open
	Config source.Config

	// Push adds a record for each number, and returns once they can be read. The source gives each back as the JSON
	// {"n": 7}, or as a row with the int64 column n.
	Push func(numbers ...int64)
}

// Run checks a source. fresh is called for each case.
func Run(t *testing.T, fresh func(*testing.T) Subject) {
	t.Helper()
	for name, test := range map[string]func(probe){
		"nothing new is the same offset": probe.idle, "each record comes once, within the limit": probe.limits,
		"a range gives the same whenever it is read": probe.repeats, "a commit drops nothing after it": probe.commits,
		"what was dropped is a gap": probe.gaps, "the output's error ends a read": probe.failures,
	} {
		t.Run(name, func(t *testing.T) { test(probe{t, fresh(t)}) })
	}
}

type probe struct {
	*testing.T
	Subject
}

// step opens the source anew, as Millrace does.
func (p probe) step(use func(context.Context, source.Source) error) error {
	s, err := p.Open(p.Context(), p.Config)
	if err != nil {
		return err
	}
	return errors.Join(use(p.Context(), s), s.Close())
}

func (p probe) checked(offset source.Offset) source.Offset {
	p.Helper()
	require.True(p, offset != "" && len(offset) <= 32<<10 && utf8.ValidString(string(offset)), "the offset %q is not UTF-8 of 1 byte to 32 KB", offset)
	return offset
}

func (p probe) initial() (offset source.Offset) {
	p.Helper()
	require.NoError(p, p.step(func(ctx context.Context, s source.Source) (err error) {
		offset, err = s.Initial(ctx)
		return err
	}))
	return p.checked(offset)
}

func (p probe) latest(from source.Offset, limit int64) (to source.Offset, more bool) {
	p.Helper()
	require.NoError(p, p.step(func(ctx context.Context, s source.Source) (err error) {
		to, more, err = s.Latest(ctx, from, limit)
		return err
	}))
	return p.checked(to), more
}

func (p probe) commit(end source.Offset) {
	p.Helper()
	require.NoError(p, p.step(func(ctx context.Context, s source.Source) error { return s.Commit(ctx, end) }))
}

// push adds the numbers from one up to another, and returns them.
func (p probe) push(from, to int64) (numbers []int64) {
	for n := from; n < to; n++ {
		numbers = append(numbers, n)
	}
	p.Push(slices.Clone(numbers)...)
	return numbers
}

// collector is a [source.Output].
type collector struct {
	mu      sync.Mutex
	numbers []int64
	fail    error
}

func (c *collector) add(n int64) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.numbers = append(c.numbers, n)
	return c.fail
}

func (c *collector) Record(r source.Record) error {
	var value struct{ N *int64 }
	if err := json.Unmarshal(r.Value, &value); err != nil || value.N == nil || r.Err != nil {
		return fmt.Errorf("the record %q is none that was pushed", r.Value)
	}
	return c.add(*value.N)
}

func (c *collector) Batch(rows arrow.RecordBatch) (err error) {
	for _, i := range rows.Schema().FieldIndices("n") {
		if column, ok := rows.Column(i).(interface{ Int64Values() []int64 }); ok {
			for _, n := range column.Int64Values() {
				err = c.add(n)
			}
			return err
		}
	}
	return errors.New("a batch has no int64 column n")
}

// read reads all splits of a range at once.
func (p probe) read(from, to source.Offset, out *collector) error {
	var splits []source.Split
	err := p.step(func(ctx context.Context, s source.Source) (err error) {
		splits, err = s.Plan(ctx, from, to)
		return err
	})
	errs := make([]error, len(splits))
	var reading sync.WaitGroup
	for i, split := range splits {
		assert.True(p, utf8.ValidString(string(split)), "the split %q is not UTF-8", split)
		reading.Go(func() {
			errs[i] = p.step(func(ctx context.Context, s source.Source) error { return s.Read(ctx, split, out) })
		})
	}
	reading.Wait()
	slices.Sort(out.numbers)
	return errors.Join(err, errors.Join(errs...))
}

func (p probe) numbers(from, to source.Offset) []int64 {
	p.Helper()
	var out collector
	require.NoError(p, p.read(from, to, &out))
	return out.numbers
}

func (p probe) idle() {
	at := p.initial()
	for range 2 {
		to, more := p.latest(at, 100)
		require.Equal(p, at, to)
		require.False(p, more)
		p.push(0, 3)
		at, _ = p.latest(at, 100)
		require.NotEqual(p, at, to)
	}
}

func (p probe) limits() {
	at := p.initial()
	var want, got []int64
	for _, limit := range []int64{1, 7, 1000} {
		want = append(want, p.push(int64(len(want)), int64(len(want))+20)...)
		for more, batches := true, 0; more; batches++ {
			require.Less(p, batches, 200, "it says for ever that there is more")
			var to source.Offset
			to, more = p.latest(at, limit)
			require.NotEqual(p, at, to, "it has records, and gets no further")
			batch := p.numbers(at, to)
			require.LessOrEqual(p, int64(len(batch)), limit)
			got, at = append(got, batch...), to
		}
		slices.Sort(got)
		require.Equal(p, want, got)
	}
}

func (p probe) repeats() {
	from := p.initial()
	want := p.push(0, 10)
	to, _ := p.latest(from, 1000)
	for i := range int64(2) {
		require.Equal(p, want, p.numbers(from, to))
		p.push(10+10*i, 20+10*i)
	}
}

func (p probe) commits() {
	start := p.initial()
	want := p.push(0, 20)
	middle, _ := p.latest(start, 10)
	got := p.numbers(start, middle)
	for _, offset := range []source.Offset{start, middle, middle, start} {
		p.commit(offset)
	}
	end, _ := p.latest(middle, 1000)
	require.ElementsMatch(p, want, append(got, p.numbers(middle, end)...))
	p.commit(end)
	again, _ := p.latest(end, 1000)
	require.Equal(p, end, again)
}

func (p probe) gaps() {
	from := p.initial()
	want := p.push(0, 10)
	to, _ := p.latest(from, 1000)
	p.commit(to)
	var out collector
	if err := p.read(from, to, &out); err != nil {
		require.ErrorIs(p, err, source.ErrGap)
	} else {
		require.Equal(p, want, out.numbers, "a range that was committed gives all its records, or ErrGap")
	}
}

func (p probe) failures() {
	from := p.initial()
	p.push(0, 10)
	to, _ := p.latest(from, 1000)
	out := collector{fail: errors.New("the disk is full")}
	require.ErrorIs(p, p.read(from, to, &out), out.fail)
}
