package write

import (
	"testing"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	pqschema "github.com/apache/arrow-go/v18/parquet/schema"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/data/column"
	"github.com/millrace-io/millrace/internal/format/parquet/chunk"
)

func TestAZeroBoundCoversBothZeros(t *testing.T) {
	l := &chunk.Leaf{Physical: parquet.Types.Float, Width: 4, Order: pqschema.SortSIGNED}
	var b bounds
	b.add(l, &chunk.Chunk{Values: 1, Data: make([]byte, 4)})
	low, high := b.stored(l)
	assert.Equal(t, []string{"\x00\x00\x00\x80", "\x00\x00\x00\x00"}, []string{low, high})
}

func TestDecimalsOfAnyLengthAreBoundedByTheirValue(t *testing.T) {
	l := &chunk.Leaf{Physical: parquet.Types.ByteArray, Order: pqschema.SortSIGNED}
	var c chunk.Chunk
	for _, value := range []string{"\x7f", "\x80", "\x00\x80", "\xff\x7f", "\xff\xff\xff", "\x00\x00\x01"} {
		c.AppendValue(l, []byte(value))
	}
	var b bounds
	b.add(l, &c)
	low, high := b.stored(l)
	assert.Equal(t, []string{"\xff\x7f", "\x00\x80"}, []string{low, high})
}

func TestNumbersThatComeRoundAgainStaySmall(t *testing.T) {
	l := &chunk.Leaf{Physical: parquet.Types.Int64, Width: 8}
	stored := func(period int) int64 {
		e := NewEncoder(l, &Style{compress.Codecs.Zstd, parquet.Encodings.RLEDict, MaxPageSize, 0}, parquet.Encodings.Plain)
		for from := 0; from < 1_000_000; from += 1000 {
			numbers := make([]int64, 1000)
			for i := range numbers {
				numbers[i] = int64((from + i) % period)
			}
			e.Add(&chunk.Chunk{Levels: len(numbers), Values: len(numbers), Data: column.Bytes(numbers)})
		}
		require.Equal(t, period > 1_000_000, e.strided)
		return e.Finish().stored
	}
	assert.Less(t, 10*stored(5000), stored(2_000_000))
}
