package merge

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"regexp"

	"github.com/cespare/xxhash/v2"
)

const (
	maxHeaderSize = 1 << 20
	copySize      = 32 << 10
)

// text joins files of lines. It changes no byte of a line, and so needs to know nothing of their form.
type text struct {
	headerLines int
	headerKnown bool  // the user has given headerLines, even if as 0
	recode      bool  // files of different codecs may be merged
	maxWindow   int64 // of a zstd file
}

// encoding is what a byte order mark says. Without one a line ends with the byte 10, as it does for Hadoop.
type encoding struct{ mark, newline, carriageReturn string }

var markedEncodings = []encoding{
	{"\xef\xbb\xbf", "\n", "\r"},     // UTF-8
	{"\xff\xfe", "\n\x00", "\r\x00"}, // UTF-16, little-endian
	{"\xfe\xff", "\x00\n", "\x00\r"}, // UTF-16, big-endian
}

func encodingOf(head []byte) encoding {
	for _, e := range markedEncodings {
		if bytes.HasPrefix(head, []byte(e.mark)) {
			return e
		}
	}
	return encoding{newline: "\n", carriageReturn: "\r"}
}

// lines is an open text file, read as far as its first row.
type lines struct {
	*bufio.Reader
	encoding
	codec, ending string
	header        []byte // with the byte order mark
}

var letterEnding = regexp.MustCompile(`\.[A-Za-z]{1,8}$`)

func (t text) open(in source) (*lines, error) {
	codec, name := codecOf(in.name)
	decoded, err := t.decode(in, codec)
	if err != nil {
		return nil, fmt.Errorf("it is not the %s that its name says: %w", codec, err)
	}
	l := &lines{Reader: bufio.NewReader(decoded), codec: codec, ending: letterEnding.FindString(name)}
	head, err := l.Peek(headSize)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if err := checkText(head, name, in); err != nil && !in.merged {
		return nil, err
	}
	l.encoding = encodingOf(head)
	_, _ = l.Discard(len(l.mark)) // it was peeked at
	l.header = []byte(l.mark)
	return l, l.readHeader(t.headerLines)
}

// decode takes a file of no bytes for an empty one, whatever its codec.
func (t text) decode(in source, codec string) (io.Reader, error) {
	stored := io.NewSectionReader(in, 0, in.size)
	if in.size == 0 {
		return stored, nil
	}
	return textCodecs[codec].newReader(stored, t.maxWindow)
}

func (l *lines) readHeader(count int) error {
	unit := make([]byte, len(l.newline))
	last := l.newline
	for count > 0 {
		_, err := io.ReadFull(l, unit)
		switch {
		case errors.Is(err, io.EOF):
			if last != l.newline {
				l.header = append(l.header, l.newline...)
			}
			return nil
		case err != nil:
			return err
		case last == l.carriageReturn && string(unit) != l.newline: // its rows would pass for a part of the header
			return errors.New("its header has a line that ends with a carriage return alone")
		case len(l.header) >= maxHeaderSize:
			return fmt.Errorf("its header is longer than %d MB", maxHeaderSize>>20)
		}
		l.header = append(l.header, unit...)
		last = string(unit)
		if last == l.newline {
			count--
		}
	}
	return nil
}

func (l *lines) kind() string { return fmt.Sprintf("%x", sha256.Sum256(l.header)) }

func (t text) sniff(in source) (Traits, error) {
	l, err := t.open(in)
	if err != nil {
		return Traits{}, unreadable(err)
	}
	traits := Traits{Kind: l.kind(), Codec: l.codec, Ending: l.ending}
	if !t.recode {
		traits.Kind += l.codec
	}
	if !t.headerKnown && oftenHasHeader(l.ending) {
		traits.FirstLine, err = l.readFirstLine()
	}
	return traits, unreadable(err)
}

func (text) ending(plan Plan) string { return plan.Ending + textCodecs[plan.Codec].ending }

// tally sums up lines as they pass.
type tally struct {
	hash xxhash.Digest
	rows int64
}

func newTally() *tally { return &tally{hash: *xxhash.New()} }

func (t *tally) Write(p []byte) (int, error) {
	t.rows += int64(bytes.Count(p, []byte{'\n'}))
	return t.hash.Write(p)
}

func (t *tally) sum(kind string) sum { return sum{rows: t.rows, value: t.hash.Sum64(), kind: kind} }

// copyRows ends the last line if the file does not, or it would run into the next file's first.
func (l *lines) copyRows(ctx context.Context, out io.Writer) error {
	buffer := make([]byte, copySize)
	last := l.newline
	for {
		n, err := fill(l, buffer)
		if err != nil && !errors.Is(err, io.EOF) {
			return unreadable(err)
		}
		if n%len(l.newline) != 0 {
			return unreadable(errors.New("it ends in the middle of a character"))
		}
		if n == 0 {
			break
		}
		if _, err := out.Write(buffer[:n]); err != nil {
			return err
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		last = string(buffer[n-len(l.newline) : n])
	}
	if last == l.newline {
		return nil
	}
	_, err := io.WriteString(out, l.newline)
	return err
}

// fill is [io.ReadFull], except that io.ErrUnexpectedEOF can only be the decoder's own: a file that was cut short.
func fill(in io.Reader, buffer []byte) (n int, err error) {
	for n < len(buffer) && err == nil {
		var more int
		more, err = in.Read(buffer[n:])
		n += more
	}
	return n, err
}

func (t text) read(ctx context.Context, in source) (sum, error) {
	l, err := t.open(in)
	if err != nil {
		return sum{}, unreadable(err)
	}
	seen := newTally()
	err = l.copyRows(ctx, seen)
	return seen.sum(l.kind()), err
}

func (t text) write(ctx context.Context, out io.Writer, plan Plan, each eachInput) (sum, error) {
	codec, known := textCodecs[plan.Codec]
	if !known {
		return sum{}, fmt.Errorf("the plan has the codec %q, which this release cannot write", plan.Codec)
	}
	encoded, err := codec.newWriter(out)
	if err != nil {
		return sum{}, err
	}
	seen := newTally()
	kind := ""
	err = each(func(in source) error {
		l, err := t.open(in)
		switch {
		case err != nil:
			return unreadable(err)
		case kind == "":
			if _, err := encoded.Write(l.header); err != nil {
				return err
			}
			kind = l.kind()
		case kind != l.kind():
			return fmt.Errorf("%s is not of the kind that it was planned as", in.name)
		}
		return l.copyRows(ctx, io.MultiWriter(seen, encoded))
	})
	if err != nil {
		return sum{}, err
	}
	return seen.sum(kind), encoded.Close()
}
