package merge_test

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/job/compact/merge"
	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/store"
	"github.com/millrace-io/millrace/internal/table/fileversion"
	"github.com/millrace-io/millrace/internal/table/stage"
	kit "github.com/millrace-io/millrace/internal/testkit"
)

// bench is a table with the inputs of one merge.
type bench struct {
	merge.Merger
	merge.Plan
	t *testing.T
}

func newBench(t *testing.T, job protocol.CompactJob, ending string, files ...[]byte) *bench {
	b := &bench{Merger: merge.Merger{Table: store.Open(t.TempDir()), Job: job, Memory: 64 << 20}, t: t}
	for i, data := range files {
		name := fmt.Sprint("in", i, ending)
		kit.Put(t, b.path(name), 0, data)
		info, err := b.Table.Stat(t.Context(), name)
		require.NoError(t, err)
		b.Inputs, b.Access = append(b.Inputs, fileversion.Of(info)), info.Access
		if traits, err := b.Sniff(t.Context(), b.Inputs[i]); err == nil {
			b.Codec, b.Ending, b.Rows = cmp.Or(job.Compression, b.Codec, traits.Codec), traits.Ending, b.Rows+traits.Rows
		}
	}
	return b
}

func (b *bench) path(name string) string { return filepath.Join(b.Table.Location(), name) }

func (b *bench) try() (protocol.MergeResult, error) { return b.Stage(b.t.Context(), "run-id", b.Plan) }

// merged returns the result, and the path of the staged file.
func (b *bench) merged() (protocol.MergeResult, string) {
	b.t.Helper()
	require.NoError(b.t, b.Table.RemoveAll(b.t.Context(), stage.Root)) // each attempt has the same ID here
	result, err := b.try()
	require.NoError(b.t, err)
	files, err := stage.ReadManifest(b.t.Context(), b.Table, result.ID)
	require.NoError(b.t, err)
	return result, b.path(stage.Path(result.ID, files[0].Staged))
}

func (b *bench) bytes() []byte {
	b.t.Helper()
	_, path := b.merged()
	data, err := os.ReadFile(path)
	require.NoError(b.t, err)
	return data
}

func (b *bench) traits(i int) merge.Traits {
	b.t.Helper()
	traits, err := b.Sniff(b.t.Context(), b.Inputs[i])
	require.NoError(b.t, err)
	return traits
}

// faulty is a real store whose writes pass through a function, and whose reads can fail.
type faulty struct {
	store.Store
	write    func([]byte) ([]byte, error)
	readFail error
}

type faultyWriter struct {
	store.Writer
	write func([]byte) ([]byte, error)
}

func (f faulty) Create(ctx context.Context, name string) (store.Writer, error) {
	w, err := f.Store.Create(ctx, name)
	if f.write == nil {
		return w, err
	}
	return faultyWriter{w, f.write}, err
}

func (w faultyWriter) Write(p []byte) (int, error) {
	changed, err := w.write(p)
	if err == nil {
		_, err = w.Writer.Write(changed)
	}
	return len(p), err
}

type faultyReader struct {
	store.Reader
	err error
}

func (f faulty) OpenVersion(ctx context.Context, name string, size int64, version string) (store.Reader, error) {
	r, err := f.Store.OpenVersion(ctx, name, size, version)
	if f.readFail == nil {
		return r, err
	}
	return faultyReader{r, f.readFail}, err
}

func (r faultyReader) ReadAt([]byte, int64) (int, error) { return 0, r.err }

func eachFormat(t *testing.T, test func(t *testing.T, b *bench)) {
	parquet := func(job protocol.CompactJob) *bench {
		job.Compression = "none"
		return newBench(t, job, "", kit.Parquet{Rows: 50}.Bytes(t), kit.Parquet{First: 50, Rows: 50}.Bytes(t), kit.Parquet{First: 100, Rows: 50}.Bytes(t))
	}
	for name, b := range map[string]*bench{
		"parquet": parquet(protocol.CompactJob{}),
		"sorted":  parquet(protocol.CompactJob{SortBy: []protocol.SortTerm{{Column: "name"}}}),
		"text":    newBench(t, protocol.CompactJob{Format: protocol.Text}, "", []byte("name-919\n"), []byte("b\n"), []byte("c\n")),
	} {
		t.Run(name, func(t *testing.T) { test(t, b) })
	}
}

func TestAFileThatReadsBackOtherwiseIsNotStaged(t *testing.T) {
	eachFormat(t, func(t *testing.T, b *bench) {
		b.Table = faulty{Store: b.Table, write: func(p []byte) ([]byte, error) {
			return bytes.ReplaceAll(p, []byte("name-919"), []byte("name-91X")), nil
		}}
		_, err := b.try()
		require.ErrorIs(t, err, merge.ErrMismatch)
		assert.Empty(t, kit.Tree(t, b.path(stage.Root)))
	})
}

func TestAFaultOfTheStoreIsNoFaultOfAFile(t *testing.T) {
	eachFormat(t, func(t *testing.T, b *bench) {
		sound := b.Table
		for cause, broken := range map[error]faulty{
			syscall.ENOSPC: {Store: sound, write: func([]byte) ([]byte, error) { return nil, syscall.ENOSPC }},
			syscall.EIO:    {Store: sound, readFail: syscall.EIO},
		} {
			b.Table = broken
			result, err := b.try()
			require.ErrorIs(t, err, cause)
			assert.Nil(t, fault.AsFile(err))
			assert.Zero(t, result.Left.Count)
			assert.Empty(t, kit.Tree(t, b.path(stage.Root)))
		}
	})
}

func TestAnInputThatHasChangedIsLeftOut(t *testing.T) {
	eachFormat(t, func(t *testing.T, b *bench) {
		kit.Put(t, b.path("in1"), 1, []byte("other"))
		result, _ := b.merged()
		assert.Equal(t, []int{2, 1, 0}, []int{result.Inputs.Files, result.Changed, result.Left.Count})

		require.NoError(t, os.Remove(b.path("in2")))
		result, err := b.try()
		require.NoError(t, err)
		assert.Equal(t, protocol.MergeResult{Changed: 2}, result)
	})
}

func TestTheMergedFileHasItsInputsPermissions(t *testing.T) {
	eachFormat(t, func(t *testing.T, b *bench) {
		if b.Access.Mode = 0o640; os.Geteuid() == 0 {
			b.Access.Owner, b.Access.Group = 1234, 5678
		}
		_, path := b.merged()
		info, err := store.Open(path).Stat(t.Context(), "")
		require.NoError(t, err)
		assert.Equal(t, b.Access, info.Access)
	})
}
