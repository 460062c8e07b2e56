package merge_test

import (
	"bytes"
	"compress/bzip2"
	"compress/gzip"
	"io"
	"math/rand/v2"
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/protocol"
	kit "github.com/millrace-io/millrace/internal/testkit"
)

func textBench(t *testing.T, headerLines int, ending string, files ...string) *bench {
	data := make([][]byte, len(files))
	for i, f := range files {
		data[i] = []byte(f)
	}
	return newBench(t, protocol.CompactJob{Format: protocol.Text, HeaderLines: headerLines}, ending, data...)
}

func gzipped(text string) string {
	var out bytes.Buffer
	z := gzip.NewWriter(&out)
	_, _ = z.Write([]byte(text))
	_ = z.Close()
	return out.String()
}

func TestLinesAreKeptByteForByte(t *testing.T) {
	long := strings.Repeat("x", 100_000)
	for _, c := range []struct {
		headerLines int
		files       []string
		want        string
	}{
		{0, []string{"1\x01\\N\x01a\x02b\n", "2\x01caf\xe9\x00\x01\n\n"}, "1\x01\\N\x01a\x02b\n2\x01caf\xe9\x00\x01\n\n"},
		{0, []string{"a", "", "b\r\n", "c\r", "\nd", long}, "a\nb\r\nc\r\n\nd\n" + long + "\n"},
		{0, []string{"", ""}, ""},
		{0, []string{"ORC1\x01a\n", "Object\x01k\x03a\x04b\n", "x\x01SEQ\n"}, "ORC1\x01a\nObject\x01k\x03a\x04b\nx\x01SEQ\n"},
		{0, []string{"ORCHID\x011\n", "PAR1S,2\n", "SEQUOIA\t3\n", "Object 4\n"}, "ORCHID\x011\nPAR1S,2\nSEQUOIA\t3\nObject 4\n"},
		{0, []string{"\xef\xbb\xbfa\n", "\xef\xbb\xbfb"}, "\xef\xbb\xbfa\nb\n"},
		{1, []string{"\xff\xfeh\x00\n\x00a\x00", "\xff\xfeh\x00\n\x00\n\x01\n\x00"}, "\xff\xfeh\x00\n\x00a\x00\n\x00\n\x01\n\x00"},
		{1, []string{"h\n1\nh\n", "h", "h\n2"}, "h\n1\nh\n2\n"},
		{2, []string{"t\r\nh\r\n1\r\n", "t\r\nh\r\n2\r\n"}, "t\r\nh\r\n1\r\n2\r\n"},
	} {
		assert.Equal(t, c.want, string(textBench(t, c.headerLines, "", c.files...).bytes()))
	}
}

func TestCodecsAndTheirEndingsAreKept(t *testing.T) {
	b := textBench(t, 1, ".csv.gz", gzipped("h\na"), gzipped("h\nb\n")+gzipped("c\n"), gzipped("h\nlost\n")[:25])
	result, _ := b.merged()
	assert.True(t, strings.HasSuffix(string(result.Merged), "-merged.csv.gz"), result.Merged)
	require.Len(t, result.Left.Named, 1)
	assert.Contains(t, result.Left.Named[0].Cause, "unexpected EOF")
	z, err := gzip.NewReader(bytes.NewReader(b.bytes()))
	require.NoError(t, err)
	text, err := io.ReadAll(z)
	require.NoError(t, err)
	assert.Equal(t, "h\na\nb\nc\n", string(text))

	b.Codec = "bzip2"
	packed := string(b.bytes())
	b = textBench(t, 1, ".bz2", packed, packed)
	result, _ = b.merged()
	assert.Equal(t, ".bz2", path.Ext(string(result.Merged)))
	text, err = io.ReadAll(bzip2.NewReader(bytes.NewReader(b.bytes())))
	require.NoError(t, err)
	assert.Equal(t, "h\na\nb\nc\na\nb\nc\n", string(text))
}

func TestALongGzipFileThatIsCutShortIsNoShortFile(t *testing.T) {
	long := gzipped(strings.Repeat("a line\n", 100_000))
	result, _ := textBench(t, 0, ".gz", long, long[:len(long)-4], long[:len(long)/2], "", long).merged()
	assert.Equal(t, []int{3, 2}, []int{result.Inputs.Files, result.Left.Count})
}

func TestHeadersAndMarksKeepFilesApart(t *testing.T) {
	b := textBench(t, 1, "", "a,b\n1\n", "a,b\n2\n", "b,a\n1\n", "\xef\xbb\xbfa,b\n1\n")
	assert.Equal(t, b.traits(0).Kind, b.traits(1).Kind)
	assert.NotEqual(t, b.traits(0).Kind, b.traits(2).Kind)
	assert.NotEqual(t, b.traits(0).Kind, b.traits(3).Kind)
}

func TestOtherFormatsAreNeverText(t *testing.T) {
	avro := string(kit.File(kit.Record("R", "a:long"), kit.Encode(1)))
	noise := make([]byte, 1000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	for _, c := range []struct{ ending, data, want string }{
		{".dat", string(noise), "it is binary"},
		{"", "x\x01\x01\x01\x00\xfe\xffa\x00b\x00b", "a codec that its name does not show"},
		{"", "\xff\xff\xff\xffx\x00", "an Arrow stream"},
		{"", string(kit.Parquet{Rows: 1}.Bytes(t)), "a Parquet file"},
		{".txt", "PAR1", "a Parquet file"},
		{"", "ORC\n\x06\x12\x04\x08\x01P\x00", "an ORC file"},
		{"", "ORC" + strings.Repeat("a", 100) + "ORC\x17", "an ORC file"},
		{"", "SEQ\x06\x19org.apache.hadoop.io.Text", "a SequenceFile"},
		{"", avro, "an Avro file"},
		{".gz", gzipped(avro), "an Avro file"},
		{"", gzipped("a\n"), "gzip without the ending"},
		{".gz", "plain text, in fact\n", "not the gzip that its name says"},
		{".sz", "anything\n", "Snappy"},
		{".zlib", "x\x9c\x03", "deflate without the ending"},
		{".lzo_deflate", "anything\n", "LZO"},
		{"", "\x00\x00\x00\x0b\x00\x00\x00\x0d\x0b(some lines\n", "it is binary"},
		{".zpaq", "7kSt\xa0\x05\x83\x14", "no text or codec that Millrace knows"},
		{"", "a\x00\n\x00b\x00\n\x00", "UTF-16 with no byte order mark"},
		{"", "h\r1\r2\r", "carriage return alone"},
	} {
		b := textBench(t, 1, c.ending, c.data)
		_, err := b.Sniff(t.Context(), b.Inputs[0])
		require.ErrorContains(t, err, c.want)
		assert.NotNil(t, fault.AsFile(err))
	}
}
