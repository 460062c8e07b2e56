package input_test

import (
	"bytes"
	"errors"
	"runtime"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/parquet"
	pqschema "github.com/apache/arrow-go/v18/parquet/schema"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/data/rows"
	"github.com/millrace-io/millrace/internal/format"
	"github.com/millrace-io/millrace/internal/format/parquet/input"
)

var errEnough = errors.New("enough")

// readSome reads a file's first batches, since a few bytes can be millions of valid rows.
func readSome(t *testing.T, data []byte) {
	f, err := input.Format{}.Open(bytes.NewReader(data), int64(len(data)), format.Config{})
	batches := 0
	if err == nil {
		err = eachChunk(f, func(c rows.Chunk) error {
			return c.Decode(1<<20, func(b rows.Batch) error {
				requireForm(t, b.Rows)
				batches++
				if batches > 2 {
					return errEnough
				}
				return nil
			})
		})
	}
	if err != nil && !errors.Is(err, errEnough) {
		require.NotNil(t, fault.AsFile(err), "%v", err)
		require.NotRegexp(t, `column .*panic: runtime error`, err.Error())
	}
}

func seeds(t testing.TB) (all [][]byte) {
	text := nestedJSON(t, 6)
	for _, name := range []string{"dictionaries", "deltas"} {
		data, _ := fromJSON(t, nestedFields, text, append(slices.Clone(layouts[name]), parquet.WithStats(false))...)
		all = append(all, data)
	}
	for _, c := range []crafted{
		int96s([2]int64{-719162, 0}),
		texts(decimal(38, 0), "\x80"),
		fixeds(decimal(45, 3), "0123456789abcdefghij"),
		fixeds(pqschema.UUIDLogicalType{}, "0123456789abcdef"),
		fixeds(pqschema.Float16LogicalType{}, "ab"),
		fixeds(pqschema.IntervalLogicalType{}, "0123456789ab"),
		int32s(integer(8, false), 1),
		int64s(stamp(true, pqschema.TimeUnitMillis), 1),
	} {
		all = append(all, c.bytes(t))
	}
	return all
}

func FuzzFile(f *testing.F) {
	for _, data := range seeds(f) {
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		readSome(t, data)
		runtime.ReadMemStats(&after)
		require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(1<<30)) // in all, with what growing slices leave behind
	})
}

func TestNoWrongByteIsMoreThanAFaultOfTheFile(t *testing.T) {
	for _, data := range seeds(t) {
		for at := range data {
			damaged := slices.Clone(data)
			damaged[at] ^= 1 << (at % 3)
			readSome(t, damaged)
		}
	}
}
