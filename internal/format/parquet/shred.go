package parquet

import (
	"encoding/binary"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/millrace-io/millrace/internal/data/column"
	"github.com/millrace-io/millrace/internal/data/schema"
)

// Shredder makes fragments of a batch's rows. It is for one goroutine.
type Shredder struct {
	layout  *Layout
	columns []boundLeaf
	chunk   chunk
	picked  []int32 // where in the column the chunk's values are
	out     Fragment
}

// boundLeaf is a leaf's way through the arrays of one batch.
type boundLeaf struct {
	way    []boundHop
	values arrow.ArrayData
	flat   bool // nothing on the way repeats
	full   bool // nothing on the way is null
}

type boundHop struct {
	offsets  []int32 // of the list or map that is left; nil for a struct
	valid    column.Validity
	required bool
}

// Shredder makes a shredder for batches of the layout's schema.
func (l *Layout) Shredder() *Shredder {
	return &Shredder{layout: l, columns: make([]boundLeaf, len(l.leaves))}
}

// Load sets the batch that [Shredder.Shred] takes rows from.
func (s *Shredder) Load(batch arrow.ArrayData) {
	for i, l := range s.layout.leaves {
		b := boundLeaf{way: s.columns[i].way[:0], values: batch, flat: l.maxRep == 0, full: true}
		for _, h := range l.way {
			bound := boundHop{required: h.required}
			if h.repeated {
				bound.offsets = column.Offsets(b.values)
			}
			if h.child < 0 {
				b.values = column.Nulls(arrow.Null, b.values.Len())
			} else {
				b.values = column.Children(b.values)[h.child]
			}
			bound.valid = column.ValidityOf(b.values)
			b.way, b.full = append(b.way, bound), b.full && bound.valid == nil
		}
		s.columns[i] = b
	}
}

// Shred copies rows, which must be in order, into a new fragment.
func (s *Shredder) Shred(rows []int32) Fragment {
	s.out = s.out[:0]
	for i := range s.columns {
		b, c := &s.columns[i], &s.chunk
		*c = chunk{def: c.def[:0], rep: c.rep[:0], ends: c.ends[:0], data: c.data[:0], levels: len(rows)}
		picked := rows
		if !b.flat || !b.full {
			s.picked = s.picked[:0]
			for _, row := range rows {
				s.walk(b.way, int(row), 0, 0, 0)
			}
			picked, c.levels = s.picked, len(c.def)
			if b.flat {
				c.rep = c.rep[:0]
			}
		}
		if c.values = len(picked); c.values > 0 {
			c.gather(&s.layout.leaves[i], b.values, picked)
		}
		s.out = s.out.appendChunk(c)
	}
	return slices.Clone(s.out)
}

// walk records the levels below element i of a parent that is present. depth counts the lists entered so far.
func (s *Shredder) walk(way []boundHop, i int, def, rep, depth uint8) {
	for k := range way {
		h := &way[k]
		if h.offsets != nil {
			start, end := int(h.offsets[i]), int(h.offsets[i+1])
			if start == end {
				s.level(def, rep)
			}
			for item := start; item < end; item++ {
				switch {
				case h.required:
					s.walk(way[k+1:], item, def+1, rep, depth+1)
				case h.valid.Has(item):
					s.walk(way[k+1:], item, def+2, rep, depth+1)
				default:
					s.level(def+1, rep)
				}
				rep = depth + 1
			}
			return
		}
		if !h.valid.Has(i) {
			s.level(def, rep)
			return
		}
		def++
	}
	s.level(def, rep)
	s.picked = append(s.picked, int32(i))
}

func (s *Shredder) level(def, rep uint8) {
	s.chunk.def, s.chunk.rep = append(s.chunk.def, def), append(s.chunk.rep, rep)
}

