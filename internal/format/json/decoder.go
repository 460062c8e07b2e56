package json

import (
	"cmp"
	"time"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/base/limits"
	"github.com/millrace-io/millrace/internal/data/rows"
	"github.com/millrace-io/millrace/internal/format"
	"github.com/millrace-io/millrace/internal/format/record"
)

const cellSize = 8 // what one column of one value is taken to cost, in bytes

// Decoder is for one goroutine.
type Decoder struct {
	scanner
	rules   Rules
	root    *field
	rescued *rows.Builder // nil unless the rules rescue
	at      *field        // being read, for messages
	size    int64
	spent   int64 // bytes read in vain
	near    []nearMatch
	manner

	past bool // the record is past a limit
	turn rows.Turn
	room int64 // the size at which the row is large, or after that too large

	why       string // the last value does not fit, if there is more to say than what was wanted
	rescue    record.Rescue
	path      []byte // room for a rescued value's
	value     []byte // room for a rescued value
	mustInfer bool
	leftOut   int // how many fields had no column
	notes     record.Notes
}

// manner is how the value at hand is read.
type manner struct {
	trying   bool // a value that does not fit ends the attempt, and is not rescued
	native   bool // a value fits only a column of its own JSON type, so that a union can tell 5 from "5"
	avroForm bool // bytes and decimals are as in Avro's JSON encoding, one character a byte
	fallback bool // it is a default of the schema
}

// NewDecoder returns a decoder.
func NewDecoder(r Rules) *Decoder {
	r.Limits = r.Limits.Filled()
	r.Zone = cmp.Or(r.Zone, time.UTC)
	d := &Decoder{rules: r, root: newField(r.Schema, place{}, &r)}
	if r.rescues {
		column := record.RescuedType()
		row := r.columns()
		d.rescued = new(rows.NewBuilder(column, column.Arrow()))
		d.root.Builder = rows.NewBuilder(row, row.Arrow(), append(d.root.Kids, d.rescued)...)
	}
	return d
}

// Root holds the rows that have been read.
func (d *Decoder) Root() *rows.Builder { return &d.root.Builder }

// Notes implements [record.Noter].
func (d *Decoder) Notes() record.Notes { return d.notes }

// Append reads one record, and returns about the memory that it takes. After an error, the caller truncates the root.
func (d *Decoder) Append(record []byte) (int64, error) {
	d.reset(record)
	defer d.turn.End()
	cause := attempt(d.readRow)
	d.buf = nil
	kind := fault.Corrupt
	if d.past {
		kind = fault.Limit
	}
	switch {
	case cause == "" && d.mustInfer: // only now, since a sample learns nothing from a record that turns out to be bad
		return 0, format.ErrMustInfer
	case cause == "":
		return d.size, nil
	case d.at == d.root:
		return 0, fault.Filef(kind, "%s", cause)
	}
	return 0, fault.Filef(kind, "field %q: %s", d.at.path, cause).In(d.at.path, 0)
}

func (d *Decoder) reset(text []byte) {
	d.begin(text)
	d.at = d.root
	d.size = int64(len(text))
	d.room = min(d.rules.Limits.RowSize, rows.LargeRow)
	d.spent = 0
	d.near = d.near[:0]
	d.manner = manner{}
	d.past = false
	d.why = ""
	d.rescue.Truncate(0)
	d.mustInfer = false
	d.notes = record.Notes{Unknown: d.notes.Unknown[:0]}
}

func (d *Decoder) readRow() {
	d.grow(cellSize * d.root.cells)
	d.expect('{', "an object")
	found := d.readFields(d.root)
	d.end()
	d.notes.Foreign = found == 0 && !d.rules.infers
	d.notes.Repaired = d.repaired
	if d.rescued != nil {
		d.checkValueSize(d.rescue.Len())
		d.rescue.AppendTo(d.rescued)
		d.notes.Rescued = d.rescue.Len() > 0
		if !d.notes.Foreign {
			d.notes.Unknown = d.notes.Unknown[:0] // none was left out
		}
	}
	d.root.N++
}

// refuse ends a record that is past a limit.
func (d *Decoder) refuse(flag limits.Flag, format string, found int64) {
	d.past = true
	panic(misfit(d.rules.Limits.Past(flag, format, found).Cause))
}

// grow counts more of the row's memory.
func (d *Decoder) grow(size int64) {
	d.size += size
	if d.size > d.room {
		d.outgrow()
	}
}

// outgrow lets a large row go on in its turn, up to the limit. A field that is left out takes no room in a record, so
// that one's size bounds nothing.
func (d *Decoder) outgrow() {
	if d.size > d.rules.Limits.RowSize {
		d.refuse(limits.RowSize, "the row takes %d bytes or more once decoded", d.size)
	}
	d.turn.Take()
	d.room = d.rules.Limits.RowSize
}

func (d *Decoder) checkValueSize(size int) {
	if int64(size) > d.rules.Limits.ValueSize {
		d.refuse(limits.ValueSize, "a value has %d bytes", int64(size))
	}
}

// endText closes the string or the bytes that were appended to a column.
func (d *Decoder) endText(f *field) {
	d.checkValueSize(len(f.Data) - int(f.Offsets[f.N]))
	f.EndText()
}

// read appends the next value to a column.
func (d *Decoder) read(f *field) {
	d.at = f
	c := d.peek()
	if c == 'n' && d.word("null") {
		f.AppendNull()
		return
	}
	if c == '{' && f.branches != nil && d.readWrapped(f) {
		return
	}
	start := d.pos
	var fits bool
	switch f.op {
	case opInt, opLong:
		fits = d.readWhole(f)
	case opDouble, opFloat:
		fits = d.readFloat(f)
	case opString:
		fits = d.readString(f, c)
	case opTimestamp:
		fits = d.readTimestamp(f, c)
	case opStruct:
		fits = d.readStruct(f)
	case opList:
		fits = d.readList(f)
	default:
		fits = d.readRare(f, c)
	}
	if fits {
		f.N++
		return
	}
	d.pos = start
	d.at = f
	d.readMisfit(f)
}

// readRare, like the other readers of one type, reports whether the value fits. If not, it has appended nothing.
func (d *Decoder) readRare(f *field, c byte) bool {
	switch f.op {
	case opBoolean:
		return d.readBoolean(f, c)
	case opBytes:
		return isQuote(c) && d.readBytes(f)
	case opDecimal:
		return d.readDecimal(f, c)
	case opDate:
		return d.readDate(f, c)
	case opTime:
		return d.readTimeOfDay(f, c)
	case opMap:
		return d.readMap(f)
	case opUnion:
		return d.readUnion(f)
	}
	d.mustInfer = d.mustInfer || f.grows // a column that has held only nulls
	return false
}
