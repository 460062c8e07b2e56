package receipts_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/store/storetest"
	"github.com/millrace-io/millrace/internal/table/ledger"
	"github.com/millrace-io/millrace/internal/table/stage"
	kit "github.com/millrace-io/millrace/internal/testkit"
)

// asBucket returns the table as an object store shows it, in which a move is a copy and then a deletion.
func (tb table) asBucket(around func(request string, send func() error) error) table {
	tb.Table = storetest.Bucket{Dir: tb.Table.Location(), Around: around}.Store()
	return tb
}

// eachCrash runs a test with a bucket whose client dies before the first change, then after it, and so on.
func eachCrash(test func(around func(string, func() error) error)) {
	for at, crashed := int64(0), true; crashed; at++ {
		var steps atomic.Int64
		test(func(request string, send func() error) error {
			if strings.HasPrefix(request, "list") || strings.HasPrefix(request, "stat") || strings.HasPrefix(request, "read") {
				return send()
			}
			if steps.Add(1) > at {
				return errors.New("crash")
			}
			if err := send(); steps.Add(1) <= at {
				return err
			}
			return errors.New("crash")
		})
		crashed = steps.Load() > at
	}
}

func TestACrashAtAnyRequestOfAnIngestIntoABucket(t *testing.T) {
	eachCrash(func(around func(string, func() error) error) {
		tb := newTable(t)
		c := tb.stage("a")
		_, _ = tb.asBucket(around).commit(c)
		tb.asBucket(nil).expect(c, ledger.Committed)
		require.NoError(t, tb.asBucket(nil).Sweep(t.Context(), []string{"run"}))
		assert.Empty(t, kit.Tree(t, tb.path(stage.Root)))
		tb.holds("a")
	})
}

func TestACrashAtAnyRequestOfASwapInABucket(t *testing.T) {
	for _, inputs := range []int{2, 16} { // which are asked for one by one, and listed
		eachCrash(func(around func(string, func() error) error) {
			tb := newTable(t)
			names := strings.Split("abcdefghijklmnop"[:inputs], "")
			for _, name := range names {
				kit.Put(t, tb.path("p/"+name), 0, []byte(name))
			}
			kit.Put(t, tb.path("p/.a.crc"), 0, nil)
			c := tb.merge(names...)
			_, _ = tb.asBucket(around).commit(c)
			for _, name := range names {
				require.Contains(t, strings.Join(tb.contents(), ""), name)
			}
			tb.asBucket(nil).expect(c, ledger.Committed)
			assert.Equal(t, []string{"merged-" + c.ID}, kit.Tree(t, tb.path("p")))
			assert.Equal(t, []string{strings.Join(names, "")}, tb.contents())
		})
	}
}

func TestALateCopyDoesNotReviveAFileThatWasCompacted(t *testing.T) {
	tb := withInputs(t)
	first := tb.merge("a", "b")
	overtake := sync.OnceFunc(func() {
		tb.asBucket(nil).state()
		tb.asBucket(nil).expect(tb.merge(string(first.Merged), "c"), ledger.Committed)
	})
	_, _ = tb.asBucket(func(request string, send func() error) error {
		if strings.HasPrefix(request, "copy") {
			overtake()
		}
		return send()
	}).commit(first)
	tb.shows("abc")
}

func TestASweepOfABucketGoesByTheNewestFile(t *testing.T) {
	tb := newTable(t)
	for id, ages := range map[string][]time.Duration{"old-1": {25 * time.Hour}, "busy-1": {25 * time.Hour, time.Hour}} {
		for i, age := range ages {
			name := tb.path(stage.Path(id, fmt.Sprint(".", i)))
			kit.Put(t, name, 0, nil)
			require.NoError(t, os.Chtimes(name, time.Time{}, time.Now().Add(-age)))
		}
	}
	require.NoError(t, tb.asBucket(nil).Sweep(t.Context(), nil))
	assert.Equal(t, []string{"busy-1/.0", "busy-1/.1"}, kit.Tree(t, filepath.Clean(tb.path(stage.Root))))
}
