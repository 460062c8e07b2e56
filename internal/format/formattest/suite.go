// Package formattest holds the suite that every input format must pass. It checks the promises of [format.Format].
package formattest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/base/limits"
	"github.com/millrace-io/millrace/internal/base/parallel"
	"github.com/millrace-io/millrace/internal/data/rows"
	"github.com/millrace-io/millrace/internal/format"
	"github.com/millrace-io/millrace/internal/format/registry"
)

// columns is the schema of the suite's files.
const columns = "struct<id: long, name: string>"

// Row is a row of the suite's files, which have the columns "id BIGINT, name STRING".
type Row struct {
	ID   int64
	Name *string // nil for a null, and never empty
}

// Subject is a format, with one way of writing its files. A format that has several, such as with and without
// compression, runs the suite for each.
type Subject struct {
	Format format.Format

	// Options read the suite's files, and have a bad record fail its file.
	Options format.Options

	// Ending is a usual one for such files, such as ".avro".
	Ending string

	// Write returns a whole file. It must not use the format's own code. A large file must be one that can be read in several
	// chunks, and no row may look whole once its end is cut off.
	Write func([]Row) []byte
}

// Run checks the promises of [format.Format].
func Run(t *testing.T, s Subject) {
	t.Helper()
	large := makeRows(largeFileRows)
	small := makeRows(5)
	files := suite{Subject: s, small: file{small, s.Write(small)}, large: file{large, s.Write(large)}}
	for name, test := range map[string]func(*testing.T){
		"names and endings":       files.namesAndEndings,
		"rows and order":          files.rowsAndOrder,
		"inferred schema":         files.inferredSchema,
		"no rows":                 files.noRows,
		"chunks decoded at once":  files.concurrentChunks,
		"faults are located":      files.locatedFaults,
		"an error of emit":        files.errorOfEmit,
		"truncated files":         files.truncated,
		"damaged files":           files.damaged,
		"a store that fails":      files.failingStore,
		"a store that ends early": files.shortStore,
		"limits":                  files.limits,
	} {
		t.Run(name, test)
	}
}

// largeFileRows makes a file of several chunks, however well it is compressed.
const largeFileRows = 12_000

type suite struct {
	Subject
	small, large file
}

type file struct {
	rows []Row
	data []byte
}

func makeRows(count int) []Row {
	random := rand.New(rand.NewPCG(1, 2))
	all := make([]Row, count)
	for i := range all {
		all[i].ID = int64(i-2) << 40
		if i%7 != 3 {
			all[i].Name = new(fmt.Sprintf("é日 \"%d\",\n%x%x%x%x", i, random.Uint64(), random.Uint64(), random.Uint64(), random.Uint64()))
		}
	}
	return all
}

func (s suite) namesAndEndings(t *testing.T) {
	for _, name := range append(s.Format.Aliases(), s.Format.Name()) {
		assert.Equal(t, strings.ToLower(name), name)
		registered, err := registry.Named(name)
		require.NoError(t, err)
		assert.Equal(t, s.Format, registered)
	}
	for _, path := range []string{"a" + s.Ending, "dt=1/b.c" + strings.ToUpper(s.Ending)} {
		matching, _ := registry.Matching(path)
		assert.Equal(t, s.Format, matching, path)
	}
	for _, path := range []string{"a", "a" + s.Ending + ".crc", "a" + s.Ending + "/b", "a" + s.Ending[1:]} {
		assert.False(t, s.Format.Match(path), path)
	}
	assert.NoError(t, s.Format.Check(s.Options))
}

func (s suite) rowsAndOrder(t *testing.T) {
	f := s.open(t, s.large.data)
	var got []Row
	var offset int64
	var chunks, batches int
	err := eachChunk(f, func(c rows.Chunk) error {
		chunks++
		assert.Same(t, f.Schema(), c.Schema())
		assert.GreaterOrEqual(t, f.Offset(), offset)
		offset = f.Offset()
		return c.Decode(smallBatch, func(b rows.Batch) error {
			batches++
			assert.Positive(t, b.Rows.Len())
			assert.Zero(t, b.Rows.Offset())
			got = appendRows(got, b)
			return nil
		})
	})
	require.NoError(t, err)
	requireRows(t, s.large.rows, got)
	assert.Greater(t, chunks, 1)
	assert.Greater(t, batches, 4*chunks, "batches are of about the size asked for")
	assert.EqualValues(t, len(s.large.data), f.Offset())
	assert.False(t, f.Tally().Notable())
}

func (s suite) inferredSchema(t *testing.T) {
	inferred, err := s.Format.Infer(bytes.NewReader(s.small.data), int64(len(s.small.data)), s.config())
	require.NoError(t, err)
	assert.Equal(t, columns, inferred.String())
	assert.Equal(t, inferred, s.open(t, s.small.data).Schema())
}

func (s suite) noRows(t *testing.T) {
	got, err := s.readBytes(s.Write(nil))
	require.NoError(t, err)
	assert.Empty(t, got)

	// A format may insist on a header, but then a file of no bytes is at fault.
	got, err = s.readBytes(nil)
	assert.Empty(t, got)
	if err != nil {
		_ = requireFault(t, err)
		assert.ErrorContains(t, err, "empty")
	}
}

