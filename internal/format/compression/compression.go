// Package compression reads compressed files: gzip, zstd, bzip2, xz, zlib, LZ4 and Snappy. [Open] finds a file's codec by its
// first bytes. A merge, which goes by names as Hadoop does, uses the readers of single codecs.
//
// Every reader takes streams that follow each other as one, and returns [io.EOF] only where a stream may end: were it to pass
// over damage or trailing bytes, they would be deleted with the file.
package compression

import (
	"bufio"
	"cmp"
	"errors"
	"io"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/base/limits"
)

// ErrWindow is the error of a stream that needs more history in memory than its reader may hold.
var ErrWindow = errors.New("its window is too large")

// maxLayers allows for a file that was compressed again on its way, as Firehose does with CloudWatch's logs.
const maxLayers = 2

// Content is what a file holds once it is decompressed. Its errors are [io.EOF] and faults of the file, unless the file
// could not be read: the caller must watch for that, since a codec passes it off as damage.
type Content struct {
	*bufio.Reader
	Codecs []string // outermost first; none for a plain file
}

// Open goes by a file's first bytes, not by its name. The limits must be filled.
func Open(file *io.SectionReader, l limits.Limits) (Content, error) {
	content := Content{Reader: bufio.NewReader(file)}
	for {
		head, _ := content.Peek(MagicSize) // an error comes again with the next read
		c := byMagic(head)
		if c == nil && content.Codecs == nil {
			c = byTrial(file, head)
		}
		if c == nil {
			return content, nil
		}
		if len(content.Codecs) == maxLayers {
			return content, fault.Filef(fault.Unsupported, "it is compressed more than %d times over", maxLayers)
		}
		decoded, err := c.open(content.Reader, file.Size(), l)
		if err != nil {
			return content, err
		}
		content.Reader = bufio.NewReader(decoded)
		content.Codecs = append(content.Codecs, c.name)
	}
}

// layer undoes one codec, within the limits, and words its errors.
type layer struct {
	name     string
	decoded  io.Reader
	limits   limits.Limits
	fileSize int64
	room     int64 // how many more bytes it may give
	err      error
}

func (c *codec) open(in io.Reader, fileSize int64, l limits.Limits) (*layer, error) {
	if c.newReader == nil {
		return nil, fault.Filef(fault.Unsupported, "it is compressed with %s, which Millrace does not read: "+
			"it reads gzip, zstd, bzip2, xz, lz4 and snappy", cmp.Or(c.framing, c.name))
	}
	decoded, err := c.newReader(in, l.WindowSize)
	opened := &layer{name: c.name, decoded: decoded, limits: l, fileSize: fileSize, room: l.Decompressed(fileSize)}
	return opened, opened.blame(unexpectedEOF(err))
}

func (l *layer) Read(p []byte) (int, error) {
	if l.err != nil {
		return 0, l.err
	}
	n, err := l.decoded.Read(p)
	l.room -= int64(n)
	if l.room < 0 {
		l.err = l.limits.PastDecompressed("the file", l.fileSize)
		return 0, l.err
	}
	l.err = l.blame(err)
	return n, l.err
}

func (l *layer) blame(err error) error {
	switch {
	case err == nil, err == io.EOF, fault.AsFile(err) != nil: //nolint:errorlint // io.Reader's end is this very value
		return err
	case errors.Is(err, ErrWindow):
		return l.limits.Past(limits.WindowSize, "the %s data asks for a window of more than %d bytes, or is damaged", l.name, l.limits.WindowSize)
	}
	return fault.Filef(fault.Corrupt, "the %s data is damaged or cut short: %v", l.name, err)
}
