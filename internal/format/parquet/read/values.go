package read

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/apache/arrow-go/v18/parquet"

	"github.com/millrace-io/millrace/internal/data/column"
	"github.com/millrace-io/millrace/internal/format/parquet/chunk"
	"github.com/millrace-io/millrace/internal/format/parquet/codec"
	"github.com/millrace-io/millrace/internal/format/parquet/thrift"
)

// values reads those of a page, in any encoding.
type values struct {
	*chunk.Leaf
	thrift.Cursor
	encoding parquet.Encoding
	begun    bool

	runs              codec.RunReader
	lengths, prefixes codec.DeltaReader
	last              []byte // the value before, which the next may start with
	done              int    // of split streams
	numbers           []uint32

	dictionary *chunk.DictionaryPage // nil if there is none
}

// begin is called only for a page that has values: one that has none may lack even their header.
func (v *values) begin() {
	e := parquet.Encodings
	types := parquet.Types
	v.begun = true
	v.done = 0
	v.last = v.last[:0]
	switch {
	case v.encoding == e.Plain && v.Physical == types.Boolean:
		v.runs = codec.NewBitReader(v.Data)
	case v.encoding == e.RLE && v.Physical == types.Boolean:
		v.runs = codec.NewRunReader(v.Take(uint64(v.Uint32())), 1, 1)
	case v.encoding == e.PlainDict, v.encoding == e.RLEDict:
		if width := int(v.Byte()); width > 32 || v.dictionary == nil || v.dictionary.Count == 0 {
			v.Fail(errors.New("it does not fit a dictionary"))
		} else {
			v.runs = codec.NewRunReader(v.Data, width, uint32(v.dictionary.Count-1))
		}
	case v.encoding == e.DeltaBinaryPacked && v.IsInteger():
		v.lengths = codec.NewDeltaReader(v.Data)
	case v.encoding == e.DeltaByteArray && (v.Physical == types.ByteArray || v.Physical == types.FixedLenByteArray):
		v.prefixes = codec.NewDeltaReader(v.Data)
		v.lengths = codec.NewDeltaReader(v.prefixes.After().Data)
		v.Cursor = v.lengths.After()
	case v.encoding == e.DeltaLengthByteArray && v.Physical == types.ByteArray:
		v.lengths = codec.NewDeltaReader(v.Data)
		v.Cursor = v.lengths.After()
	case v.encoding == e.Plain, v.encoding == e.ByteStreamSplit && v.Width > 0 && v.Physical != types.Boolean && len(v.Data)%v.Width == 0:
	default:
		v.Fail(fmt.Errorf("it has the type %s in the encoding %s", v.Physical, v.encoding))
	}
}

// read appends a number of values.
func (v *values) read(out *chunk.Chunk, count int) (err error) {
	if !v.begun {
		v.begin()
	}
	if v.Err != nil {
		return v.Err
	}
	if (v.encoding == parquet.Encodings.PlainDict || v.encoding == parquet.Encodings.RLEDict) && out.CanRefer(v.dictionary, count) {
		return v.refer(out, count)
	}
	out.Flatten()
	if len(out.Data)+count*v.Width > chunk.MaxBatchSize {
		return chunk.ErrHugeRows
	}
	var fixed []byte
	out.Data, fixed = codec.Extend(out.Data, count*v.Width)
	switch e := parquet.Encodings; {
	case v.Physical == parquet.Types.Boolean:
		err = codec.ReadRuns(&v.runs, fixed)
	case v.encoding == e.PlainDict, v.encoding == e.RLEDict:
		err = v.lookUp(out, fixed, count)
	case v.encoding == e.DeltaBinaryPacked && v.Width == 4:
		err = codec.ReadDeltas(&v.lengths, column.View[uint32](fixed))
	case v.encoding == e.DeltaBinaryPacked:
		err = codec.ReadDeltas(&v.lengths, column.View[uint64](fixed))
	case v.encoding == e.ByteStreamSplit:
		err = v.joinStreams(fixed, count)
	case v.encoding != e.Plain:
		out.Data = out.Data[:len(out.Data)-len(fixed)]
		err = v.readByLengths(out, count)
	case v.Width > 0:
		copy(fixed, v.Take(uint64(len(fixed))))
	default:
		err = v.readPlainArrays(out, count)
	}
	out.Values += count
	if len(out.Data) > chunk.MaxBatchSize {
		return chunk.ErrHugeRows
	}
	return cmp.Or(err, v.Err)
}

