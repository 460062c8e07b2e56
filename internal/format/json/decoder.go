package json

import (
	"cmp"
	"encoding/base64"
	"slices"
	"strings"
	"time"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/base/limits"
	"github.com/millrace-io/millrace/internal/data/rows"
	"github.com/millrace-io/millrace/internal/data/schema"
	"github.com/millrace-io/millrace/internal/format/record"
)

const (
	cellSize = 8 // what one column of one value is taken to cost, in bytes

	// maxSpent bounds the bytes of a record that are read in vain, since unions within unions could take for ever.
	maxSpent = 512 << 20
)

// Rules say how records are read.
type Rules struct {
	Schema schema.Type
	Zone   *time.Location // of times with no offset

	// Epoch is the unit of timestamps that are numbers. If it is empty, Declared makes it each column's own, and
	// otherwise it goes by the number's size.
	Epoch    schema.Unit
	Declared bool

	Limits limits.Limits
}

type op uint8

const (
	opNull op = iota
	opBoolean
	opInt
	opLong
	opFloat
	opDouble
	opString
	opBytes
	opDecimal
	opDate
	opTime
	opTimestamp
	opStruct
	opList
	opMap
	opUnion
)

var ops = map[schema.Kind]struct {
	op     op
	wanted string
}{
	schema.Null: {opNull, "null"}, schema.Boolean: {opBoolean, "true or false"}, schema.Int: {opInt, "a whole number of 32 bits"},
	schema.Long: {opLong, "a whole number of 64 bits"}, schema.Float: {opFloat, "a float"}, schema.Double: {opDouble, "a double"},
	schema.String: {opString, "a string"}, schema.Bytes: {opBytes, "a string in base 64"}, schema.Decimal: {opDecimal, "a decimal number"},
	schema.Date: {opDate, "an ISO date"}, schema.Time: {opTime, "a time of day"}, schema.Timestamp: {opTimestamp, "an ISO time or an epoch number"},
	schema.Struct: {opStruct, "an object"}, schema.List: {opList, "an array"}, schema.Map: {opMap, "an object"},
}

// field is a column with the buffers that it appends to.
type field struct {
	rows.Builder
	op     op
	typ    schema.Type
	path   string
	wanted string
	quoted string // its name as a record most likely spells it, with the colon
	bits   int    // of an int
	places int    // of a timestamp, after the second
	epoch  int    // those of a number for it, or -1 to go by its size
	cells  int64
	kids   []*field
	byName map[string]int // as spelt, and in lower case
}

func newField(t schema.Type, path string, r Rules) *field {
	f := &field{
		op:     ops[t.Kind].op,
		typ:    t,
		path:   path,
		wanted: ops[t.Kind].wanted,
		quoted: `"` + t.Name + `":`,
		bits:   32,
		places: digitsOf(t.Unit),
		epoch:  -1,
		cells:  1,
		byName: map[string]int{},
	}
	if needsEscapes := strings.ContainsFunc(t.Name, func(r rune) bool { return r == '"' || r == '\\' || r < ' ' }); needsEscapes {
		f.quoted = "\x00\x00 which no record has"
	}
	if t.Storage == schema.Narrow {
		f.bits = 8 * t.Size
		f.wanted = "a whole number that fits " + t.String()
	}
	if r.Declared || r.Epoch != "" {
		f.epoch = digitsOf(cmp.Or(r.Epoch, t.Unit))
	}
	if t.Union() && t.Fields[0].Origin != "" {
		f.op = opUnion
		f.wanted = "a value of one of the union's types"
	}
	// Of the names that differ only in letter case, the first gets the lower-case spelling, unless one is spelt just so.
	for i, inner := range slices.Backward(t.Fields) {
		f.byName[strings.ToLower(inner.Name)] = i
	}
	var columns []*rows.Builder
	for i, inner := range t.Fields {
		kid := newField(inner, t.Child(path, i), r)
		f.kids = append(f.kids, kid)
		f.byName[inner.Name] = i
		f.cells += kid.cells
		columns = append(columns, &kid.Builder)
	}
	f.Builder = rows.NewBuilder(t, t.Arrow(), columns...)
	return f
}

