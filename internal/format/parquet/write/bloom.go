package write

import (
	"bytes"
	"math"
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/cespare/xxhash/v2"

	"github.com/millrace-io/millrace/internal/format/parquet/chunk"
	"github.com/millrace-io/millrace/internal/format/parquet/thrift"
)

const (
	// bloomFalsePositives is the default of Spark and DuckDB. A file does not say what its writer was asked for.
	bloomFalsePositives = 0.01
	maxBloomSize        = 128 << 20

	// hashCost is the memory for one value: its hash, and its part of the filter and of the bitmap that sizes it.
	hashCost = 8 + 3 + 1
)

// bloomBuilder makes a column chunk's split-block Bloom filter. It holds the values' hashes until the chunk ends, since
// the size of the filter depends on how many are distinct.
type bloomBuilder struct {
	hashes [][]uint64
	count  int
}

func (b *bloomBuilder) add(l *chunk.Leaf, c *chunk.Chunk) {
	hashes := make([]uint64, c.Values)
	for i := range hashes {
		hashes[i] = xxhash.Sum64(c.Value(l, i))
	}
	b.hashes = append(b.hashes, hashes)
	b.count += len(hashes)
}

func (b *bloomBuilder) size() int64 { return hashCost * int64(b.count) }

// distinct estimates their number by linear counting.
func (b *bloomBuilder) distinct() int {
	bitmap := make([]uint64, b.count/8+16)
	size := uint64(64 * len(bitmap))
	for _, hashes := range b.hashes {
		for _, hash := range hashes {
			bit, _ := bits.Mul64(hash, size)
			bitmap[bit/64] |= 1 << (bit % 64)
		}
	}
	set := 0
	for _, word := range bitmap {
		set += bits.OnesCount64(word)
	}
	return int(math.Ceil(-float64(size) * math.Log1p(-float64(set)/float64(size))))
}

// build returns the filter as a file stores it, after its header.
func (b *bloomBuilder) build(l *chunk.Leaf) []byte {
	filter := metadata.NewBloomFilterFromNDVAndFPP(uint32(b.distinct()), bloomFalsePositives, maxBloomSize, memory.NewGoAllocator())
	defer filter.Release()
	for _, hashes := range b.hashes {
		filter.InsertBulk(hashes)
	}
	if l.IsFloat() { // the two zeros are equal, and a reader may look for only one of them
		zero := make([]byte, l.Width)
		filter.InsertHash(xxhash.Sum64(zero))
		zero[l.Width-1] = 0x80
		filter.InsertHash(xxhash.Sum64(zero))
	}
	var header thrift.Writer
	header.Item(func() {
		header.I32(1, int(filter.Size()))
		for id := 2; id <= 4; id++ { // split blocks, xxHash and no compression: each is the first member of a union
			header.Nested(id, func() { header.Nested(1, func() {}) })
		}
	})
	out := bytes.NewBuffer(header.Data)
	_, _ = filter.WriteTo(out, nil) // a buffer takes any write
	return out.Bytes()
}
