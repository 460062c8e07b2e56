package record

import (
	"bufio"
	"bytes"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
	"golang.org/x/text/transform"

	"github.com/millrace-io/millrace/internal/base/fault"
)

// charset is an encoding, and what messages call it.
type charset struct {
	name     string
	encoding encoding.Encoding
}

var (
	plainUTF8 = charset{"utf-8", unicode.UTF8}
	utf16BE   = charset{"utf-16be", unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)}
	utf16LE   = charset{"utf-16le", unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)}
)

// byteOrderMarks has UTF-32 ahead of UTF-16, whose mark is the start of its own.
var byteOrderMarks = []struct {
	mark    string
	charset charset
}{
	{"\xef\xbb\xbf", plainUTF8},
	{"\x00\x00\xfe\xff", charset{"utf-32be", utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM)}},
	{"\xff\xfe\x00\x00", charset{"utf-32le", utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM)}},
	{"\xfe\xff", utf16BE},
	{"\xff\xfe", utf16LE},
}

// CheckEncoding refuses an --encoding that is not known. An empty name stands for UTF-8.
func CheckEncoding(name string) error {
	_, err := charsetNamed(name)
	return err
}

func charsetNamed(name string) (charset, error) {
	if name == "" {
		return plainUTF8, nil
	}
	found, err := htmlindex.Get(strings.Replace(strings.ToLower(name), "latin-", "latin", 1))
	if err != nil || found == encoding.Replacement { // which stands for those that the library will not decode
		return charset{}, fault.Settingsf("the encoding %q is not known: --encoding takes names such as utf-8, utf-16le, "+
			"latin1, windows-1252 and shift_jis", name)
	}
	return charset{name, found}, nil
}

// charsetOf returns the encoding of a text, and the size of its byte order mark. A mark wins over the name that was given.
// Where neither settles it, a zero byte in the first character shows UTF-16.
func charsetOf(head []byte, name string) (_ charset, markSize int, _ error) {
	named, err := charsetNamed(name)
	if err != nil {
		return named, 0, err
	}
	for _, m := range byteOrderMarks {
		if bytes.HasPrefix(head, []byte(m.mark)) {
			return m.charset, len(m.mark), nil
		}
	}
	settled := name != "" && !strings.EqualFold(name, "utf-16")
	switch {
	case settled, len(head) < 2:
	case head[0] == 0 && head[1] != 0:
		return utf16BE, 0, nil
	case head[0] != 0 && head[1] == 0:
		return utf16LE, 0, nil
	}
	return named, 0, nil
}

func asUTF8(text *bufio.Reader, name string) (io.Reader, error) {
	head, _ := text.Peek(utf8.UTFMax) // an error comes again with the next read
	c, markSize, err := charsetOf(head, name)
	if err != nil {
		return nil, err
	}
	_, _ = text.Discard(markSize) // it was peeked at
	if c.encoding == unicode.UTF8 {
		return text, nil
	}
	spelt, _ := c.encoding.NewEncoder().Bytes(replacement) // most encodings cannot spell it
	return transform.NewReader(text, &strictDecoder{Transformer: c.encoding.NewDecoder(), name: c.name, replacement: spelt}), nil
}

var replacement = []byte(string(utf8.RuneError))

// strictDecoder fails where the library puts U+FFFD for bytes that it cannot decode.
type strictDecoder struct {
	transform.Transformer
	name        string
	replacement []byte // U+FFFD in the encoding, which a text may well have
	lineEnds    int64
}

func (d *strictDecoder) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	written, read, err = d.Transformer.Transform(dst, src, atEOF)
	decoded := dst[:written]
	genuine := 0
	if len(d.replacement) > 0 {
		genuine = bytes.Count(src[:read], d.replacement)
	}
	if bytes.Count(decoded, replacement) <= genuine {
		d.lineEnds += int64(bytes.Count(decoded, []byte("\n")))
		return written, read, err
	}
	before, _, _ := bytes.Cut(decoded, replacement)
	undecodable := fault.Filef(fault.Corrupt, "it has bytes that are not %s: is it damaged, or does it need another --encoding?", d.name)
	undecodable.Line = d.lineEnds + int64(bytes.Count(before, []byte("\n"))) + 1
	return 0, read, undecodable
}
