package pq

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/apache/arrow-go/v18/parquet"

	"github.com/millrace-io/millrace/internal/column"
)

// values reads those of a page, in any encoding.
type values struct {
	*leaf
	cursor
	encoding parquet.Encoding
	begun    bool

	runs              runs
	lengths, prefixes deltas
	last              []byte // the value before, which the next may start with
	done              int    // of split streams
	numbers           []uint32

	dictionary []byte
	entries    int
	spans      []span // of byte arrays
	longest    int
}

type span struct{ start, length uint32 }

func (v *values) indexDictionary(h *header) error {
	if h.encoding != parquet.Encodings.Plain && h.encoding != parquet.Encodings.PlainDict || v.physical == parquet.Types.Boolean {
		return fmt.Errorf("it is a dictionary of the type %s in the encoding %s", v.physical, h.encoding)
	}
	c := cursor{data: v.dictionary}
	c.take(uint64(h.count * v.width))
	for i := 0; v.width == 0 && i < h.count && c.err == nil; i++ {
		length := c.uint32()
		v.spans, v.longest = append(v.spans, span{uint32(len(v.dictionary) - len(c.data)), length}), max(v.longest, int(length))
		c.take(uint64(length))
	}
	v.entries = h.count
	return c.err
}

// begin is called only for a page that has values: one that has none may lack even their header.
func (v *values) begin() {
	e, types := parquet.Encodings, parquet.Types
	switch v.begun, v.done, v.last = true, 0, v.last[:0]; {
	case v.encoding == e.Plain && v.physical == types.Boolean:
		v.runs = runs{width: 1, highest: 1, left: 8 * uint64(len(v.data)), packed: v.data}
	case v.encoding == e.RLE && v.physical == types.Boolean:
		v.runs = newRuns(v.take(uint64(v.uint32())), 1, 1)
	case v.encoding == e.PlainDict, v.encoding == e.RLEDict:
		width := int(v.byte())
		if v.runs = newRuns(v.data, width, uint32(v.entries-1)); width > 32 || v.entries == 0 {
			v.fail(errors.New("it does not fit a dictionary"))
		}
	case v.encoding == e.DeltaBinaryPacked && v.isInteger():
		v.lengths = newDeltas(v.data)
	case v.encoding == e.DeltaByteArray && (v.physical == types.ByteArray || v.physical == types.FixedLenByteArray):
		v.prefixes = newDeltas(v.data)
		v.lengths = newDeltas(v.prefixes.after().data)
		v.cursor = v.lengths.after()
	case v.encoding == e.DeltaLengthByteArray && v.physical == types.ByteArray:
		v.lengths = newDeltas(v.data)
		v.cursor = v.lengths.after()
	case v.encoding == e.Plain, v.encoding == e.ByteStreamSplit && v.width > 0 && v.physical != types.Boolean && len(v.data)%v.width == 0:
	default:
		v.fail(fmt.Errorf("it has the type %s in the encoding %s", v.physical, v.encoding))
	}
}

// read appends a number of values.
func (v *values) read(out *chunk, count int) (err error) {
	if !v.begun {
		v.begin()
	}
	if v.err != nil {
		return v.err
	}
	if len(out.data)+count*v.width > maxBatchSize {
		return errHugeRows
	}
	var fixed []byte
	out.data, fixed = extend(out.data, count*v.width)
	switch e := parquet.Encodings; {
	case v.physical == parquet.Types.Boolean:
		err = readRuns(&v.runs, fixed)
	case v.encoding == e.PlainDict, v.encoding == e.RLEDict:
		err = v.lookUp(out, fixed, count)
	case v.encoding == e.DeltaBinaryPacked && v.width == 4:
		err = readDeltas(&v.lengths, column.View[uint32](fixed))
	case v.encoding == e.DeltaBinaryPacked:
		err = readDeltas(&v.lengths, column.View[uint64](fixed))
	case v.encoding == e.ByteStreamSplit:
		err = v.joinStreams(fixed, count)
	case v.encoding != e.Plain:
		out.data = out.data[:len(out.data)-len(fixed)]
		err = v.readByLengths(out, count)
	case v.width > 0:
		copy(fixed, v.take(uint64(len(fixed))))
	default:
		for range count {
			out.data = append(out.data, v.take(uint64(v.uint32()))...)
			out.endValue(v.leaf)
		}
	}
	if out.values += count; len(out.data) > maxBatchSize {
		return errHugeRows
	}
	return cmp.Or(err, v.err)
}

func (v *values) joinStreams(fixed []byte, count int) error {
	all := len(v.data) / v.width
	if v.done += count; v.done > all {
		return errShort
	}
	for k := range v.width {
		for i, b := range v.data[k*all+v.done-count:][:count] {
			fixed[i*v.width+k] = b
		}
	}
	return nil
}

func (v *values) readByLengths(out *chunk, count int) error {
	v.numbers, _ = extend(v.numbers[:0], 2*count)
	lengths, prefixes := v.numbers[:count], v.numbers[count:]
	err := readDeltas(&v.lengths, lengths)
	if clear(prefixes); v.encoding == parquet.Encodings.DeltaByteArray {
		err = cmp.Or(err, readDeltas(&v.prefixes, prefixes))
	}
	for i := 0; err == nil && i < count; i++ {
		if int(prefixes[i]) > len(v.last) || v.width > 0 && int(prefixes[i])+int(lengths[i]) != v.width {
			return errors.New("a value has the wrong length")
		}
		if v.last = append(v.last[:prefixes[i]], v.take(uint64(lengths[i]))...); len(out.data)+len(v.last) > maxBatchSize {
			return errHugeRows
		}
		out.data = append(out.data, v.last...)
		out.endValue(v.leaf)
	}
	return err
}

func (v *values) lookUp(out *chunk, fixed []byte, count int) error {
	v.numbers, _ = extend(v.numbers[:0], count)
	if err := readRuns(&v.runs, v.numbers); err != nil {
		return err
	}
	switch v.width {
	case 0:
		return v.lookUpArrays(out)
	case 4:
		pick(column.View[uint32](fixed), column.View[uint32](v.dictionary), v.numbers)
	case 8:
		pick(column.View[uint64](fixed), column.View[uint64](v.dictionary), v.numbers)
	default:
		for i, index := range v.numbers {
			copy(fixed[i*v.width:], v.dictionary[int(index)*v.width:][:v.width])
		}
	}
	return nil
}

func pick[T uint32 | uint64](dst, from []T, indices []uint32) {
	dst = dst[:len(indices)]
	for i, index := range indices {
		dst[i] = from[index]
	}
}

func (v *values) lookUpArrays(out *chunk) error {
	var ends []uint32
	out.ends, ends = extend(out.ends, len(v.numbers))
	at, end := len(out.data), len(out.data)
	for i, index := range v.numbers {
		end += int(v.spans[index].length)
		ends[i] = uint32(end)
	}
	if end > maxBatchSize {
		return errHugeRows
	}
	data, _ := extend(out.data, end-at+slack)
	from := v.dictionary[:len(v.dictionary)+slack]
	for _, index := range v.numbers {
		s := v.spans[index]
		copyShort(data[at:], from[s.start:], int(s.length))
		at += int(s.length)
	}
	out.data = data[:end]
	return nil
}

// copyShort copies between slices that have slack, and may copy that too, which spares most values a call.
func copyShort(dst, src []byte, length int) {
	if length > slack {
		copy(dst, src[:length])
		return
	}
	*(*[16]byte)(dst) = [16]byte(src)
	*(*[16]byte)(dst[16:]) = [16]byte(src[16:])
}
