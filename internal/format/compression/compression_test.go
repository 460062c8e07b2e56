package compression_test

import (
	"bytes"
	"encoding/binary"
	"io"
	"math/rand/v2"
	"strings"
	"testing"

	bzip2writer "github.com/dsnet/compress/bzip2"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/ulikunitz/xz"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/base/limits"
	"github.com/millrace-io/millrace/internal/format/compression"
)

func written[W io.WriteCloser](newWriter func(io.Writer) (W, error)) func(string) string {
	return func(text string) string {
		var out bytes.Buffer
		w, _ := newWriter(&out)
		_, _ = io.WriteString(w, text)
		_ = w.Close()
		return out.String()
	}
}

func streamed[W io.WriteCloser](newWriter func(io.Writer) W) func(string) string {
	return written(func(out io.Writer) (W, error) { return newWriter(out), nil })
}

const xerialHeader = "\x82SNAPPY\x00\x00\x00\x00\x01\x00\x00\x00\x01"

func xerial(text string) string {
	stored := snappy.Encode(nil, []byte(text))
	return xerialHeader + string(binary.BigEndian.AppendUint32(nil, uint32(len(stored)))) + string(stored)
}

var gzipped = streamed(gzip.NewWriter)

var codecs = []struct {
	name     string
	compress func(string) string
	header   int // the size of a start that is a whole stream of no text
}{
	{"gzip", gzipped, 0},
	{"zlib", streamed(zlib.NewWriter), 0},
	{"zstd", written(func(out io.Writer) (*zstd.Encoder, error) { return zstd.NewWriter(out) }), 0},
	{"bzip2", written(func(out io.Writer) (*bzip2writer.Writer, error) { return bzip2writer.NewWriter(out, nil) }), 0},
	{"xz", written(xz.WriterConfig{DictCap: 1 << 16, BlockSize: 100_000}.NewWriter), 0},
	{"xz", written(xz.WriterConfig{DictCap: 1 << 12, BlockSize: 300, CheckSum: xz.SHA256}.NewWriter), 0},
	{"lz4", streamed(lz4.NewWriter), 0},
	{"lz4", written(compression.HadoopLZ4.NewWriter), 0},
	{"snappy", streamed(snappy.NewBufferedWriter), 10},
	{"snappy", written(compression.HadoopSnappy.NewWriter), 0},
	{"snappy", xerial, len(xerialHeader)},
}

func read(file string, l limits.Limits) (text string, codecs []string, _ error) {
	content, err := compression.Open(io.NewSectionReader(strings.NewReader(file), 0, int64(len(file))), l.Filled())
	if err != nil {
		return "", nil, err
	}
	data, err := io.ReadAll(content)
	return string(data), content.Codecs, err
}

var lines = strings.Repeat(`{"id":1,"name":"a line"}`+"\n", 30)

func TestStreamsThatFollowEachOtherAreOneText(t *testing.T) {
	noise := make([]byte, 70_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	long := strings.Repeat(lines, 200) + string(noise)
	for _, c := range codecs {
		text, found, err := read(c.compress(lines)+c.compress(long)+c.compress("end"), limits.Limits{})
		require.NoError(t, err, c.name)
		assert.Equal(t, []string{c.name}, found)
		assert.True(t, text == lines+long+"end", c.name)
	}
}

func TestAFileThatIsCutShortOrHasATailIsAFaultThatNamesTheCodec(t *testing.T) {
	for _, c := range codecs {
		first := c.compress(lines)
		whole := first + c.compress(lines)
		files := []string{whole + "x", whole + "a line of plain text\n"}
		for size := 4; size < len(whole); size++ {
			if size != c.header && size != len(first) && size != len(first)+c.header {
				files = append(files, whole[:size])
			}
		}
		for _, file := range files {
			_, _, err := read(file, limits.Limits{})
			require.ErrorContains(t, err, c.name, "%d of %d bytes", len(file), len(whole))
			assert.Equal(t, fault.Corrupt, fault.AsFile(err).Kind)
		}
	}
}

func TestTheLimitsHoldForEachCodec(t *testing.T) {
	for _, c := range codecs {
		_, _, err := read(c.compress(lines), limits.Limits{DecompressedSize: 100})
		assert.ErrorContains(t, err, "--max-decompressed-size", c.name)
	}
	small := written(xz.WriterConfig{DictCap: 1 << 16}.NewWriter)(lines)
	large := written(xz.WriterConfig{DictCap: 1 << 21}.NewWriter)(lines)
	for _, file := range []string{large, small + "\x00\x00\x00\x00" + large, "\x28\xb5\x2f\xfd\x00\x58\x11\x00\x00a\n"} {
		_, _, err := read(file, limits.Limits{WindowSize: 1 << 20})
		assert.ErrorContains(t, err, "--max-window-size")
		_, _, err = read(file, limits.Limits{WindowSize: 1 << 21})
		assert.NoError(t, err)
	}
}

func TestLessUsualFilesAreRead(t *testing.T) {
	for file, want := range map[string]string{
		gzipped(gzipped(lines)):                                         lines,
		string(snappy.Encode(nil, []byte(lines))):                       lines,
		"\x50\x2a\x4d\x18\x01\x00\x00\x00x" + codecs[2].compress(lines): lines,
		"\x00\x00\x00\x00":                                              "",
	} {
		text, _, err := read(file, limits.Limits{})
		require.NoError(t, err)
		assert.Equal(t, want, text)
	}
	_, _, err := read(gzipped(gzipped(gzipped(lines))), limits.Limits{})
	assert.ErrorContains(t, err, "more than 2 times")
	_, _, err = read("\x89LZO\x00\r\n", limits.Limits{})
	assert.ErrorContains(t, err, "LZO, which Millrace does not read")
}

func TestTextIsNotTakenForACodec(t *testing.T) {
	for _, file := range []string{
		"", "(", "LZ", "BZh9,name\n1,2\n", "id\n1\n", "\x00{\x00}", "\x00i\x00d\x00,\x00x\x54\x0d\x00\n", "{\x00}\x00\n\x00",
		"\x00\x00\xfe\xff\x00\x00\x00{\x00\x00\x00}", strings.Repeat("\x00", 100) + lines,
	} {
		text, found, err := read(file, limits.Limits{})
		require.NoError(t, err, "%q", file)
		assert.Empty(t, found)
		assert.Equal(t, file, text)
	}
}

func TestTrimEnding(t *testing.T) {
	for path, want := range map[string]string{"a.json.ZST": "a.json", "d/a.csv.gz": "d/a.csv", "a.gz/b": "a.gz/b", "xz": "xz"} {
		assert.Equal(t, want, compression.TrimEnding(path))
	}
}

func FuzzOpen(f *testing.F) {
	for _, c := range codecs {
		f.Add(c.compress(lines))
	}
	f.Fuzz(func(t *testing.T, file string) {
		text, found, err := read(file, limits.Limits{DecompressedSize: 1 << 20, WindowSize: 1 << 20})
		if err != nil {
			require.NotNil(t, fault.AsFile(err), "%v", err)
		} else if found == nil {
			require.Equal(t, file, text)
		}
	})
}
