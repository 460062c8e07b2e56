package record_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/format"
	"github.com/millrace-io/millrace/internal/format/record"
)

func gzipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return out.String()
}

func readText(file, encoding string) (string, error) {
	return readTextAt(strings.NewReader(file), len(file), encoding)
}

func readTextAt(file io.ReaderAt, size int, encoding string) (string, error) {
	text, err := record.OpenText(file, int64(size), format.Config{Options: format.Options{Encoding: encoding}})
	if err != nil {
		return "", err
	}
	data, err := io.ReadAll(text)
	return string(data), err
}

func TestTextIsDecoded(t *testing.T) {
	for _, c := range []struct{ file, encoding, want string }{
		{"caf\xe9 \x80", "Windows-1252", "café €"},
		{gzipped("caf\xe9"), "latin-1", "café"},
		{"\x93\x8c\x8b\x9e", "shift_jis", "東京"},
		{"\xef\xbb\xbfcafé", "latin1", "café"},
		{"\xff\xfea\x00\xe9\x00", "latin1", "aé"},
		{"\xff\xfe\x00\x00a\x00\x00\x00", "", "a"},
		{"\x00a\xff\xfd", "", "a\ufffd"},
		{"\x00a\x00b", "utf-16", "ab"},
		{"\x00\x4ea\x00", "utf-16le", "一a"},
		{"caf\xe9", "utf-8", "caf\xe9"},
		{"ORCID,PAR1\n1,2\n", "", "ORCID,PAR1\n1,2\n"},
		{"<id>,<name>\n", "", "<id>,<name>\n"},
	} {
		text, err := readText(c.file, c.encoding)
		require.NoError(t, err, "%q", c.file)
		assert.Equal(t, c.want, text)
	}
}

func TestBytesThatCannotBeDecodedAreAFaultOfTheFile(t *testing.T) {
	for _, c := range []struct{ file, encoding, want string }{
		{strings.Repeat("a line\n", 2000) + "\x93\x20\n", "shift_jis", "line 2001: it has bytes that are not shift_jis"},
		{"a\x00\n\x00\x00\xd8b\x00", "", "line 2: it has bytes that are not utf-16le"},
		{"\xfe\xff\x00a\x00", "", "line 1: it has bytes that are not utf-16be"},
	} {
		_, err := readText(c.file, c.encoding)
		require.ErrorContains(t, err, c.want)
		assert.NotNil(t, fault.AsFile(err))
	}
}

func TestAnUnknownEncodingIsAFaultOfTheSettings(t *testing.T) {
	for _, name := range []string{"klingon", "iso-2022-kr"} {
		assert.True(t, fault.IsSettings(record.CheckEncoding(name)), name)
		_, err := readText("a", name)
		assert.True(t, fault.IsSettings(err), name)
	}
}

var errStore = errors.New("the store is down")

// failsAfter is a file of which the store gives only the start.
type failsAfter string

func (f failsAfter) ReadAt(p []byte, offset int64) (int, error) {
	n, err := strings.NewReader(string(f)).ReadAt(p, offset)
	if err != nil {
		return n, errStore
	}
	return n, nil
}

func TestTheStoresErrorIsNoFaultOfTheFile(t *testing.T) {
	for _, file := range []string{strings.Repeat(gzipped("a line\n"), 200), "\xff\xfe" + strings.Repeat("a\x00", 3000)} {
		for size := 0; size < len(file); size += 97 {
			_, err := readTextAt(failsAfter(file[:size]), len(file), "")
			require.ErrorIs(t, err, errStore)
			_, err = readTextAt(strings.NewReader(file[:size]), len(file), "")
			require.Equal(t, io.ErrUnexpectedEOF, err)
		}
	}
}

func TestAnotherFormatIsNamed(t *testing.T) {
	for file, want := range map[string]string{
		"Obj\x01\x04\x14avro.codec":           "it is an Avro file: --format avro takes it",
		gzipped("PAR1\x15\x04"):               "a Parquet file, compressed with gzip: once it is decompressed, --format parquet",
		"ORC\x0a\x06\x00":                     "an ORC file",
		"PK\x03\x04\x14\x00a.csv":             "a zip archive: unpack",
		"PK\x03\x04\x14\x00xl/workbook.xml":   "an Excel workbook",
		"\xd0\xcf\x11\xe0\xa1\xb1":            "an Excel workbook",
		"%PDF-1.7\n":                          "a PDF file",
		"\xef\xbb\xbf<?xml version=\"1.0\"?>": "it is XML",
		"\n<!DOCTYPE html>\n":                 "an HTML page",
		gzipped("é" + strings.Repeat("\x00", 255) + "ustar\x0000"): "a tar archive, compressed with gzip",
	} {
		_, err := readText(file, "")
		require.ErrorContains(t, err, want)
		assert.NotNil(t, fault.AsFile(err))
		assert.Contains(t, record.Identify(strings.NewReader(file), int64(len(file)), "csv"), want)
	}
	_, err := readText(strings.Repeat("ab\x11\x15", 20), "")
	assert.ErrorContains(t, err, "binary data and not text")
}

func TestIdentifyIsSilentAboutTheFormatThatWasAskedFor(t *testing.T) {
	for _, c := range []struct{ file, asked, want string }{
		{gzipped(`[ {"id": 1}]`), "avro", "it is JSON text, compressed with gzip: --format jsonl takes it"},
		{"id;name\n1;a\n", "parquet", "it is text that looks like CSV: --format csv takes it"},
		{gzipped("Obj\x01"), "avro", "it is an Avro file, compressed with gzip: once it is decompressed, --format avro takes it"},
		{gzipped(`{"id": 1}`), "jsonl", ""},
		{"Obj\x01", "avro", ""},
		{"hello", "avro", ""},
		{"", "avro", ""},
	} {
		assert.Equal(t, c.want, record.Identify(strings.NewReader(c.file), int64(len(c.file)), c.asked))
	}
}
