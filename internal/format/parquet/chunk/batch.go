package chunk

import (
	"errors"
	"sync"
)

// MaxBatchSize bounds one column of a batch.
const MaxBatchSize = 256 << 20

// MaxDeclaredSize bounds the dictionary of a categorical column that a batch carries.
const MaxDeclaredSize = 2 << 20

// ErrHugeRows says that rows do not fit a batch.
var ErrHugeRows = errors.New("a few of its rows would take more than 256 MB")

// Batch is some rows of a stored file, as columns with their levels.
type Batch struct {
	Rows    int
	Leaves  []Leaf
	Columns []Chunk

	// Declared has the dictionary of each categorical column, by its number, if the rows are the first of a row group.
	// One that is too large is nil.
	Declared map[int]*Chunk
}

var batches = sync.Pool{New: func() any { return new(Batch) }}

// NewBatch returns an empty batch for rows that have some columns.
func NewBatch(leaves []Leaf) *Batch {
	b := batches.Get().(*Batch)
	b.Rows = 0
	b.Leaves = leaves
	if len(b.Columns) != len(leaves) {
		b.Columns = make([]Chunk, len(leaves))
	}
	return b
}

// Size is about the memory that the rows take.
func (b *Batch) Size() (size int64) {
	for i := range b.Columns {
		size += b.Columns[i].Size()
	}
	for _, values := range b.Declared {
		if values != nil {
			size += values.Size()
		}
	}
	return size
}

// Release gives the batch up for reuse. The caller must not touch it again.
func (b *Batch) Release() {
	for i := range b.Columns {
		b.Columns[i].Reset()
	}
	b.Leaves = nil
	b.Declared = nil
	batches.Put(b)
}

// Flatten flattens each column. See [Chunk.Flatten].
func (b *Batch) Flatten() {
	for i := range b.Columns {
		b.Columns[i].Flatten()
	}
}