func (s suite) concurrentChunks(t *testing.T) {
	f := s.open(t, s.large.data)
	var chunks []rows.Chunk
	for {
		chunk, err := f.Chunk()
		if chunk != nil {
			chunks = append(chunks, chunk)
		}
		if err != nil {
			require.Same(t, io.EOF, err)
			break
		}
	}
	parts := make([][]Row, len(chunks))
	require.NoError(t, parallel.For(len(chunks), len(chunks), func(i int) error {
		i = len(chunks) - 1 - i // the last one first
		assert.GreaterOrEqual(t, chunks[i].Size(), int64(0))
		return chunks[i].Decode(smallBatch, func(b rows.Batch) error {
			parts[i] = appendRows(parts[i], b)
			return nil
		})
	}))
	require.NoError(t, f.Verdict())
	requireRows(t, s.large.rows, slices.Concat(parts...))
}

func (s suite) locatedFaults(t *testing.T) {
	other := errors.New("no fault of the file")
	var messages []string
	err := eachChunk(s.open(t, s.large.data), func(c rows.Chunk) error {
		assert.Same(t, other, c.Blame(other))
		return c.Decode(smallBatch, func(b rows.Batch) error {
			assert.Same(t, other, b.Locate(other))
			misfit := fault.Filef(fault.Schema, "misfit").In("id", b.Rows.Len()-1)
			messages = append(messages, b.Locate(misfit).Error())
			return nil
		})
	})
	require.NoError(t, err)
	assert.NotContains(t, messages, "misfit", "each says where its row is")
	assert.NotEqual(t, messages[0], messages[len(messages)-1])
}

func (s suite) errorOfEmit(t *testing.T) {
	full := errors.New("the disk is full")
	calls := 0
	err := eachChunk(s.open(t, s.large.data), func(c rows.Chunk) error {
		return c.Decode(smallBatch, func(rows.Batch) error {
			calls++
			return full
		})
	})
	assert.Same(t, full, err)
	assert.Equal(t, 1, calls)
}

// A file that is cut between two rows may be a whole file with fewer rows. Any other cut is a fault.
func (s suite) truncated(t *testing.T) {
	whole := 0
	for size := range len(s.small.data) {
		got, err := s.readBytes(s.small.data[:size])
		if err != nil {
			assert.Equal(t, fault.Corrupt, requireFault(t, err).Kind, "cut at %d: %v", size, err)
			continue
		}
		whole++
		requireRows(t, s.small.rows[:len(got)], got)
	}
	assert.Less(t, whole, 3*len(s.small.rows), "too many cuts went unnoticed")
}

func (s suite) damaged(t *testing.T) {
	overwritten := slices.Clone(s.large.data)
	copy(overwritten[len(overwritten)/2:], bytes.Repeat([]byte{0xff}, 200))
	_, err := s.readBytes(overwritten)
	assert.Equal(t, fault.Corrupt, requireFault(t, err).Kind)

	_, err = s.readBytes([]byte("\x89PNG\r\n\x1a\n\xff\xfe and so on"))
	_ = requireFault(t, err)

	// Not every format notices one wrong byte, but none may panic or blame another.
	for at := range s.small.data {
		flipped := slices.Clone(s.small.data)
		flipped[at] ^= 0x55
		if _, err := s.readBytes(flipped); err != nil {
			_ = requireFault(t, err)
		}
	}
}

func (s suite) failingStore(t *testing.T) {
	outage := errors.New("connection reset")
	s.eachBrokenStore(outage, func(err error, where string) {
		require.ErrorIs(t, err, outage, where)
		require.Nil(t, fault.AsFile(err), where)
	})
}

func (s suite) shortStore(t *testing.T) {
	s.eachBrokenStore(io.EOF, func(err error, where string) {
		require.Error(t, err, where)
		require.NotErrorIs(t, err, io.EOF, where)
		require.Nil(t, fault.AsFile(err), where)
	})
}

// eachBrokenStore reads files from stores that give an error in place of their bytes from some point on.
func (s suite) eachBrokenStore(cause error, check func(err error, where string)) {
	try := func(data []byte, good int) {
		_, err := s.read(brokenStore{data[:good], cause}, len(data), s.config())
		check(err, fmt.Sprintf("at byte %d of %d", good, len(data)))
	}
	for good := range len(s.small.data) {
		try(s.small.data, good)
	}
	try(s.large.data, len(s.large.data)/2)
	try(s.large.data, len(s.large.data)-1)
}

func (s suite) limits(t *testing.T) {
	const size = 1000
	want := []Row{{ID: 1}, {ID: 2, Name: new(strings.Repeat("x", size))}}
	data := s.Write(want)
	readWithin := func(l limits.Limits) ([]Row, error) {
		return s.read(bytes.NewReader(data), len(data), format.Config{Options: s.Options, Limits: l})
	}
	for flag, l := range map[limits.Flag]limits.Limits{limits.ValueSize: {ValueSize: size - 1}, limits.RowSize: {RowSize: size - 1}} {
		_, err := readWithin(l)
		assert.Equal(t, fault.Limit, requireFault(t, err).Kind)
		assert.ErrorContains(t, err, "--"+string(flag))
	}
	got, err := readWithin(limits.Limits{ValueSize: size, RowSize: 2 * size})
	require.NoError(t, err)
	requireRows(t, want, got)
}
