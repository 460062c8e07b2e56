package parquet

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/apache/arrow-go/v18/parquet"

	"github.com/millrace-io/millrace/internal/data/column"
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

	dictionary *entries // nil if there is none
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
		if width := int(v.byte()); width > 32 || v.dictionary == nil || v.dictionary.count == 0 {
			v.fail(errors.New("it does not fit a dictionary"))
		} else {
			v.runs = newRuns(v.data, width, uint32(v.dictionary.count-1))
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
	if (v.encoding == parquet.Encodings.PlainDict || v.encoding == parquet.Encodings.RLEDict) && out.canRefer(v.dictionary, count) {
		return v.refer(out, count)
	}
	if out.flatten(); len(out.data)+count*v.width > maxBatchSize {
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

func (v *values) refer(out *chunk, count int) error {
	if out.entries == nil {
		out.entries = v.dictionary.hold()
	}
	var added []uint32
	out.indices, added = extend(out.indices, count)
	if err := readRuns(&v.runs, added); err != nil {
		return err
	}
	out.values, out.referred = out.values+count, out.referred+v.dictionary.sizeOf(added)
	return nil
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
		return v.dictionary.appendTo(out, v.numbers)
	case 4:
		pick(column.View[uint32](fixed), column.View[uint32](v.dictionary.data), v.numbers)
	case 8:
		pick(column.View[uint64](fixed), column.View[uint64](v.dictionary.data), v.numbers)
	default:
		for i, index := range v.numbers {
			copy(fixed[i*v.width:], v.dictionary.data[int(index)*v.width:][:v.width])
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
