// Package testkit makes Avro files and reads Parquet ones, for tests alone. It shares no code with the decoder or the
// writer that it is used to check.
package testkit

import (
	"bytes"
	"compress/flate"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/require"
	"github.com/ulikunitz/xz"
)

// Sync is the sync marker of every file made here.
const Sync = "0123456789abcdef"

// Raw is bytes that [Encode] passes through.
type Raw []byte

// Encode writes values as Avro does: integers as longs, strings and byte slices with their length.
func Encode(values ...any) Raw {
	var out Raw
	for _, value := range values {
		switch v := value.(type) {
		case int:
			out = binary.AppendVarint(out, int64(v))
		case int64:
			out = binary.AppendVarint(out, v)
		case bool:
			out = append(out, map[bool]byte{true: 1}[v])
		case float32:
			out = binary.LittleEndian.AppendUint32(out, math.Float32bits(v))
		case float64:
			out = binary.LittleEndian.AppendUint64(out, math.Float64bits(v))
		case string:
			out = append(binary.AppendVarint(out, int64(len(v))), v...)
		case []byte:
			out = append(binary.AppendVarint(out, int64(len(v))), v...)
		default:
			out = append(out, value.(Raw)...)
		}
	}
	return out
}

// Record spells a record's schema from fields written as name:type, where a type is a primitive's name or JSON.
func Record(name string, fields ...string) string {
	specs := make([]string, len(fields))
	for i, f := range fields {
		field, typ, _ := strings.Cut(f, ":")
		if !strings.ContainsAny(typ[:1], `{["`) {
			typ = `"` + typ + `"`
		}
		specs[i] = `{"name":"` + field + `","type":` + typ + `}`
	}
	return `{"type":"record","name":"` + name + `","fields":[` + strings.Join(specs, ",") + `]}`
}

// Logical spells a primitive with a logical type.
func Logical(primitive, logical string) string {
	return `{"type":"` + primitive + `","logicalType":"` + logical + `"}`
}

// Header is the start of a container file.
func Header(schema, codec string) Raw {
	return Encode(Raw("Obj\x01"), 2, "avro.schema", schema, "avro.codec", codec, 0, Raw(Sync))
}

// Block is one block of rows, in any codec but bzip2.
func Block(codec string, rows ...Raw) Raw {
	var data []byte
	for _, row := range rows {
		data = append(data, row...)
	}
	var packed bytes.Buffer
	switch codec {
	case "deflate":
		w, _ := flate.NewWriter(&packed, flate.BestSpeed)
		_, _ = w.Write(data)
		_ = w.Close()
	case "xz":
		w, _ := xz.NewWriter(&packed)
		_, _ = w.Write(data)
		_ = w.Close()
	case "zstandard":
		w, _ := zstd.NewWriter(nil, zstd.WithZeroFrames(true), zstd.WithEncoderConcurrency(1))
		packed.Write(w.EncodeAll(data, nil))
	case "snappy":
		packed.Write(binary.BigEndian.AppendUint32(snappy.Encode(nil, data), crc32.ChecksumIEEE(data)))
	default:
		packed.Write(data)
	}
	return Encode(len(rows), packed.Bytes(), Raw(Sync))
}

// File is a whole snappy container file, with up to 1,000 rows a block.
func File(schema string, rows ...Raw) []byte {
	file := Header(schema, "snappy")
	for ; len(rows) > 0; rows = rows[min(len(rows), 1000):] {
		file = append(file, Block("snappy", rows[:min(len(rows), 1000)]...)...)
	}
	return file
}

// Put writes a file that was last modified some seconds into 2022.
func Put(t testing.TB, path string, second int, data []byte) {
	t.Helper()
	at := time.Date(2022, 1, 1, 0, 0, second, 0, time.UTC)
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o777))
	require.NoError(t, os.WriteFile(path, data, 0o666))
	require.NoError(t, os.Chtimes(path, at, at))
}

// TempDir is a test's folder with its links followed, as Millrace would spell it.
func TempDir(t testing.TB) string {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	return dir
}

// Tree lists the files under a folder, as sorted relative paths. A folder that is absent has none.
func Tree(t testing.TB, dir string) []string {
	t.Helper()
	var files []string
	err := filepath.WalkDir(dir, func(path string, entry os.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files = append(files, strings.TrimPrefix(path, dir+"/"))
		}
		if os.IsNotExist(err) {
			return nil
		}
		return err
	})
	require.NoError(t, err)
	return files
}

// Snapshot describes each file under a folder by its bytes and its time, and each folder, to show that nothing was written there.
func Snapshot(t testing.TB, dir string) map[string]string {
	t.Helper()
	all := map[string]string{}
	err := filepath.WalkDir(dir, func(path string, entry os.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			all[path] = "no regular file"
			return err
		}
		data, readErr := os.ReadFile(path)
		info, err := entry.Info()
		if err == nil {
			all[path] = fmt.Sprintf("%x at %v", sha256.Sum256(data), info.ModTime())
		}
		return errors.Join(readErr, err)
	})
	require.NoError(t, err)
	return all
}