// Decoder is for one goroutine.
type Decoder struct {
	scanner
	root  *field
	zone  *time.Location
	at    *field // being read, for messages
	size  int64
	spent int64 // bytes read in vain

	limits limits.Limits
	past   bool // the record is past one of them
	turn   rows.Turn
	room   int64 // the size at which the row is large, or after that too large

	// What [Decoder.Notes] says of the last record.
	unknown  []byte
	usedZone bool
}

// NewDecoder returns a decoder.
func NewDecoder(r Rules) *Decoder {
	return &Decoder{root: newField(r.Schema, "", r), zone: r.Zone, limits: r.Limits.Filled()}
}

// Root holds the rows that have been read.
func (d *Decoder) Root() *rows.Builder { return &d.root.Builder }

// Notes implements [record.Noter].
func (d *Decoder) Notes() record.Notes { return record.Notes{Unknown: d.unknown, UsedZone: d.usedZone} }

// Append reads one record, and returns about the memory that it takes. After an error, the caller truncates the root.
func (d *Decoder) Append(record []byte) (int64, error) {
	d.buf = record
	d.pos = 0
	d.at = d.root
	d.size = int64(len(record)) + cellSize*d.root.cells
	d.room = min(d.limits.RowSize, rows.LargeRow)
	d.spent = 0
	d.unknown = d.unknown[:0]
	d.usedZone = false
	defer d.turn.End()
	cause := attempt(func() {
		if d.size > d.room {
			d.outgrow()
		}
		d.word("\xef\xbb\xbf")
		d.readFields(d.root)
		d.root.N++
		d.peek() // which passes any space
		if d.pos < len(record) {
			d.unexpected("the end of the record")
		}
	})
	kind := fault.Corrupt
	if d.past {
		kind = fault.Limit
		d.past = false
	}
	d.buf = nil
	switch {
	case cause == "":
		return d.size, nil
	case d.at == d.root:
		return 0, fault.Filef(kind, "%s", cause)
	}
	return 0, fault.Filef(kind, "field %q: %s", d.at.path, cause).In(d.at.path, 0)
}

// refuse ends a record that is past a limit.
func (d *Decoder) refuse(flag limits.Flag, format string, found int64) {
	d.past = true
	panic(misfit(d.limits.Past(flag, format, found).Cause))
}

// outgrow lets a large row go on in its turn, up to the limit. A field that is left out takes no room in a record, so
// that one's size bounds nothing.
func (d *Decoder) outgrow() {
	if d.size > d.limits.RowSize {
		d.refuse(limits.RowSize, "the row takes %d bytes or more once decoded", d.size)
	}
	d.turn.Take()
	d.room = d.limits.RowSize
}

// endText closes the string or the bytes that were appended to a column.
func (d *Decoder) endText(f *field) {
	if n := int64(len(f.Data)) - int64(f.Offsets[f.N]); n > d.limits.ValueSize {
		d.refuse(limits.ValueSize, "a value has %d bytes", n)
	}
	f.EndText()
}

func attempt(read func()) (cause misfit) {
	defer func() {
		if p := recover(); p != nil {
			var ok bool
			cause, ok = p.(misfit)
			if !ok {
				panic(p)
			}
		}
	}()
	read()
	return ""
}

func (d *Decoder) read(f *field) {
	if d.at = f; d.peek() == 'n' && d.word("null") {
		f.AppendNull()
		return
	}
	if d.pos == len(d.buf) {
		d.unexpected(f.wanted)
	}
	switch f.op {
	case opInt:
		f.I32 = append(f.I32, int32(d.whole(f, f.bits)))
	case opLong:
		f.I64 = append(f.I64, d.whole(f, 64))
	case opFloat:
		f.F32 = append(f.F32, float32(d.real(f, 32)))
	case opDouble:
		f.F64 = append(f.F64, d.real(f, 64))
	case opString:
		f.Data = append(f.Data, d.text(f.wanted)...)
		d.endText(f)
	case opTimestamp:
		f.I64 = append(f.I64, d.timestamp(f))
	case opStruct:
		d.readFields(f)
	case opList, opMap:
		d.readItems(f)
	default:
		d.readRare(f)
	}
	f.N++
}

