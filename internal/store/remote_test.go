package store_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/store"
	"github.com/millrace-io/millrace/internal/store/driver"
	"github.com/millrace-io/millrace/internal/store/storetest"
	kit "github.com/millrace-io/millrace/internal/testkit"
)

func around(t *testing.T, do func(request string, send func() error) error) store.Store {
	return store.Hasten(storetest.Bucket{Dir: kit.TempDir(t), Around: do}.Store(), time.Minute)
}

func TestABucketConformsThoughEveryThirdRequestOrAnswerIsLost(t *testing.T) {
	storetest.Run(t, func(t *testing.T) store.Store {
		var mu sync.Mutex
		seen := map[string]int{}
		return around(t, func(request string, send func() error) error {
			mu.Lock()
			seen[request]++
			n := seen[request] + len(request)
			mu.Unlock()
			if n%3 != 0 || strings.HasPrefix(request, "write a/b/") && n > len(request)+6 { // racers share a count
				return send()
			}
			if n%2 == 0 {
				_ = send()
			}
			return driver.ErrPassing
		})
	})
}

func TestOnlyWhatPassesIsTriedAgain(t *testing.T) {
	for cause, attempts := range map[error]int{driver.ErrPassing: 9, fs.ErrPermission: 1, driver.ErrNoBucket: 1, driver.ErrSignIn: 2} {
		requests := 0
		s := around(t, func(string, func() error) error { requests++; return cause })
		_, err := s.List(t.Context(), "d")
		require.ErrorIs(t, err, cause)
		assert.ErrorContains(t, err, "s3://test/d")
		assert.Equal(t, attempts, requests)
	}
}

// silent never answers its first request.
type silent struct {
	storetest.Bucket
	asked *atomic.Bool
}

func (s silent) Stat(ctx context.Context, key string) (driver.Object, error) {
	if s.asked.Swap(true) {
		return s.Bucket.Stat(context.WithoutCancel(ctx), key)
	}
	<-ctx.Done()
	return driver.Object{}, ctx.Err()
}

func TestARequestWithNoAnswerIsMadeAgain(t *testing.T) {
	dir := kit.TempDir(t)
	kit.Put(t, filepath.Join(dir, "f"), 0, nil)
	s := store.OnDriver("s3://test", silent{storetest.Bucket{Dir: dir}, new(atomic.Bool)})
	_, err := store.Hasten(s, 10*time.Millisecond).Stat(t.Context(), "f")
	assert.NoError(t, err)
}

// clipped sends only a part of each body.
type clipped struct{ storetest.Bucket }

func (c clipped) Read(ctx context.Context, key string, offset, _ int64) (io.ReadCloser, driver.Object, error) {
	return c.Bucket.Read(ctx, key, offset, 1)
}

func TestABodyThatEndsEarlyIsNotAShortFile(t *testing.T) {
	dir := kit.TempDir(t)
	kit.Put(t, filepath.Join(dir, "f"), 0, []byte("whole"))
	_, err := store.ReadFile(t.Context(), store.Hasten(store.OnDriver("s3://test", clipped{storetest.Bucket{Dir: dir}}), time.Minute), "f")
	require.ErrorIs(t, err, driver.ErrPassing)
	assert.NotErrorIs(t, err, io.ErrUnexpectedEOF)
}

// plain refuses any condition.
type plain struct{ storetest.Bucket }

func (p plain) Write(ctx context.Context, key string, u driver.Upload) error {
	if u.IfAbsent {
		return errors.ErrUnsupported
	}
	return p.Bucket.Write(ctx, key, u)
}

