package merge_test

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/base/fault"
)

func streamed[W io.WriteCloser](newWriter func(io.Writer) W, text string) string {
	var out bytes.Buffer
	w := newWriter(&out)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return out.String()
}

func deflated(text string) string { return streamed(zlib.NewWriter, text) }

func zstdFrame(text string) string {
	encoder, _ := zstd.NewWriter(nil, zstd.WithZeroFrames(true), zstd.WithEncoderConcurrency(1))
	return string(encoder.EncodeAll([]byte(text), nil))
}

func length(n int) string { return string(binary.BigEndian.AppendUint32(nil, uint32(n))) }

func rawSnappy(text string) string { return string(snappy.Encode(nil, []byte(text))) }

func rawLZ4(text string) string {
	stored := make([]byte, lz4.CompressBlockBound(len(text)))
	n, _ := lz4.CompressBlock([]byte(text), stored, nil)
	return string(stored[:n])
}

// hadoopBlock is one block with a chunk for each text.
func hadoopBlock(compress func(string) string, texts ...string) string {
	block := length(len(strings.Join(texts, "")))
	for _, text := range texts {
		stored := compress(text)
		block += length(len(stored)) + stored
	}
	return block
}

// textCodecs make streams that may follow each other in one file.
var textCodecs = []struct {
	name, ending string
	stream       func(text string) string
}{
	{"deflate", ".deflate", deflated},
	{"zstd", ".zst", zstdFrame},
	{"snappy", ".snappy", func(text string) string { return hadoopBlock(rawSnappy, text[:1], text[1:]) }},
	{"lz4", ".lz4", func(text string) string { return hadoopBlock(rawLZ4, text[:1], text[1:]) }},
}

// decoded merges files into plain text.
func decoded(t *testing.T, ending string, files ...string) string {
	t.Helper()
	b := textBench(t, 0, ending, files...)
	b.Codec = "none"
	return string(b.bytes())
}

// noisyLines do not compress, though they start as text does.
func noisyLines(size int) string {
	noise := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	return strings.Repeat("a line\n", 100) + string(noise) + "\n"
}

func TestEachCodecIsReadAndWritten(t *testing.T) {
	long := strings.Repeat("a line\n", 100_000) + noisyLines(300_000)
	for _, c := range textCodecs {
		t.Run(c.name, func(t *testing.T) {
			b := textBench(t, 0, ".txt"+c.ending, c.stream("a\n")+c.stream("b\nc"), "", c.stream(long))
			result, _ := b.merged()
			assert.True(t, strings.HasSuffix(string(result.Merged), "-merged.txt"+c.ending), result.Merged)
			assert.Equal(t, 3, result.Inputs.Files)
			assert.True(t, decoded(t, c.ending, string(b.bytes()), "") == "a\nb\nc\n"+long)

			empty := string(textBench(t, 0, c.ending, "", "").bytes())
			assert.Empty(t, decoded(t, c.ending, empty, empty))
		})
	}
}

func TestAFileThatIsCutShortOrHasATailIsLeft(t *testing.T) {
	for _, c := range textCodecs {
		first := c.stream(strings.Repeat("a line\n", 1000)) // more than a plan looks at
		whole := first + c.stream("the last line\n")
		files := []string{whole, whole, whole + "x", whole + "a line of plain text\n", "a\n"}
		for size := 1; size < len(whole); size++ {
			if size != len(first) {
				files = append(files, whole[:size])
			}
		}
		result, _ := textBench(t, 0, c.ending, files...).merged()
		assert.Equal(t, 2, result.Inputs.Files, c.name)
		assert.Equal(t, len(files)-2, result.Left.Count, c.name)
	}
}

func TestWrittenChunksFitHadoopsBuffer(t *testing.T) {
	const hadoopBuffer = 256 << 10
	text := noisyLines(1 << 20)
	for _, codec := range []string{"snappy", "lz4"} {
		b := textBench(t, 0, "", text, text)
		b.Codec = codec
		total := 0
		for data := b.bytes(); len(data) > 0; {
			size := int(binary.BigEndian.Uint32(data))
			stored := int(binary.BigEndian.Uint32(data[4:]))
			require.Positive(t, size)
			require.LessOrEqual(t, max(size, stored), hadoopBuffer)
			total += size
			data = data[8+stored:]
		}
		assert.Equal(t, 2*len(text), total)
	}
}

func TestHadoopsEmptyBlockEndsAFile(t *testing.T) {
	assert.Equal(t, "a\n", decoded(t, ".snappy", length(0), hadoopBlock(rawSnappy, "a\n")+length(0)))
	assert.Empty(t, textBench(t, 0, ".lz4", "", "").bytes(), "empty files may belong to any framing")
}

// zstdWithWindow is a frame that asks for a window of 2 to the power of bits, and holds one raw block.
func zstdWithWindow(bits int) string {
	return "\x28\xb5\x2f\xfd\x00" + string([]byte{byte(bits-10) << 3}) + "\x11\x00\x00a\n"
}

func TestOtherFramingsAndHostileLengthsAreLeft(t *testing.T) {
	const huge = 1<<32 - 1
	for i, c := range []struct{ ending, data, want string }{
		{".lz4", streamed(lz4.NewWriter, "a\n"), "the LZ4 frame format"},
		{".lz4", streamed(lz4.NewWriter, ""), "the LZ4 frame format"},
		{".lz4", "LZ4Block\x16\x02\x00\x00\x00", "lz4-java"},
		{".snappy", streamed(snappy.NewBufferedWriter, "a\n"), "the Snappy framing format"},
		{".snappy", "\x82SNAPPY\x00" + length(1) + length(1), "snappy-java"},
		{".snappy", rawSnappy("a line with no framing\n"), "not in Hadoop's block framing"},
		{".snappy", length(0) + hadoopBlock(rawSnappy, "a\n"), "after an empty block"},
		{".snappy", length(huge) + length(huge), "a chunk claims 4294967295 bytes"},
		{".snappy", length(huge) + length(5) + "\xff\xff\xff\xff\x07", "it claims 2147483647 bytes"},
		{".snappy", length(1) + hadoopBlock(rawSnappy, "a\n")[4:], "at most 1 fit"},
		{".lz4", length(1) + hadoopBlock(rawLZ4, "a\n")[4:], "decode a chunk"},
		{".lz4", length(huge) + hadoopBlock(rawLZ4, "a\n")[4:], "unexpected EOF"},
		{".lz4", length(2) + length(0), "a chunk claims 0 bytes"},
		{".deflate", deflated("a\n")[2:], "not the deflate that its name says"},
		{".zst", zstdWithWindow(24), "over 8 MB: a larger --memory"},
		{".zstd", zstdFrame("a\n"), "zstd without the ending .zst"},
	} {
		b := textBench(t, 0, c.ending, c.data)
		_, err := b.Sniff(t.Context(), b.Inputs[0])
		require.ErrorContains(t, err, c.want, fmt.Sprint("case ", i))
		assert.NotNil(t, fault.AsFile(err))
	}
}

func TestMemoryRaisesTheZstdWindowUpToALimit(t *testing.T) {
	b := textBench(t, 0, ".zst", zstdWithWindow(24), zstdWithWindow(28))
	b.Job.Memory = 64 << 30
	assert.Equal(t, "zstd", b.traits(0).Codec)
	_, err := b.Sniff(t.Context(), b.Inputs[1])
	require.ErrorContains(t, err, "over the limit of 128 MB")
}
