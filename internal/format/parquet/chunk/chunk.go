// Package chunk holds Parquet columns in memory as they are stored: levels, and values as plain bytes. It also says how
// such values compare, and numbers the distinct ones. Reading, writing and merging all pass rows in this form.
package chunk

import (
	"bytes"

	"github.com/millrace-io/millrace/internal/format/parquet/codec"
)

// Chunk is some rows of one column: their definition and repetition levels, and the values that are not null.
type Chunk struct {
	Levels, Values int
	Def, Rep       []uint8
	Ends           []uint32 // of each byte array in the data
	Data           []byte
	Same           bool // all its byte arrays are the one that is its data, as in a column that the table is partitioned by

	// In a batch, byte arrays may be given by these instead. See [Chunk.Flatten].
	Dictionary *DictionaryPage
	Indices    []uint32
	Referred   int // about the size that they would then take, and never under half of it
}

// Value returns the bytes of value i.
func (c *Chunk) Value(l *Leaf, i int) []byte {
	switch {
	case l.Width > 0:
		return c.Data[i*l.Width:][:l.Width]
	case c.Same:
		return c.Data
	case i == 0:
		return c.Data[:c.Ends[0]]
	default:
		return c.Data[c.Ends[i-1]:c.Ends[i]]
	}
}

// Size is about the memory that the chunk takes once it is flattened.
func (c *Chunk) Size() int64 {
	return int64(len(c.Def) + len(c.Rep) + 4*len(c.Ends) + len(c.Data) + c.Referred)
}

// Reset empties the chunk, and keeps its buffers.
func (c *Chunk) Reset() {
	c.Dictionary.Release()
	*c = Chunk{Def: c.Def[:0], Rep: c.Rep[:0], Ends: c.Ends[:0], Data: c.Data[:0], Indices: c.Indices[:0]}
}

// AppendValue adds a value, but no level.
func (c *Chunk) AppendValue(l *Leaf, value []byte) {
	c.Data = append(c.Data, value...)
	c.Values = c.Values + 1
	if l.Width == 0 {
		c.Ends = append(c.Ends, uint32(len(c.Data)))
	}
}

// EndValue notes that the bytes last appended to the data complete a value.
func (c *Chunk) EndValue(l *Leaf) {
	if l.Width == 0 {
		c.Ends = append(c.Ends, uint32(len(c.Data)))
	}
}

// AppendRange copies a stretch of a chunk of a repeated column.
func (c *Chunk) AppendRange(l *Leaf, src *Chunk, from, to Position) {
	c.Levels += to.Level - from.Level
	c.Def = append(c.Def, src.Def[from.Level:to.Level]...)
	c.Rep = append(c.Rep, src.Rep[from.Level:to.Level]...)
	for i := from.Value; i < to.Value; i++ {
		c.AppendValue(l, src.Value(l, i))
	}
}

// Slice returns a stretch of a batch's chunk. It shares the chunk's memory, so it must not be flattened or reset.
func (c *Chunk) Slice(l *Leaf, from, to Position) Chunk {
	part := Chunk{Levels: to.Level - from.Level, Values: to.Value - from.Value}
	if l.MaxDef > 0 {
		part.Def = c.Def[from.Level:to.Level]
	}
	if l.MaxRep > 0 {
		part.Rep = c.Rep[from.Level:to.Level]
	}
	switch {
	case c.Dictionary != nil:
		part.Dictionary = c.Dictionary
		part.Indices = c.Indices[from.Value:to.Value]
	case l.Width > 0:
		part.Data = c.Data[from.Value*l.Width : to.Value*l.Width]
	case part.Values > 0:
		start := uint32(0)
		if from.Value > 0 {
			start = c.Ends[from.Value-1]
		}
		part.Data = c.Data[start:c.Ends[to.Value-1]]
		part.Ends = make([]uint32, part.Values)
		for i := range part.Ends {
			part.Ends[i] = c.Ends[from.Value+i] - start
		}
	}
	return part
}

// AppendHashes appends the hashes of a chunk's byte arrays.
func (c *Chunk) AppendHashes(dst []uint64) []uint64 {
	dst, hashes := codec.Extend(dst, c.Values)
	if c.Dictionary != nil {
		codec.Pick(hashes, c.Dictionary.hashes, c.Indices)
	}
	start := uint32(0)
	for i, end := range c.Ends {
		hashes[i], start = HashOf(c.Data[start:end]), end
	}
	return dst
}

// Position is a place in a chunk: the number of levels, and of values, before it.
type Position struct{ Level, Value int }

// Step moves past one level.
func (p *Position) Step(l *Leaf, c *Chunk) {
	if l.MaxDef == 0 || c.Def[p.Level] == l.MaxDef {
		p.Value++
	}
	p.Level++
}

// SkipRow moves past one row.
func (p *Position) SkipRow(l *Leaf, c *Chunk) {
	p.Step(l, c)
	for l.MaxRep > 0 && p.Level < c.Levels && c.Rep[p.Level] != 0 {
		p.Step(l, c)
	}
}

// AfterRows returns the position that is a number of rows on, or else the chunk's end.
func (p Position) AfterRows(l *Leaf, c *Chunk, rows int) Position {
	if l.MaxRep > 0 {
		for ; rows > 0 && p.Level < c.Levels; rows-- {
			p.SkipRow(l, c)
		}
		return p
	}
	rows = min(rows, c.Levels-p.Level)
	values := rows
	if c.Values < c.Levels {
		values = bytes.Count(c.Def[p.Level:p.Level+rows], []byte{l.MaxDef})
	}
	return Position{p.Level + rows, p.Value + values}
}

// Weight is the size of the chunk's rows as the limit on a row counts it: their bytes, and 8 for each level.
func (c *Chunk) Weight() int64 { return int64(len(c.Data) + c.Referred + 8*c.Levels) }

// MoveTail moves the last rows of a batch's chunk to an empty one.
func (c *Chunk) MoveTail(l *Leaf, rows int, to *Chunk) {
	if rows == 0 {
		return
	}
	at := c.beforeLast(l, rows)
	tail := c.Slice(l, at, Position{c.Levels, c.Values})
	to.Levels = tail.Levels
	to.Values = tail.Values
	to.Def = append(to.Def, tail.Def...)
	to.Rep = append(to.Rep, tail.Rep...)
	to.Ends = append(to.Ends, tail.Ends...)
	to.Data = append(to.Data, tail.Data...)
	to.Indices = append(to.Indices, tail.Indices...)
	if len(tail.Indices) > 0 {
		to.Dictionary = c.Dictionary.Hold()
		to.Referred = c.Dictionary.SizeOf(tail.Indices)
	}
	c.Levels = at.Level
	c.Values = at.Value
	c.Def = c.Def[:len(c.Def)-len(tail.Def)]
	c.Rep = c.Rep[:len(c.Rep)-len(tail.Rep)]
	c.Ends = c.Ends[:len(c.Ends)-len(tail.Ends)]
	c.Data = c.Data[:len(c.Data)-len(tail.Data)]
	c.Indices = c.Indices[:len(c.Indices)-len(tail.Indices)]
	c.Referred -= to.Referred
}

// beforeLast returns the position at which a number of rows are left.
func (c *Chunk) beforeLast(l *Leaf, rows int) Position {
	level := c.Levels - rows
	if l.MaxRep > 0 {
		level = c.Levels
		for range rows {
			level = bytes.LastIndexByte(c.Rep[:level], 0)
		}
	}
	if l.MaxDef == 0 {
		return Position{level, level}
	}
	return Position{level, c.Values - bytes.Count(c.Def[level:], []byte{l.MaxDef})}
}
