package record

import (
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/data/rows"
	"github.com/millrace-io/millrace/internal/data/schema"
	"github.com/millrace-io/millrace/internal/format"
)

// Splitter finds the records in a [Text].
type Splitter interface {
	// Next returns a record, which is good until the next call, and the line that it starts on. After the last it
	// returns [io.EOF]. Any other error is the text's own, or a [fault.File].
	Next() (record []byte, line int64, err error)
}

// File is a text file of records as a [format.File].
type File struct {
	text    *Text
	records Splitter
	codec   *Codec
}

// NewFile joins a text, the splitter that reads it, and the codec for its records.
func NewFile(text *Text, records Splitter, codec *Codec) *File {
	return &File{text: text, records: records, codec: codec}
}

// Schema implements [rows.Input].
func (f *File) Schema() *schema.Type { return &f.codec.schema }

// Offset implements [rows.Input].
func (f *File) Offset() int64 {
	offset, _ := f.text.stored.Seek(0, io.SeekCurrent) // it cannot fail
	return offset
}

// Chunk implements [rows.Input].
func (f *File) Chunk() (rows.Chunk, error) {
	c := &Chunk{codec: f.codec, inFile: true}
	for !c.Full() {
		record, line, err := f.records.Next()
		if err != nil {
			return c, f.text.Blame(err)
		}
		c.Add(Place{Offset: line}, record, nil, nil)
	}
	return c, nil
}

// Tally implements [format.File].
func (f *File) Tally() format.Tally { return f.codec.reading.Tally() }

// Verdict implements [rows.Input]. It fails a file that has too many bad records, or no good one, and one whose rows would
// be nothing but nulls.
func (f *File) Verdict() error {
	tally := f.Tally()
	if tally.Bad() > 0 && tally.Good == 0 {
		return faultLike(tally.Example, "%s; and no other of the file's %d records is good", tally.Example.Cause, tally.Bad())
	}
	if tally.Good > 0 && tally.Foreign == tally.Good {
		return fault.Filef(fault.Schema, "no record has any column of the schema%s: check --schema, and if the rows lie "+
			"inside a field, name that with --records", fieldsFound(tally))
	}
	return f.codec.reading.checkBadLimit()
}

func fieldsFound(tally format.Tally) string {
	if len(tally.Unknown) == 0 {
		return ""
	}
	return fmt.Sprintf(" (their fields are %.200q)", slices.Sorted(maps.Keys(tally.Unknown)))
}
