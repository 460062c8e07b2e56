package list_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/source"
	"github.com/millrace-io/millrace/source/list"
	"github.com/millrace-io/millrace/source/sourcetest"
)

func TestItConforms(t *testing.T) {
	sourcetest.Run(t, func(t *testing.T) sourcetest.Subject {
		name := rand.Text()
		return sourcetest.Subject{Open: list.Open, Config: source.Config{Table: name}, Push: func(numbers ...int64) {
			for _, n := range numbers {
				require.NoError(t, list.Named(name).Push(t.Context(), fmt.Sprintf(`{"n": %d}`, n)))
			}
		}}
	})
}

func open(t *testing.T) (*list.Queue, source.Source) {
	name := rand.Text()
	s, err := list.Open(t.Context(), source.Config{Table: "t", Options: source.Options{"name": name}})
	require.NoError(t, err)
	_, err = list.Open(t.Context(), source.Config{Table: "other", Options: source.Options{"name": name}})
	require.ErrorContains(t, err, "a list of its own")
	return list.Named(name), s
}

func TestAFullQueueWaitsForACommit(t *testing.T) {
	q, s := open(t)
	q.SetLimit(15)
	require.NoError(t, q.Push(t.Context(), "{}"))
	over, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, q.Push(over, "{}"), context.Canceled)
	require.ErrorIs(t, q.Drain(over), context.Canceled)

	pushed := make(chan error)
	go func() { pushed <- q.Push(t.Context(), "{}") }()
	from, err := s.Initial(t.Context())
	require.NoError(t, err)
	to, _, err := s.Latest(t.Context(), from, 1)
	require.NoError(t, err)
	require.NoError(t, s.Commit(t.Context(), to))
	assert.NoError(t, <-pushed)
}

func TestARestartIsSeen(t *testing.T) {
	ctx := t.Context()
	old, before := open(t)
	fresh, after := open(t)
	require.NoError(t, old.Push(ctx, "{}", "{}", "{}"))
	require.NoError(t, fresh.Push(ctx, "{}", "{}"))
	start, _ := before.Initial(ctx)
	committed, _, _ := before.Latest(ctx, start, 1)
	planned, _, _ := before.Latest(ctx, committed, 1)
	splits, _ := before.Plan(ctx, committed, planned)
	require.ErrorIs(t, after.Read(ctx, splits[0], nil), source.ErrGap, "a range of the old process is not read from the new")

	require.NoError(t, after.Commit(ctx, committed))
	_, more, err := after.Latest(ctx, committed, 1)
	require.NoError(t, err)
	assert.True(t, more, "both new records wait")
}
