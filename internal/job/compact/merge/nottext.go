package merge

import (
	"bytes"
	"compress/zlib"
	"fmt"
	"io"
	"slices"
	"strings"
)

// headSize is how much of a file's start is looked at.
const headSize = 512

// others are the formats and codecs that are never taken for text, by their first bytes and by their endings.
var others = []struct {
	what, magic string
	endings     []string
}{
	{"a Parquet file", "PAR1", []string{".parquet", ".parq", ".pq", ".pqt"}},
	{"an encrypted Parquet file", "PARE", nil},
	{"an ORC file", "ORC", []string{".orc"}},
	{"a SequenceFile", "SEQ\x06", []string{".seq"}},
	{"a SequenceFile", "SEQ\x05", nil},
	{"a SequenceFile", "SEQ\x04", nil},
	{"an RCFile", "RCF\x01", []string{".rc"}},
	{"an Avro file", "Obj\x01", []string{".avro"}},
	{"an Arrow file", "ARROW1", []string{".arrow", ".feather"}},
	{"an Arrow stream", "\xff\xff\xff\xff", nil},
	{"gzip without the ending .gz", "\x1f\x8b", []string{".gz", ".gzip", ".tgz"}},
	{"bzip2 without the ending .bz2", "BZh", []string{".bz2", ".bzip", ".bz"}},
	{"zstd without the ending .zst", "\x28\xb5\x2f\xfd", []string{".zst", ".zstd"}},
	{"compressed with LZ4", "\x04\x22\x4d\x18", []string{".lz4"}},
	{"compressed with Snappy", "\xff\x06\x00\x00sNaPpY", []string{".snappy", ".sz"}},
	{"compressed with LZO", "\x89LZO", []string{".lzo", ".lzo_deflate"}},
	{"compressed with xz", "\xfd7zXZ", []string{".xz", ".lzma"}},
	{"deflate without the ending .deflate", "\x78\x9c", []string{".deflate", ".zlib", ".zz"}},
	{"compressed with a codec that Millrace lacks", "\x1f\x9d", []string{".br", ".z", ".7z"}},
	{"an archive", "PK\x03\x04", []string{".zip", ".tar", ".jar"}},
	{"UTF-32", "\xff\xfe\x00\x00", nil},
	{"UTF-32", "\x00\x00\xfe\xff", nil},
}

// textEndings are those under which a file is text whatever bytes its lines have.
var textEndings = []string{"", ".txt", ".text", ".csv", ".tsv", ".psv", ".json", ".jsonl", ".ndjson", ".log", ".dat"}

// checkText refuses what is not lines. head is the start of the file, decoded, and name is the file's less the
// ending of the codec that decoded it.
func checkText(head []byte, name string, in source) error {
	name = strings.ToLower(name)
	for _, o := range others {
		named := slices.ContainsFunc(o.endings, func(ending string) bool { return strings.HasSuffix(name, ending) })
		if named || hasMagic(head, o.magic, in) {
			return fmt.Errorf("it is %s, which Millrace does not merge as text", o.what)
		}
	}
	switch ending := letterEnding.FindString(name); {
	case !slices.Contains(textEndings, ending) && isBinary(head):
		return fmt.Errorf("its ending %s and its bytes are those of no text or codec that Millrace knows", ending)
	case bytes.HasPrefix(head, []byte("\xff\xfe")), bytes.HasPrefix(head, []byte("\xfe\xff")): // UTF-16 can have any bytes
	case looksCompressed(head):
		return fmt.Errorf("it is binary, has a codec that its name does not show, or is UTF-16 with no byte order mark")
	}
	return nil
}

// hasMagic reports whether a file starts as a format does. A line may start with a word such as ORCHID, but the header
// of a format has bytes that text lacks.
func hasMagic(head []byte, magic string, in source) bool {
	rest, starts := bytes.CutPrefix(head, []byte(magic))
	if !starts {
		return false
	}
	return len(rest) == 0 || isBinary(head[:min(len(head), 64)]) || !isASCII(magic) || endsWith(in, magic)
}

// looksCompressed goes by the control characters that no tool separates fields with, of which compressed data has 6 in 100.
func looksCompressed(head []byte) bool {
	odd := 0
	for _, b := range head {
		if b > '\r' && b < 0x1b || b == '\v' || b == '\f' {
			odd++
		}
	}
	if odd >= 4 && odd > len(head)/50 || bytes.HasPrefix(head, []byte{0, 0}) || bytes.Count(head, []byte{0}) > len(head)/3 {
		return true
	}
	z, err := zlib.NewReader(bytes.NewReader(head)) // a short one has too few bytes to go by
	if err != nil {
		return false
	}
	_, err = io.Copy(io.Discard, z)
	return err == nil
}

// isBinary allows the control characters that separate Hive's fields and lines.
func isBinary(data []byte) bool {
	return slices.ContainsFunc(data, func(b byte) bool { return b < ' ' && !strings.ContainsRune("\x01\x02\x03\t\n\r", rune(b)) })
}

func isASCII(magic string) bool {
	return !strings.ContainsFunc(magic, func(r rune) bool { return r < ' ' || r > '~' })
}

// endsWith looks where Parquet and ORC repeat their magic.
func endsWith(in source, magic string) bool {
	tail := make([]byte, min(in.size, int64(len(magic)+1)))
	_, _ = in.ReadAt(tail, in.size-int64(len(tail))) // the caller watches for errors
	return in.size > int64(2*len(magic)) && bytes.Contains(tail, []byte(magic))
}
