package testkit

import (
	"bytes"
	"compress/flate"
	"compress/gzip"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"strings"

	"github.com/dsnet/compress/bzip2"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
)

// Bomb compresses a head and many copies of a part, in the time that one copy takes. The codec is gzip, or any of
// Avro's but null and snappy.
func Bomb(codec string, head, part []byte, copies int) []byte {
	pack := func(data []byte) []byte {
		var out bytes.Buffer
		var w io.WriteCloser
		switch codec {
		case "deflate": // whose streams cannot be joined once they are closed
			open, _ := flate.NewWriter(&out, flate.BestCompression)
			_, _ = open.Write(data)
			_ = open.Flush()
			return out.Bytes()
		case "gzip":
			w = gzip.NewWriter(&out)
		case "zstandard":
			w, _ = zstd.NewWriter(&out, zstd.WithEncoderConcurrency(1))
		case "bzip2":
			w, _ = bzip2.NewWriter(&out, nil)
		default:
			w, _ = xz.NewWriter(&out)
		}
		_, _ = w.Write(data)
		_ = w.Close()
		return out.Bytes()
	}
	all := append(pack(head), bytes.Repeat(pack(part), copies)...)
	if codec == "deflate" {
		all = append(all, 3, 0) // a last block, empty
	}
	return all
}

// OneBlock is a container file whose block claims some rows.
func OneBlock(schema, codec string, rows int, stored []byte) []byte {
	return Encode(Header(schema, codec), rows, stored, Raw(Sync))
}

// Array spells an array's schema.
func Array(items string) string { return `{"type":"array","items":` + items + `}` }

// Nested spells arrays within arrays of ints.
func Nested(depth int) string {
	return strings.Repeat(`{"type":"array","items":`, depth) + `"int"` + strings.Repeat("}", depth)
}

// Doubling spells a record of two to the power of levels nulls, each level of which has the one before twice.
func Doubling(levels int, name string) string {
	schema := Record("L0", "n:null")
	for i := range levels {
		schema = Record(fmt.Sprint("L", i+1), name+"a:"+schema, fmt.Sprint(name, "b:L", i))
	}
	return schema
}

// XzWithWindow is data in xz, with the dictionary that some bits of a block's header stand for: 40 is 4 GB.
func XzWithWindow(data []byte, bits byte) []byte {
	stream := Bomb("xz", data, nil, 0)
	header := stream[12 : 12+4*int(stream[12])]
	header[bytes.Index(header, []byte{0x21, 1})+2] = bits
	binary.LittleEndian.PutUint32(stream[12+len(header):], crc32.ChecksumIEEE(header))
	return stream
}

// ZstdWithWindow is up to 31 bytes in a frame that asks for a window of two to a power.
func ZstdWithWindow(data []byte, power byte) []byte {
	return append([]byte{0x28, 0xb5, 0x2f, 0xfd, 0, (power - 10) << 3, byte(len(data))<<3 | 1, 0, 0}, data...)
}

// snappyBomb is a head and then a number of times 64 of its last byte, with no checksum that matches.
func snappyBomb(head []byte, copies int) []byte {
	out := append(binary.AppendUvarint(nil, uint64(len(head)+64*copies)), byte(len(head)-1)<<2)
	return slices.Concat(out, head, bytes.Repeat([]byte{63<<2 | 2, 1, 0}, copies), make([]byte, 4))
}

// Hostile is a small file that is past a default limit.
type Hostile struct {
	Name  string
	Data  []byte
	Cause string // a part of it
}

const megabyte = 1 << 20