func TestAStoreWithNoCreateIfAbsentIsFoundOutAndStillLooksFirst(t *testing.T) {
	store.RefuseLinks(t, errors.ErrUnsupported)
	for name, open := range map[string]func(dir string) store.Store{
		"ignores it":   func(dir string) store.Store { return storetest.Bucket{Dir: dir, Careless: true}.Store() },
		"refuses it":   func(dir string) store.Store { return store.OnDriver("s3://test", plain{storetest.Bucket{Dir: dir}}) },
		"has no links": store.Open,
	} {
		dir := kit.TempDir(t)
		s := open(dir)
		exclusive, err := s.Exclusive(t.Context(), "d")
		require.NoError(t, err, name)
		assert.False(t, exclusive, name)
		require.NoError(t, s.CreateIfAbsent(t.Context(), "f", []byte("1")), name)
		assert.ErrorIs(t, s.CreateIfAbsent(t.Context(), "f", []byte("2")), fs.ErrExist, name)
		assert.Equal(t, []string{"f"}, kit.Tree(t, dir), name)
	}
}

func TestAWalkTakesFewRequestsWhateverTheShapeOfTheTree(t *testing.T) {
	for name, c := range map[string]struct {
		key  func(i int) string
		most int64
	}{
		"one folder":       {func(i int) string { return fmt.Sprint(i) }, 3},
		"a folder a file":  {func(i int) string { return fmt.Sprintf("k=%d/f", i) }, 3},
		"a few large ones": {func(i int) string { return fmt.Sprintf("k=%d/%d", i%5, i) }, 7},
	} {
		var requests atomic.Int64
		bucket := storetest.Bucket{Dir: kit.TempDir(t), Around: func(_ string, send func() error) error { requests.Add(1); return send() }}
		for i := range 2500 {
			kit.Put(t, filepath.Join(bucket.Dir, c.key(i)), 0, nil)
		}
		files := 0
		require.NoError(t, bucket.Store().Walk(t.Context(), func(string, bool) bool { return true }, func(store.Info) error { files++; return nil }))
		assert.Equal(t, 2500, files, name)
		assert.LessOrEqual(t, requests.Load(), c.most, name)
	}
}

func TestReadingAheadFetchesEachChunkOnce(t *testing.T) {
	var reads atomic.Int64
	s := around(t, func(request string, send func() error) error {
		if strings.HasPrefix(request, "read") {
			reads.Add(1)
		}
		return send()
	})
	data := storetest.Noise(4 << 20)
	require.NoError(t, store.WriteFile(t.Context(), s, "f", data))
	info, err := s.Stat(t.Context(), "f")
	require.NoError(t, err)
	in, err := s.OpenVersion(t.Context(), "f", info.Size, info.Version)
	require.NoError(t, err)
	got, err := io.ReadAll(io.NewSectionReader(store.ReadAhead(s, in, info.Size, 1<<20), 0, info.Size))
	require.NoError(t, err)
	assert.Equal(t, data, got)
	assert.EqualValues(t, 32, reads.Load())
}

func TestAKeyThatIsTooLongIsRefusedBeforeAnyMove(t *testing.T) {
	s := around(t, nil)
	require.NoError(t, store.WriteFile(t.Context(), s, "s/a", nil))
	assert.ErrorIs(t, s.Prepare(t.Context(), []store.Move{{From: "s/a", To: strings.Repeat("k=v/", 300) + "f"}}), store.ErrInTheWay)
}

func TestARepeatedRemovalLeavesANewFileOfThatName(t *testing.T) {
	bucket := storetest.Bucket{Dir: kit.TempDir(t)}
	kit.Put(t, filepath.Join(bucket.Dir, "f"), 0, []byte("old"))
	old, err := bucket.Store().Stat(t.Context(), "f")
	require.NoError(t, err)
	bucket.Around = func(request string, send func() error) error {
		if err := send(); request != "delete f" {
			return err
		}
		kit.Put(t, filepath.Join(bucket.Dir, "f"), 1, []byte("new"))
		return driver.ErrPassing
	}
	assert.ErrorIs(t, bucket.Store().RemoveVersion(t.Context(), "f", old.Size, old.Version), store.ErrChanged)
	assert.Equal(t, []string{"f"}, kit.Tree(t, bucket.Dir))
}
