package parquet

import (
	"bytes"
	"errors"
	"sync"
)

// maxBatchSize bounds one column of a batch.
const maxBatchSize = maxStoredPage

var errHugeRows = errors.New("a few of its rows would take more than 256 MB")

// Batch is some rows of a stored file, as columns with their levels.
type Batch struct {
	Rows    int
	footer  *Footer // of a file that the rows are from
	columns []chunk

	// declared has the dictionary of each categorical column, by its number, if the rows are the first of a row group.
	// One that is too large is nil.
	declared map[int]*chunk
}

var batches = sync.Pool{New: func() any { return new(Batch) }}

// NewBatch returns an empty batch for rows of the file's kind.
func (f *Footer) NewBatch() *Batch {
	b := batches.Get().(*Batch)
	if b.Rows, b.footer = 0, f; len(b.columns) != len(f.leaves) {
		b.columns = make([]chunk, len(f.leaves))
	}
	return b
}

// Size is about the memory that the rows take.
func (b *Batch) Size() (size int64) {
	for i := range b.columns {
		size += b.columns[i].size()
	}
	for _, values := range b.declared {
		if values != nil {
			size += values.size()
		}
	}
	return size
}

func (b *Batch) release() {
	for i := range b.columns {
		b.columns[i].reset()
	}
	b.footer = nil
	b.declared = nil
	batches.Put(b)
}

func (c *chunk) size() int64 {
	return int64(len(c.def) + len(c.rep) + 4*len(c.ends) + len(c.data) + c.referred)
}

func (b *Batch) flatten() {
	for i := range b.columns {
		b.columns[i].flatten()
	}
}

func (c *chunk) reset() {
	c.entries.release()
	*c = chunk{def: c.def[:0], rep: c.rep[:0], ends: c.ends[:0], data: c.data[:0], indices: c.indices[:0]}
}

// place is a position in a chunk.
type place struct{ level, value int }

// step moves past one level.
func (p *place) step(l *leaf, c *chunk) {
	if l.maxDef == 0 || c.def[p.level] == l.maxDef {
		p.value++
	}
	p.level++
}

// skipRow moves past one row.
func (p *place) skipRow(l *leaf, c *chunk) {
	for p.step(l, c); l.maxRep > 0 && p.level < c.levels && c.rep[p.level] != 0; {
		p.step(l, c)
	}
}

// afterRows returns the place that is a number of rows on, or else the chunk's end.
func (p place) afterRows(l *leaf, c *chunk, rows int) place {
	if l.maxRep > 0 {
		for ; rows > 0 && p.level < c.levels; rows-- {
			p.skipRow(l, c)
		}
		return p
	}
	rows = min(rows, c.levels-p.level)
	values := rows
	if c.values < c.levels {
		values = bytes.Count(c.def[p.level:p.level+rows], []byte{l.maxDef})
	}
	return place{p.level + rows, p.value + values}
}

// slice returns a stretch of a batch's chunk. It shares the chunk's memory, so it must not be flattened or reset.
func (c *chunk) slice(l *leaf, from, to place) chunk {
	part := chunk{levels: to.level - from.level, values: to.value - from.value}
	if l.maxDef > 0 {
		part.def = c.def[from.level:to.level]
	}
	if l.maxRep > 0 {
		part.rep = c.rep[from.level:to.level]
	}
	switch {
	case c.entries != nil:
		part.entries = c.entries
		part.indices = c.indices[from.value:to.value]
	case l.width > 0:
		part.data = c.data[from.value*l.width : to.value*l.width]
	case part.values > 0:
		start := uint32(0)
		if from.value > 0 {
			start = c.ends[from.value-1]
		}
		part.data = c.data[start:c.ends[to.value-1]]
		part.ends = make([]uint32, part.values)
		for i := range part.ends {
			part.ends[i] = c.ends[from.value+i] - start
		}
	}
	return part
}

func (c *chunk) appendValue(l *leaf, value []byte) {
	if c.data, c.values = append(c.data, value...), c.values+1; l.width == 0 {
		c.ends = append(c.ends, uint32(len(c.data)))
	}
}

// appendRange copies a stretch of a chunk of a repeated column.
func (c *chunk) appendRange(l *leaf, src *chunk, from, to place) {
	c.levels += to.level - from.level
	c.def, c.rep = append(c.def, src.def[from.level:to.level]...), append(c.rep, src.rep[from.level:to.level]...)
	for i := from.value; i < to.value; i++ {
		c.appendValue(l, src.value(l, i))
	}
}
