package csv

import (
	"bytes"
	"errors"
	"unicode/utf8"
)

// noQuote is the quote of a dialect that has none. No cell can start with it.
const noQuote = '\n'

// dialect is how a file marks its cells.
type dialect struct {
	delimiter, quote byte
	padded           bool // the spaces around a cell are not part of it
}

// cell is the text between two delimiters, without its quotes.
type cell struct {
	text   []byte
	quoted bool
}

var (
	errUnclosedQuote = errors.New("a cell opens a quote and does not close it; if quotes are plain text in this file, use --quote none")
	errAfterQuote    = errors.New("a cell goes on after its closing quote: a quote inside quotes must be doubled; " +
		"if quotes are plain text in this file, use --quote none")
)

// skipSpaces returns where the spaces end that may stand between a quote and a delimiter.
func (d dialect) skipSpaces(text []byte, at int) int {
	for at < len(text) && text[at] == ' ' && d.delimiter != ' ' {
		at++
	}
	return at
}

// closingQuote returns where the quote is that closes the one at open, or -1, and whether doubled quotes lie between them.
func (d dialect) closingQuote(text []byte, open int) (at int, doubled bool) {
	for at = open + 1; ; at += 2 {
		distance := bytes.IndexByte(text[at:], d.quote)
		if distance < 0 {
			return -1, doubled
		}
		at += distance
		if at+1 == len(text) || text[at+1] != d.quote {
			return at, doubled
		}
		doubled = true
	}
}

// cutter cuts records into cells, and reuses its buffers.
type cutter struct {
	dialect
	cells     []cell
	unescaped []byte
}

// cut keeps the first cells of a record, up to a number, and returns how many it has in all. They are good until the next call.
func (c *cutter) cut(record []byte, most int) (count int, err error) {
	c.cells = c.cells[:0]
	c.unescaped = c.unescaped[:0]
	for at := 0; at <= len(record); count++ {
		var next cell
		start := c.skipSpaces(record, at)
		if start < len(record) && record[start] == c.quote {
			next, at, err = c.quotedCell(record, start)
			if err != nil {
				return count, err
			}
		} else {
			length := bytes.IndexByte(record[at:], c.delimiter)
			if length < 0 {
				length = len(record) - at
			}
			next.text = record[at : at+length]
			if c.padded {
				next.text = bytes.Trim(next.text, " ")
			}
			at += length
		}
		at++
		if count < most {
			c.cells = append(c.cells, next)
		}
	}
	return count, nil
}

// quotedCell returns the cell that a quote opens, and where it ends.
func (c *cutter) quotedCell(record []byte, open int) (cell, int, error) {
	closing, doubled := c.closingQuote(record, open)
	if closing < 0 {
		return cell{}, 0, errUnclosedQuote
	}
	end := c.skipSpaces(record, closing+1)
	if end < len(record) && record[end] != c.delimiter {
		return cell{}, 0, errAfterQuote
	}
	text := record[open+1 : closing]
	if doubled {
		text = c.unescape(text)
	}
	return cell{text: text, quoted: true}, end, nil
}

// unescape makes one quote of each two.
func (c *cutter) unescape(text []byte) []byte {
	start := len(c.unescaped)
	for {
		at := bytes.IndexByte(text, c.quote)
		if at < 0 {
			c.unescaped = append(c.unescaped, text...)
			return c.unescaped[start:]
		}
		c.unescaped = append(c.unescaped, text[:at+1]...)
		text = text[at+2:]
	}
}

// trim takes white space off both ends.
func trim(text []byte) []byte {
	if len(text) > 0 && isVisibleASCII(text[0]) && isVisibleASCII(text[len(text)-1]) {
		return text
	}
	return bytes.TrimSpace(text)
}

func isVisibleASCII(c byte) bool { return c > ' ' && c < utf8.RuneSelf }

func isDigit(c byte) bool { return c-'0' <= 9 }

func isLetter(c byte) bool { return (c|0x20)-'a' < 26 }

// countDigits returns how many digits a text starts with.
func countDigits(text []byte) int {
	count := 0
	for count < len(text) && isDigit(text[count]) {
		count++
	}
	return count
}

// isWord reports whether a text is an ASCII word, which is given in lower case, in any letter case.
func isWord(text []byte, word string) bool {
	if len(text) != len(word) {
		return false
	}
	for i, c := range text {
		if c != word[i] && (!isLetter(c) || c|0x20 != word[i]) {
			return false
		}
	}
	return true
}
