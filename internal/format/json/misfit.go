package json

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/millrace-io/millrace/internal/base/fault"
)

// maxUnknownSize bounds the paths of left-out fields that are noted for one record.
const maxUnknownSize = 4 << 10

// readMisfit deals with a value that its column does not take: it is null, is rescued, or makes the record bad.
func (d *Decoder) readMisfit(f *field) {
	why := d.why
	d.why = ""
	switch {
	case !f.inferred && !d.native && (d.word(`""`) || d.word(`''`)):
	case d.rescued != nil && !d.trying:
		d.path = f.appendPath(d.path[:0])
		d.rescueValue()
	case why != "":
		failf("%s", why)
	default:
		d.refuseValue(f)
	}
	f.AppendNull()
}

func (d *Decoder) refuseValue(f *field) {
	start := d.pos
	c := d.peek()
	if c == '{' || c == '[' || d.pos == len(d.buf) {
		d.unexpected(f.wanted)
	}
	d.pass()
	value := fault.Clip(strings.ToValidUTF8(string(d.buf[start:d.pos]), "\uFFFD"), 60)
	if isQuote(c) && (f.op == opDate || f.op == opTimestamp) {
		failf("%s is not %s: to keep another spelling, make the column STRING with --types", value, f.wanted)
	}
	failf("%s is not %s", value, f.wanted)
}

// rescueValue keeps the next value under d.path.
func (d *Decoder) rescueValue() {
	d.value = d.appendValue(d.value[:0], repairFaults)
	d.grow(int64(len(d.path) + len(d.value)))
	d.rescue.AddJSON(d.path, d.value)
}

// rescueField keeps the next value as a field of the object that f is reading.
func (d *Decoder) rescueField(f *field, name string) {
	d.path = appendStep(f.appendPath(d.path[:0]), name)
	d.rescueValue()
}

// readUnknown deals with the value of a field that has no column in f.
func (d *Decoder) readUnknown(f *field, name []byte) {
	if f.inferred && d.passForSample(f, string(name)) {
		return
	}
	d.leftOut++
	d.noteUnknown(f, name)
	if d.rescued != nil {
		d.rescueField(f, string(name))
		return
	}
	d.pass()
}

// passForSample passes an unknown field that needs no rescue, and reports whether it is one: a sample will make it a column,
// it is null, or nothing uses it.
func (d *Decoder) passForSample(f *field, name string) bool {
	isTop := f == d.root
	switch {
	case d.peek() == 'n':
	case isTop && d.rules.wanted != nil && !d.rules.wanted(name):
	case f.grows && mayNameColumn(name, isTop):
		d.mustInfer = true
	default:
		return false
	}
	d.pass()
	return true
}

// noteUnknown notes a left-out field's path, unless an earlier item of an array or a map had it too.
func (d *Decoder) noteUnknown(f *field, name []byte) {
	before := d.notes.Unknown
	if len(before) >= maxUnknownSize {
		return
	}
	all := before
	if f.path != "" {
		all = append(all, f.path...)
		all = append(all, '.')
	}
	all = append(all, name[:min(len(name), 100)]...)
	all = append(all, 0)
	if f.repeats && isListed(before, all[len(before):]) {
		all = all[:len(before)]
	}
	d.notes.Unknown = all
}

// isListed looks for an entry in a list in which each ends in a NUL.
func isListed(list, entry []byte) bool {
	for len(list) > 0 && !bytes.HasPrefix(list, entry) {
		list = list[bytes.IndexByte(list, 0)+1:]
	}
	return len(list) > 0
}

// notice tells the user something about a column, once.
func (d *Decoder) notice(f *field, text string) {
	if f.noticed || d.trying || d.rules.notify == nil {
		return
	}
	f.noticed = true
	d.rules.notify(fmt.Sprintf("the column %q %s", f.path, text))
}
