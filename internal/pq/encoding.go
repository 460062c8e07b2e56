package pq

import (
	"encoding/binary"
	"hash/maphash"
	"math"
	"math/bits"
	"slices"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	pqschema "github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/millrace-io/millrace/internal/column"
)

// sampleSize is how many of a column's first values choose its encoding.
const sampleSize = 2048

// properties chooses each column's encoding from the first row group: deltas for integers that rise, a dictionary for
// values that repeat, and neither for the rest, where a dictionary would be built only to be thrown away.
func (l *Layout) properties(columns [][]chunk) *parquet.WriterProperties {
	options := []parquet.WriterProperty{
		parquet.WithCompression(compress.Codecs.Zstd),
		parquet.WithCompressionLevel(1),
		parquet.WithDictionaryDefault(false),
	}
	stored := pqschema.NewSchema(l.root)
	shared := sharedPaths(stored)
	for i := range l.leaves {
		c, path := &l.leaves[i], stored.Column(i).Path()
		switch {
		case hasNaN(c, columns[i]): // nor a dictionary, which has one NaN for all their bit patterns
			options = append(options, parquet.WithStatsFor(path, false))
		case shared[path] || c.physical == parquet.Types.Boolean:
		case c.rises(columns[i]):
			options = append(options, parquet.WithEncodingFor(path, parquet.Encodings.DeltaBinaryPacked))
		case repeats(c, columns[i], 1):
			options = append(options, parquet.WithDictionaryFor(path, true))
		}
	}
	return parquet.NewWriterProperties(options...)
}

// sharedPaths finds columns that cannot have a setting of their own: "a.b" and the field b of a struct a have one path.
func sharedPaths(stored *pqschema.Schema) map[string]bool {
	shared := map[string]bool{}
	for _, c := range stored.Columns() {
		_, shared[c.Path()] = shared[c.Path()]
	}
	return shared
}

// hasNaN reports whether a column must do without statistics: they leave NaN out, so a reader that prunes by them
// would miss the rows that hold one.
func hasNaN(l *leaf, chunks []chunk) bool {
	return l.isFloat() && slices.ContainsFunc(chunks, func(c chunk) bool {
		for i := 0; i < len(c.data); i += l.width {
			if l.isNaN(c.data[i:]) {
				return true
			}
		}
		return false
	})
}

func (l *leaf) isNaN(value []byte) bool {
	switch l.width {
	case 8:
		return math.IsNaN(math.Float64frombits(binary.LittleEndian.Uint64(value)))
	case 4:
		return binary.LittleEndian.Uint32(value)&0x7fffffff > 0x7f800000
	default:
		return binary.LittleEndian.Uint16(value)&0x7fff > 0x7c00
	}
}

func (l *leaf) rises(chunks []chunk) bool {
	return l.physical == parquet.Types.Int64 && rises[int64](chunks) || l.physical == parquet.Types.Int32 && rises[int32](chunks)
}

// rises reports whether at least nine in ten steps between values go up or nowhere, and not all nowhere.
func rises[T int32 | int64](chunks []chunk) bool {
	var last T
	seen, up, down := 0, 0, 0
	for i := 0; i < len(chunks) && seen < sampleSize; i++ {
		values := column.View[T](chunks[i].data)
		for _, v := range values[:min(len(values), sampleSize-seen)] {
			if seen > 0 && v > last {
				up++
			} else if seen > 0 && v < last {
				down++
			}
			last = v
			seen++
		}
	}
	return up >= 16 && up > 9*down
}

// repeats reports whether a dictionary is likely to be much smaller than its values, which are so many times these.
func repeats(l *leaf, chunks []chunk, times int) bool {
	const slots = 1 << 19 // so many that two values seldom share one
	var seen [slots / 64]uint64
	seed := maphash.MakeSeed()
	sampled, total := 0, 0
	for i := range chunks {
		c := &chunks[i]
		total += c.values * times
		for k := 0; k < c.values && sampled < sampleSize; k, sampled = k+1, sampled+1 {
			h := maphash.Bytes(seed, c.value(l, k)) % slots
			seen[h/64] |= 1 << (h % 64)
		}
	}
	distinct := 0
	for _, word := range seen {
		distinct += bits.OnesCount64(word)
	}
	again := sampled - distinct
	if again > sampled/2 {
		return true
	}
	// Among n draws from d values, about n²/2d are repeats.
	return again >= 16 && sampled*sampled/(2*again) < total/8
}