// readPlainArrays goes through the lengths first, so that the copies need no checks.
func (v *values) readPlainArrays(out *chunk.Chunk, count int) error {
	var ends []uint32
	out.Ends, ends = codec.Extend(out.Ends, count)
	page := v.Data
	from := 0
	end := len(out.Data)
	for i := range ends {
		if from+4 > len(page) {
			return thrift.ErrShort
		}
		length := int(binary.LittleEndian.Uint32(page[from:]))
		from += 4 + length
		end += length
		ends[i] = uint32(end)
	}
	v.Take(uint64(from))
	if v.Err != nil {
		return v.Err
	}
	at := len(out.Data)
	data, _ := codec.Extend(out.Data, end-at+codec.Slack)
	page = page[:from+codec.Slack]
	for _, next := range ends {
		length := int(next) - at
		codec.CopyShort(data[at:], page[4:], length)
		page = page[4+length:]
		at += length
	}
	out.Data = data[:end]
	return nil
}

func (v *values) refer(out *chunk.Chunk, count int) error {
	if out.Dictionary == nil {
		out.Dictionary = v.dictionary.Hold()
	}
	var added []uint32
	out.Indices, added = codec.Extend(out.Indices, count)
	if err := codec.ReadRuns(&v.runs, added); err != nil {
		return err
	}
	out.Values = out.Values + count
	out.Referred = out.Referred + v.dictionary.SizeOf(added)
	return nil
}

func (v *values) joinStreams(fixed []byte, count int) error {
	all := len(v.Data) / v.Width
	v.done += count
	if v.done > all {
		return thrift.ErrShort
	}
	for k := range v.Width {
		for i, b := range v.Data[k*all+v.done-count:][:count] {
			fixed[i*v.Width+k] = b
		}
	}
	return nil
}

func (v *values) readByLengths(out *chunk.Chunk, count int) error {
	v.numbers, _ = codec.Extend(v.numbers[:0], 2*count)
	lengths := v.numbers[:count]
	prefixes := v.numbers[count:]
	err := codec.ReadDeltas(&v.lengths, lengths)
	clear(prefixes)
	if v.encoding == parquet.Encodings.DeltaByteArray {
		err = cmp.Or(err, codec.ReadDeltas(&v.prefixes, prefixes))
	}
	for i := 0; err == nil && i < count; i++ {
		if int(prefixes[i]) > len(v.last) || v.Width > 0 && int(prefixes[i])+int(lengths[i]) != v.Width {
			return errors.New("a value has the wrong length")
		}
		v.last = append(v.last[:prefixes[i]], v.Take(uint64(lengths[i]))...)
		if len(out.Data)+len(v.last) > chunk.MaxBatchSize {
			return chunk.ErrHugeRows
		}
		out.Data = append(out.Data, v.last...)
		out.EndValue(v.Leaf)
	}
	return err
}

func (v *values) lookUp(out *chunk.Chunk, fixed []byte, count int) error {
	v.numbers, _ = codec.Extend(v.numbers[:0], count)
	if err := codec.ReadRuns(&v.runs, v.numbers); err != nil {
		return err
	}
	switch v.Width {
	case 0:
		return v.dictionary.AppendTo(out, v.numbers)
	case 4:
		codec.Pick(column.View[uint32](fixed), column.View[uint32](v.dictionary.Data), v.numbers)
	case 8:
		codec.Pick(column.View[uint64](fixed), column.View[uint64](v.dictionary.Data), v.numbers)
	default:
		for i, index := range v.numbers {
			copy(fixed[i*v.Width:], v.dictionary.Data[int(index)*v.Width:][:v.Width])
		}
	}
	return nil
}