// gather copies the picked values in their stored form.
func (c *chunk) gather(l *leaf, values arrow.ArrayData, picked []int32) {
	switch {
	case l.typ.Kind == schema.String || l.typ.Kind == schema.Bytes:
		c.gatherTexts(l, column.StringsOf(values), picked)
	case l.typ.Kind == schema.Boolean:
		bits := column.Buffer(values, 1)
		for _, i := range picked {
			c.data = append(c.data, bits[i>>3]>>(i&7)&1)
		}
	case l.typ.Kind == schema.Decimal:
		decimals := column.Values[decimal128.Num](values)
		for _, i := range picked {
			c.data = appendDecimal(c.data, l, decimals[i])
			c.endValue(l)
		}
	case l.typ.Storage == schema.Int96:
		micros := column.Values[int64](values)
		for _, i := range picked {
			c.data = appendInt96(c.data, micros[i])
		}
	case l.width == 4:
		c.data = gatherPlain(c.data, column.Values[uint32](values), picked)
	default:
		c.data = gatherPlain(c.data, column.Values[uint64](values), picked)
	}
}

func (c *chunk) gatherTexts(l *leaf, texts column.Strings, picked []int32) {
	first := texts.At(int(picked[0]))
	if l.width == 0 && !slices.ContainsFunc(picked[1:], func(i int32) bool { return string(texts.At(int(i))) != string(first) }) {
		c.data, c.same = append(c.data, first...), true
		return
	}
	ends, _ := extend(c.ends[:0], len(picked))
	end := uint32(0)
	for k, i := range picked {
		end += uint32(texts.Offsets[i+1] - texts.Offsets[i])
		ends[k] = end
	}
	if l.width == 0 {
		c.ends = ends
	}
	c.data = withSlack(c.data, int(end))
	to, from := c.data[:end+slack], texts.Data
	if last := picked[len(picked)-1]; int(last-picked[0]) == len(picked)-1 { // they lie side by side, since they are in order
		copy(c.data, from[texts.Offsets[picked[0]]:])
		return
	}
	for _, i := range picked {
		start, length := int(texts.Offsets[i]), int(texts.Offsets[i+1]-texts.Offsets[i])
		if start+slack <= len(from) {
			copyShort(to, from[start:], length)
		} else {
			copy(to, from[start:start+length])
		}
		to = to[length:]
	}
}

func (c *chunk) endValue(l *leaf) {
	if l.width == 0 {
		c.ends = append(c.ends, uint32(len(c.data)))
	}
}

func gatherPlain[T uint32 | uint64](buf []byte, values []T, picked []int32) []byte {
	size := len(picked) * len(column.Bytes(values[:1]))
	buf = slices.Grow(buf, max(size, 16))[:size] // the allocator aligns whatever has 16 bytes
	out := column.View[T](buf)[:len(picked)]
	for k, i := range picked {
		out[k] = values[i]
	}
	return buf
}

func appendDecimal(dst []byte, l *leaf, v decimal128.Num) []byte {
	switch {
	case l.isInteger() && l.width == 4:
		return binary.LittleEndian.AppendUint32(dst, uint32(v.LowBits()))
	case l.isInteger():
		return binary.LittleEndian.AppendUint64(dst, v.LowBits())
	}
	var raw [16]byte
	binary.BigEndian.PutUint64(raw[:], uint64(v.HighBits()))
	binary.BigEndian.PutUint64(raw[8:], v.LowBits())
	if l.width == 0 {
		return append(dst, raw[:]...)
	}
	for range l.width - len(raw) {
		dst = append(dst, byte(v.HighBits()>>63))
	}
	return append(dst, raw[max(len(raw)-l.width, 0):]...)
}

// appendInt96 writes the nanosecond of the day, then the Julian day.
func appendInt96(dst []byte, micros int64) []byte {
	const microsPerDay, julianEpoch = 86_400_000_000, 2_440_588
	days, rest := micros/microsPerDay, micros%microsPerDay
	if rest < 0 {
		days, rest = days-1, rest+microsPerDay
	}
	dst = binary.LittleEndian.AppendUint64(dst, uint64(rest*1000))
	return binary.LittleEndian.AppendUint32(dst, uint32(days+julianEpoch))
}