func (d *Decoder) readRare(f *field) {
	switch f.op {
	case opBoolean:
		set := d.word("true")
		if !set && !d.word("false") {
			d.unexpected(f.wanted)
		}
		f.AppendBit(set)
	case opBytes:
		text := d.text(f.wanted)
		data, err := base64.StdEncoding.AppendDecode(f.Data, text)
		if err != nil {
			failf("%.40q is not %s", text, f.wanted)
		}
		f.Data = data
		d.endText(f)
	case opDecimal:
		f.Dec = append(f.Dec, d.decimal(f))
	case opDate:
		f.I32 = append(f.I32, d.date(f))
	case opTime:
		if v := d.timeOfDay(f); f.typ.Unit == schema.Millis {
			f.I32 = append(f.I32, int32(v))
		} else {
			f.I64 = append(f.I64, v)
		}
	case opUnion:
		d.readUnion(f)
	default:
		d.unexpected(f.wanted)
	}
}

// readFields expects the fields in the schema's order, which costs one comparison each, and takes them in any.
func (d *Decoder) readFields(f *field) {
	d.expect('{', f.wanted)
	next, found := 0, 0
	for more := !d.skip('}'); more; more = d.more('}') {
		if d.peek(); next == len(f.kids) || !d.word(f.kids[next].quoted) {
			i, known := d.findField(f)
			if !known {
				d.pass(0)
				continue
			}
			next = i
		}
		if f.kids[next].N > f.N {
			failf("the field %q is given twice", f.kids[next].typ.Name)
		}
		d.read(f.kids[next])
		d.at, next, found = f, next+1, found+1
	}
	for i := 0; found < len(f.kids); i++ {
		if f.kids[i].N == f.N {
			f.kids[i].AppendNull()
			found++
		}
	}
}

func (d *Decoder) findField(f *field) (int, bool) {
	name := d.text("a field's name")
	d.expect(':', "a colon")
	i, known := f.byName[string(name)]
	if !known {
		i, known = f.byName[strings.ToLower(string(name))]
	}
	if !known && len(d.unknown) < 1<<12 {
		if f.path != "" {
			d.unknown = append(append(d.unknown, f.path...), '.')
		}
		d.unknown = append(append(d.unknown, name[:min(len(name), 100)]...), 0)
	}
	return i, known
}

func (d *Decoder) readItems(f *field) {
	begin, end, item := byte('['), byte(']'), f.kids[len(f.kids)-1]
	if f.op == opMap {
		begin, end = '{', '}'
	}
	d.expect(begin, f.wanted)
	for more, count := !d.skip(end), int64(0); more; more = d.more(end) {
		if count++; count > d.limits.Items {
			d.refuse(limits.Items, "an array or a map has %d items or more", count)
		}
		if d.size += cellSize * item.cells; d.size > d.room {
			d.outgrow()
		}
		if keys := f.kids[0]; f.op == opMap {
			keys.Data = append(keys.Data, d.text("a key")...)
			d.endText(keys)
			keys.N++
			d.expect(':', "a colon")
		}
		d.read(item)
		d.at = f
	}
	if f.op == opMap {
		checkKeys(f.kids[0].Data, f.kids[0].Offsets[f.Offsets[f.N]:])
	}
	f.EndItems()
}

// checkKeys refuses a key that is there twice, as DuckDB would the whole table.
func checkKeys(data []byte, offsets []int32) {
	if len(offsets) <= 2 {
		return
	}
	seen := make(map[string]struct{})
	for i, end := range offsets[1:] {
		if seen[string(data[offsets[i]:end])] = struct{}{}; len(seen) <= i {
			failf("the key %.40q is given twice", data[offsets[i]:end])
		}
	}
}

// readUnion gives a value to the first member that takes all of it exactly, or else to the first that takes it.
func (d *Decoder) readUnion(f *field) {
	start, unknown := d.pos, len(d.unknown)
	for _, exact := range [...]bool{true, false} {
		for _, member := range f.kids {
			if exact && (member.op == opFloat || member.op == opDouble) {
				continue
			}
			cause := attempt(func() { d.read(member) })
			if d.past {
				panic(cause)
			}
			if cause == "" && (!exact || len(d.unknown) == unknown) {
				for _, other := range f.kids {
					if other != member {
						other.AppendNull()
					}
				}
				return
			}
			if d.spent += int64(d.pos - start); d.spent > maxSpent {
				failf("the record is too large for its unions")
			}
			member.Truncate(f.N)
			d.pos, d.unknown = start, d.unknown[:unknown]
		}
	}
	d.at = f
	d.unexpected(f.wanted)
}
