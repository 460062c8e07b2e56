package record

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding/unicode"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/base/limits"
	"github.com/millrace-io/millrace/internal/format"
	"github.com/millrace-io/millrace/internal/store"
)

// Text reads a file as UTF-8, whether or not it is stored gzipped or in UTF-16. [Text.Blame] sorts the errors of its reads.
type Text struct {
	utf8    io.Reader
	watched *store.Watched
	stored  *io.SectionReader
}

// OpenText reads the start of a file, to see how its text is stored.
func OpenText(file io.ReaderAt, size int64, config format.Config) (*Text, error) {
	t := &Text{watched: &store.Watched{ReaderAt: file}}
	t.stored = io.NewSectionReader(t.watched, 0, size)
	unpacked, err := decompress(bufio.NewReader(t.stored), size, config.Limits.Filled())
	if err != nil {
		return nil, t.Blame(err)
	}
	t.utf8 = asUTF8(unpacked)
	if t.watched.Err != nil {
		return nil, t.Blame(t.watched.Err)
	}
	return t, nil
}

// Read implements [io.Reader]. It gives [io.EOF] only at the file's true end. If it did so when the store ends early, a
// splitter would take half a record for the last one, and the file would be blamed for that.
func (t *Text) Read(p []byte) (int, error) {
	n, err := t.utf8.Read(p)
	if errors.Is(err, io.EOF) {
		return n, t.Blame(err)
	}
	return n, err
}

// decompress goes by a file's first bytes, not by its name.
func decompress(stored *bufio.Reader, size int64, l limits.Limits) (*bufio.Reader, error) {
	head, _ := stored.Peek(2) // an error comes again with the next read
	if string(head) != "\x1f\x8b" {
		return stored, nil
	}
	unpacked, err := gzip.NewReader(stored)
	if errors.Is(err, io.EOF) {
		return nil, io.ErrUnexpectedEOF
	}
	if err != nil {
		return nil, err
	}
	return bufio.NewReader(&bounded{in: unpacked, room: l.Decompressed(size), tooLarge: l.PastDecompressed("the file", size)}), nil
}

// asUTF8 knows UTF-16 by its byte order mark, or by the zero byte in a first character that is ASCII.
func asUTF8(text *bufio.Reader) io.Reader {
	head, _ := text.Peek(4) // an error comes again with the next read
	switch {
	case bytes.HasPrefix(head, []byte("\xfe\xff")), len(head) > 1 && head[0] == 0 && head[1] != 0:
		return unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewDecoder().Reader(text)
	case bytes.HasPrefix(head, []byte("\xff\xfe")), len(head) > 1 && head[0] != 0 && head[1] == 0:
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewDecoder().Reader(text)
	}
	return text
}

// Blame says whose fault an error of reading the text is. The store's own error comes first, since gzip would pass it
// off as damage. [io.EOF] and faults of the file pass through, and any other error is taken for gzip's.
func (t *Text) Blame(err error) error {
	switch {
	case errors.Is(t.watched.Err, io.EOF):
		return io.ErrUnexpectedEOF // which no caller takes for the end
	case t.watched.Err != nil:
		return t.watched.Err
	case errors.Is(err, io.EOF), fault.AsFile(err) != nil:
		return err
	}
	return fault.Filef(fault.Corrupt, "the gzip data is damaged or cut short: %v", err)
}

// bounded ends a gzip file that decompresses to more than it may.
type bounded struct {
	in       io.Reader
	room     int64
	tooLarge error
}

func (b *bounded) Read(p []byte) (int, error) {
	n, err := b.in.Read(p)
	b.room -= int64(n)
	if b.room < 0 {
		return 0, b.tooLarge
	}
	return n, err
}
