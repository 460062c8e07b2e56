package record

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding/unicode"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/base/limits"
	"github.com/millrace-io/millrace/internal/data/rows"
	"github.com/millrace-io/millrace/internal/data/schema"
	"github.com/millrace-io/millrace/internal/format/json"
	"github.com/millrace-io/millrace/internal/store"
)

// File is a JSON file as a [rows.Input].
type File struct {
	codec   *Codec
	watched *store.Watched
	raw     *io.SectionReader
	records *jsonrows.Splitter
}

// OpenFile reads the start of a JSON file, which may be gzipped, and in UTF-8 or UTF-16.
func (r *Reading) OpenFile(in io.ReaderAt, size int64) (*File, error) {
	codec, err := r.JSON()
	if err != nil {
		return nil, err
	}
	f := &File{codec: codec, watched: &store.Watched{ReaderAt: in}}
	f.raw = io.NewSectionReader(f.watched, 0, size)
	text := bufio.NewReader(f.raw)
	if head, _ := text.Peek(2); string(head) == "\x1f\x8b" {
		unpacked, err := gzip.NewReader(text)
		if errors.Is(err, io.EOF) {
			err = io.ErrUnexpectedEOF
		}
		if err != nil {
			return nil, f.blame(err)
		}
		text = bufio.NewReader(newBounded(unpacked, size, r.Limits.Filled()))
	}
	var decoded io.Reader = text
	switch head, _ := text.Peek(4); { // an error comes again with the next read
	case f.watched.Err != nil:
		return nil, f.blame(f.watched.Err)
	case bytes.HasPrefix(head, []byte("\xfe\xff")), len(head) > 1 && head[0] == 0 && head[1] != 0:
		decoded = unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewDecoder().Reader(text)
	case bytes.HasPrefix(head, []byte("\xff\xfe")), len(head) > 1 && head[0] != 0 && head[1] == 0:
		decoded = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewDecoder().Reader(text)
	}
	f.records = jsonrows.NewSplitter(decoded, r.Limits)
	return f, nil
}

// bounded ends a gzip file that decompresses to more than it may.
type bounded struct {
	in   io.Reader
	room int64
	past error
}

func newBounded(in io.Reader, stored int64, l limits.Limits) *bounded {
	return &bounded{in, l.Decompressed(stored), l.PastDecompressed("the file", stored)}
}

func (b *bounded) Read(p []byte) (int, error) {
	n, err := b.in.Read(p)
	if b.room -= int64(n); b.room < 0 {
		return 0, b.past
	}
	return n, err
}

// blame takes any error for gzip's that is not the store's.
func (f *File) blame(err error) error {
	switch {
	case errors.Is(f.watched.Err, io.EOF):
		return io.ErrUnexpectedEOF // which no caller takes for the end
	case f.watched.Err != nil, errors.Is(err, io.EOF), fault.AsFile(err) != nil:
		return cmp.Or(f.watched.Err, err)
	}
	return fault.Filef(fault.Corrupt, "the gzip data is damaged or cut short: %v", err)
}

// Schema implements [rows.Input].
func (f *File) Schema() *schema.Type { return f.codec.Schema() }

// Offset implements [rows.Input].
func (f *File) Offset() int64 {
	offset, _ := f.raw.Seek(0, io.SeekCurrent) // it cannot fail
	return offset
}

// Chunk implements [rows.Input].
func (f *File) Chunk() (rows.Chunk, error) {
	c := &Chunk{codec: f.codec, inFile: true}
	for !c.Full() {
		text, line, err := f.records.Next()
		if err != nil {
			return c, f.blame(err)
		}
		c.Add(Place{Offset: line}, text, nil, nil)
	}
	return c, nil
}

// Verdict fails a file that has records, but no good one. It is asked for once all chunks are decoded.
func (f *File) Verdict() error {
	tally := f.codec.reading.Tally()
	if bad := tally.Bad(); bad > 0 && tally.Good == 0 {
		all := fault.Filef(fault.Corrupt, "%s; and no other of the file's %d records is good", tally.Example.Cause, bad)
		all.Line, all.Column = tally.Example.Line, tally.Example.Column
		return all
	}
	return nil
}
