// Package rows is what all decoders have in common: the buffers that they fill, and the form in which they hand rows on.
package rows

import (
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/millrace-io/millrace/internal/data/schema"
)

// ChunkSize is about how many bytes of input make a [Chunk].
const ChunkSize = 256 << 10

// Batch is some rows, in order.
type Batch struct {
	Rows arrow.ArrayData // a struct array, good until emit returns

	// Locate says where in the input a fault lies, by its row of the batch. Other errors pass through.
	Locate func(error) error
}

// Unlocated is the Locate of rows that have no place in an input: it leaves an error as it is.
func Unlocated(err error) error { return err }

// Chunk is a stretch of input that can be decoded on any goroutine.
type Chunk interface {
	// Schema is the type of its rows. Chunks that are decoded alike return the same pointer.
	Schema() *schema.Type
	// Size is the memory that it holds.
	Size() int64
	// Blame says where in the input a fault of its schema lies. Other errors pass through.
	Blame(error) error
	// Decode calls emit with each batch of about a size. It is called once.
	Decode(batchSize int, emit func(Batch) error) error
}

// Input cuts a file, or a split of a stream, into chunks.
type Input interface {
	// Schema is that of the first chunk.
	Schema() *schema.Type
	// Chunk returns the next one, if there is any, and with it or after it [io.EOF] or what keeps it from going on.
	Chunk() (Chunk, error)
	// Offset is how many bytes it has read.
	Offset() int64
	// Verdict fails the input as a whole, or returns nil. It is asked for once all chunks are decoded.
	Verdict() error
}