// HostileAvro makes container files that would each take gigabytes, or hours.
func HostileAvro() []Hostile {
	plain := func(schema string, row ...any) []byte { return OneBlock(schema, "null", 1, Encode(row...)) }
	zeros, value := make([]byte, 4*megabyte), Encode(make([]byte, 4*megabyte))
	var wide []string
	for i := range 1000 {
		wide = append(wide, fmt.Sprint("f", i, ":bytes"))
	}
	control := Record("R", `next:["null","R"]`, "s:string")
	all := []Hostile{
		{"nulls", plain(Array(`"null"`), 1<<40, 0), "--max-items"},
		{"nested-nulls", plain(Array(Array(`"null"`)), 1000, Raw(bytes.Repeat(Encode(9_000_000, 0), 1000)), 0), "--max-row-size"},
		{"empty-items", plain(Array(Record("E")), 90_000_000, 0), "--max-row-size"},
		{"empty-rows", OneBlock(Record("E"), "null", 5_000_000_000, nil), "--max-items"},
		{"nested-empty-rows", OneBlock(Record("R", "e:"+Record("E", "n:null")), "null", 1<<62, nil), "--max-items"},
		{"doubling", plain(Doubling(40, "")), "more than 50000 columns"},
		{"doubling-names", plain(Doubling(14, strings.Repeat("n", 50_000))), "--max-schema-size"},
		{"namespace", plain(Record(strings.Repeat("n", megabyte)+".R", "u:["+strings.Repeat(`{"type":"fixed","name":"F","size":1},`, 50_000)+`"int"]`)), "--max-schema-size"},
		{"long-schema", plain(`{"type":"int","doc":"` + strings.Repeat("x", 5*megabyte) + `"}`), "--max-schema-size"},
		{"deep", plain(Nested(5000)), "--max-schema-depth"},
		{"deeper", plain(Nested(100_000)), "--max-schema-depth"},
		{"endless", plain(Record("R", "r:R")), "a recursive value is nested more than"},
		{"wide-row", OneBlock(Record("R", wide...), "zstandard", 1, Bomb("zstandard", nil, value, 1000)), "--max-row-size"},
		{"escapes", OneBlock(control, "zstandard", 1, Bomb("zstandard", Encode(1, 0, 100*megabyte), zeros, 26)), "--max-row-size"},
		{"xz-window", OneBlock(`"int"`, "xz", 1, XzWithWindow(Encode(1), 40)), "--max-window-size"},
		{"zstandard-window", OneBlock(`"int"`, "zstandard", 1, ZstdWithWindow(Encode(1), 29)), "--max-window-size"},
		{"zstandard-rows", OneBlock(`"bytes"`, "zstandard", 2000, Bomb("zstandard", nil, value, 2000)), "--max-expansion"},
		{"zstandard-items", OneBlock(Array(`"bytes"`), "zstandard", 1, Bomb("zstandard", Encode(1000), value, 1000)), "--max-row-size"},
		{"snappy-value", OneBlock(`"bytes"`, "snappy", 1, snappyBomb(Encode(200*megabyte, 0), 200*megabyte/64)), "--max-value-size"},
	}
	for _, codec := range []string{"deflate", "zstandard", "bzip2", "xz"} {
		all = append(all,
			Hostile{codec + "-value", OneBlock(`"bytes"`, codec, 1, Bomb(codec, Encode(2000*megabyte), zeros, 500)), "--max-value-size"},
			Hostile{codec + "-longs", OneBlock(`"long"`, codec, 2000*megabyte+1, Bomb(codec, Encode(0), zeros, 500)), "--max-expansion"})
	}
	return all
}

// HostileJSONSchema is the schema under which [HostileJSON] is past the limits.
var HostileJSONSchema = func() string {
	var fields []string
	for i := range 100 {
		fields = append(fields, fmt.Sprint("f", i, " BIGINT"))
	}
	return "seq BIGINT, s STRING, a ARRAY<STRUCT<" + strings.Join(fields, ", ") + ">>"
}()

// HostileJSON makes gzip files that would each take gigabytes.
func HostileJSON() []Hostile {
	const good = `{"seq":-1}` + "\n"
	fill := func(text string) []byte { return bytes.Repeat([]byte(text), 4*megabyte/len(text)) }
	return []Hostile{
		{"line", Bomb("gzip", []byte(good+`{"s":"`), fill("x"), 1000), "--max-record-size"},
		{"brackets", Bomb("gzip", []byte(good+`{"x":`), fill("["), 1000), "--max-record-size"},
		{"blanks", Bomb("gzip", []byte(good), fill(" "), 500), "--max-expansion"},
		{"empty-items", Bomb("gzip", []byte(good+`{"a":[`), append(fill("{},"), "{}]}"...), 1), "--max-row-size"},
	}
}
