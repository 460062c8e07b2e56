package compression

import (
	"bytes"
	"compress/bzip2"
	"encoding/binary"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/snappy"
)

// MagicSize is how many of a file's first bytes show its codec.
const MagicSize = 16

// maxRawSnappySize bounds Snappy with no framing, which is decompressed in one piece.
const maxRawSnappySize = 32 << 20

// codec is a way in which a file may be compressed.
type codec struct {
	name      string
	framing   string // which of the several that Snappy and LZ4 have, if it is not Hadoop's
	magic     string
	newReader func(in io.Reader, maxWindow int64) (io.Reader, error) // nil if the codec is only recognised
}

// codecs are those that have a magic.
var codecs = []codec{
	{name: "gzip", magic: "\x1f\x8b", newReader: newGzipReader},
	{name: "zstd", magic: "\x28\xb5\x2f\xfd", newReader: NewZstdReader},
	{name: "zstd", magic: "\x50\x2a\x4d\x18", newReader: NewZstdReader}, // a skippable frame, with which pzstd starts
	{name: "xz", magic: "\xfd7zXZ\x00", newReader: NewXZReader},
	{name: "zlib", magic: "\x78\x9c", newReader: NewZlibReader},
	{name: "lz4", framing: "the LZ4 frame format", magic: "\x04\x22\x4d\x18", newReader: newLZ4Reader},
	{name: "lz4", framing: "the legacy LZ4 frame format", magic: "\x02\x21\x4c\x18"},
	{name: "lz4", framing: "the framing of lz4-java", magic: "LZ4Block"},
	{name: "snappy", framing: "the Snappy framing format", magic: "\xff\x06\x00\x00sNaPpY", newReader: newSnappyReader},
	{name: "snappy", framing: "the framing of snappy-java", magic: xerialMagic, newReader: newXerialReader},
	{name: "LZO", magic: "\x89LZO"},
	{name: "Unix compress", magic: "\x1f\x9d"},
}

// bzip2Start goes on to the magic of a block or of the end, since a line of text may start with BZh too.
var bzip2Start = regexp.MustCompile(`^BZh[1-9](1AY|\x17rE|.{0,2}$)`)

func newGzipReader(in io.Reader, _ int64) (io.Reader, error) { return gzip.NewReader(in) }

func newBzip2Reader(in io.Reader, _ int64) (io.Reader, error) { return bzip2.NewReader(in), nil }

func newSnappyReader(in io.Reader, _ int64) (io.Reader, error) {
	const maxBlockSize = 64 << 10 // by the format; the library would allocate for the larger blocks of its own
	return s2.NewReader(in, s2.ReaderMaxBlockSize(maxBlockSize)), nil
}

// OtherFraming names the framing of Snappy or LZ4 that a file starts with, unless that is Hadoop's or none.
func OtherFraming(head []byte) string {
	for _, c := range codecs {
		if bytes.HasPrefix(head, []byte(c.magic)) {
			return c.framing
		}
	}
	return ""
}

// byMagic returns the codec that a stream starts with, or nil. The stream may have been cut short within the magic.
func byMagic(head []byte) *codec {
	for i, c := range codecs {
		cutShort := len(head) > 1 && strings.HasPrefix(c.magic, string(head)) && !isPrintable(head)
		if cutShort || bytes.HasPrefix(head, []byte(c.magic)) {
			return &codecs[i]
		}
	}
	if bzip2Start.Match(head) {
		return &codec{name: "bzip2", newReader: newBzip2Reader}
	}
	return nil
}

func isPrintable(head []byte) bool {
	return !slices.ContainsFunc(head, func(b byte) bool { return b < ' ' || b > '~' })
}

// byTrial returns the codec with no magic that can decode a file's start, or nil.
func byTrial(file *io.SectionReader, head []byte) *codec {
	if c := hadoopCodecOf(file, head); c != nil {
		return c
	}
	return rawSnappyCodecOf(file, head)
}

func hadoopCodecOf(file *io.SectionReader, head []byte) *codec {
	const lengthsSize = 8
	// A chunk's length starts with a zero byte, and its data never does. Text in UTF-16 or UTF-32 seldom has just one of the two.
	if len(head) > lengthsSize && (head[4] != 0 || head[lengthsSize] == 0) {
		return nil
	}
	for _, c := range []*codec{HadoopSnappy.named("snappy"), HadoopLZ4.named("lz4")} {
		decoded, _ := c.newReader(io.NewSectionReader(file, 0, file.Size()), 0) // only its reads fail
		if n, _ := decoded.Read(make([]byte, 1)); n > 0 {
			return c
		}
	}
	// The length of a usual block starts as no text does. Reading finds an empty file, or names the damage.
	if len(head) > 1 && head[0] == 0 && head[1] < '\t' {
		return HadoopSnappy.named("snappy or lz4")
	}
	return nil
}

func (c BlockCodec) named(name string) *codec {
	return &codec{name: name, newReader: func(in io.Reader, _ int64) (io.Reader, error) { return c.NewReader(in), nil }}
}

// rawSnappyCodecOf knows one block of Snappy by its starting with its own length. Much of the text stands in such a file as
// it is, so some of its lines would otherwise pass for records.
func rawSnappyCodecOf(file *io.SectionReader, head []byte) *codec {
	const maxRatio = 32 // more than Snappy can achieve
	size, n := binary.Uvarint(head)
	startsWithLiteral := n > 0 && n < len(head) && head[n]&3 == 0
	if !startsWithLiteral || size > maxRawSnappySize {
		return nil
	}
	if int64(size) > maxRatio*file.Size() || file.Size() > int64(snappy.MaxEncodedLen(int(size))) {
		return nil
	}
	stored, _ := io.ReadAll(io.NewSectionReader(file, 0, file.Size())) // a part does not decode
	decoded, err := snappy.DecodeStrict(nil, stored)
	if err != nil {
		return nil
	}
	return &codec{name: "snappy", newReader: func(io.Reader, int64) (io.Reader, error) { return bytes.NewReader(decoded), nil }}
}
