package record

import (
	"cmp"
	"fmt"
	"io"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"

	"github.com/millrace-io/millrace/internal/base/limits"
	"github.com/millrace-io/millrace/internal/format"
	"github.com/millrace-io/millrace/internal/format/compression"
)

// headSize is how much of a file's start, once decompressed, shows what it is.
const headSize = 2048

// fileKind is a kind of file that may turn up in a source.
type fileKind struct {
	what       string
	format     string // the one that takes it, if any does
	compressed bool   // that format takes it inside a compression too
	advice     string // if no format takes it
}

const (
	unpack = "unpack it first"
	export = "save it as CSV first"
	unread = "Millrace does not read that format"
)

// signatures are tried in order. They match a file's start in which each byte is one character, as in Latin-1. A magic that
// could start a line of text counts only with a control character after it.
var signatures = []struct {
	start *regexp.Regexp
	kind  fileKind
}{
	{regexp.MustCompile(`^Obj\x01`), fileKind{what: "an Avro file", format: format.Avro}},
	{regexp.MustCompile(`^PAR1(\x15|(?s:.*)\x00)`), fileKind{what: "a Parquet file", format: "parquet"}},
	{regexp.MustCompile(`^PARE(?s:.*)\x00`), fileKind{what: "an encrypted Parquet file", advice: unread}},
	{regexp.MustCompile(`^ORC(?s:.*)\x00`), fileKind{what: "an ORC file", advice: unread}},
	{regexp.MustCompile(`^ARROW1\x00`), fileKind{what: "an Arrow file", advice: unread}},
	{regexp.MustCompile(`^SEQ[\x04-\x06]`), fileKind{what: "a SequenceFile", advice: unread}},
	{regexp.MustCompile(`^SQLite format 3\x00`), fileKind{what: "an SQLite database", advice: unread}},
	{regexp.MustCompile(`^PK\x03\x04(?s:.*)(xl/|\[Content_Types]\.xml|docProps/)`), fileKind{what: "an Excel workbook or another Office file", advice: export}},
	{regexp.MustCompile(`^\xd0\xcf\x11\xe0`), fileKind{what: "an Excel workbook or another Office file", advice: export}},
	{regexp.MustCompile(`^PK(\x03\x04|\x05\x06)`), fileKind{what: "a zip archive", advice: unpack}},
	{regexp.MustCompile(`^7z\xbc\xaf`), fileKind{what: "a 7z archive", advice: unpack}},
	{regexp.MustCompile(`^(?s:.{257})ustar *\x00`), fileKind{what: "a tar archive", advice: unpack}},
	{regexp.MustCompile(`^%PDF-\d`), fileKind{what: "a PDF file", advice: unread}},
}

var (
	htmlStart = regexp.MustCompile(`^\s*(?i:<!doctype html|<html[\s>])`)
	xmlStart  = regexp.MustCompile(`^\s*(<\?xml\s|<[\w:]+\s+xmlns|<\w+>\s*<\w+[\s>/])`)
	jsonStart = regexp.MustCompile(`^\s*(\[\s*)?\{\s*["}]`)
	csvStart  = regexp.MustCompile(`^[^\x00]*[,;\t|][^\x00]*$`)
)

// Identify says what a file is, and what would take it, if that is not the format that was asked for. An example is "it is a
// Parquet file: --format parquet takes it". It returns "" if it cannot tell, or cannot read the file.
func Identify(file io.ReaderAt, size int64, asked string) string {
	content, err := compression.Open(io.NewSectionReader(file, 0, size), limits.Limits{}.Filled())
	if err != nil {
		return ""
	}
	head, _ := content.Peek(headSize) // what could be read may be enough
	kind := cmp.Or(foreignKindOf(head, ""), recordsKindOf(head))
	if kind == nil || kind == &binaryKind {
		return ""
	}
	if kind.format == asked && (kind.compressed || content.Codecs == nil) {
		return ""
	}
	return kind.describe(content.Codecs)
}

var binaryKind = fileKind{what: "binary data and not text", advice: "it is damaged, or in a format or a compression that Millrace does not know"}

// foreignKindOf returns the kind of a file that no text format takes, or nil.
func foreignKindOf(head []byte, encodingName string) *fileKind {
	return cmp.Or(signedKindOf(head), likelyKindOf(head, encodingName))
}

// signedKindOf returns the kind of a file that starts with the signature of a binary format, or nil.
func signedKindOf(head []byte) *fileKind {
	characters := make([]rune, len(head))
	for i, b := range head {
		characters[i] = rune(b)
	}
	start := string(characters)
	for i, signature := range signatures {
		if signature.start.MatchString(start) {
			return &signatures[i].kind
		}
	}
	return nil
}

// likelyKindOf returns the kind of a file whose start is markup or no text at all, or nil.
func likelyKindOf(head []byte, encodingName string) *fileKind {
	text := decodeHead(head, encodingName)
	switch {
	case htmlStart.Match(text):
		return &fileKind{what: "an HTML page", advice: unread}
	case xmlStart.Match(text):
		return &fileKind{what: "XML", advice: unread}
	case isBinary(text):
		return &binaryKind
	}
	return nil
}

// recordsKindOf returns the kind of a text that a format may take, or nil.
func recordsKindOf(head []byte) *fileKind {
	text := decodeHead(head, "")
	switch {
	case jsonStart.Match(text):
		return &fileKind{what: "JSON text", format: format.JSONLines, compressed: true}
	case csvStart.Match(text):
		return &fileKind{what: "text that looks like CSV", format: "csv", compressed: true}
	}
	return nil
}

// decodeHead is lenient, since a head may end within a character.
func decodeHead(head []byte, encodingName string) []byte {
	c, markSize, err := charsetOf(head, encodingName)
	if err != nil || c.encoding == unicode.UTF8 {
		return head[markSize:]
	}
	text, _ := c.encoding.NewDecoder().Bytes(head[markSize:]) // it replaces what it cannot decode
	return text
}

// isBinary goes by the control characters that no tool separates fields with, which are 5 in 100 bytes of compressed data.
// A few are damage to one record.
func isBinary(text []byte) bool {
	controls := 0
	for _, b := range text {
		if b > '\r' && b < 0x1b {
			controls++
		}
	}
	return controls >= 16 && controls > len(text)/40
}

func (k *fileKind) describe(codecs []string) string {
	what := k.what
	if codecs != nil {
		what += ", compressed with " + strings.Join(codecs, " and ")
	}
	switch {
	case k.format == "":
		return fmt.Sprintf("it is %s: %s", what, k.advice)
	case codecs != nil && !k.compressed:
		return fmt.Sprintf("it is %s: once it is decompressed, --format %s takes it", what, k.format)
	}
	return fmt.Sprintf("it is %s: --format %s takes it", what, k.format)
}
