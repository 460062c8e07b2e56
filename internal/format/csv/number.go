package csv

import (
	"bytes"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/millrace-io/millrace/internal/format/record"
)

const (
	typographicMinus = "\u2212"

	// groupMarks stand between thousands, whichever the decimal mark is: spaces of several widths, and apostrophes.
	groupMarks = " \u00a0\u202f\u2009'\u2019"
)

// numeral reads numbers as people spell them. Its number is good until the next is read.
type numeral struct {
	record.Number
	plain      []byte // the number as a program spells it, if the text does not
	groupMark  rune   // between its thousands, or 0
	signedLast bool   // its text ends with a bracket or a minus
}

// parsePlain reads a number as a program spells it.
func (n *numeral) parsePlain(text []byte) bool {
	n.groupMark = 0
	n.signedLast = false
	return n.Scan(text) && len(n.Text) == len(text)
}

// parse reads a number that has a certain decimal mark, and may have its thousands apart.
func (n *numeral) parse(text []byte, mark convention) bool {
	if n.parsePlain(text) && (n.Integral || mark != decimalComma) {
		return true
	}
	decimalMark := byte('.')
	otherMark := ','
	if mark == decimalComma {
		decimalMark = ','
		otherMark = '.'
	}
	last := text[len(text)-1]
	text = n.takeSign(text)
	digits := countDigits(text)
	n.plain = append(n.plain, text[:digits]...)
	rest := text[digits:]
	groupMark, _ := utf8.DecodeRune(rest)
	if groupMark != otherMark && !strings.ContainsRune(groupMarks, groupMark) {
		groupMark = 0
	} else if digits < 1 || digits > 3 || text[0] == '0' || !n.takeGroups(&rest, groupMark) {
		return false
	}
	if len(rest) > 0 && rest[0] == decimalMark {
		n.plain = append(n.plain, '.')
		rest = rest[1:]
	} else if len(rest) > 0 && (rest[0]|0x20 != 'e' || groupMark != 0) {
		return false
	}
	n.plain = append(n.plain, rest...)
	ok := n.parsePlain(n.plain) && bytes.IndexByte(rest, '.') < 0
	n.groupMark = groupMark
	n.signedLast = last == ')' || last == '-'
	return ok
}

// takeSign starts the plain spelling, and returns the text without its sign. Accountants write -5 as (5) or 5-.
func (n *numeral) takeSign(text []byte) []byte {
	n.plain = append(n.plain[:0], '-')
	last := len(text) - 1
	switch {
	case text[0] == '-' || text[0] == '+':
		n.plain[0] = text[0]
		return text[1:]
	case bytes.HasPrefix(text, []byte(typographicMinus)):
		return text[len(typographicMinus):]
	case text[0] == '(' && text[last] == ')':
		return text[1:last]
	case text[last] == '-':
		return text[:last]
	}
	n.plain = n.plain[:0]
	return text
}

// takeGroups moves groups of three digits to the plain spelling. In India, those before the last have two.
func (n *numeral) takeGroups(rest *[]byte, groupMark rune) bool {
	isIndian := groupMark == ','
	isUsual := true
	digits := 0
	for {
		r, size := utf8.DecodeRune(*rest)
		if r != groupMark {
			return digits == 3 && (isUsual || isIndian)
		}
		isUsual = isUsual && (digits == 0 || digits == 3)
		isIndian = isIndian && (digits == 0 || digits == 2)
		group := (*rest)[size:]
		digits = countDigits(group)
		if digits == 0 {
			return false
		}
		n.plain = append(n.plain, group[:digits]...)
		*rest = group[digits:]
	}
}

// isCode reports whether the number's spelling may mean more than its value, as 00123, +49301234, 1E5, (1) and 192.168.100.200 do.
func (n *numeral) isCode() bool {
	const longCode = 9 // digits
	text := n.Text
	if !n.Strict && !bytes.HasPrefix(bytes.TrimPrefix(text, []byte("-")), []byte(".")) {
		return true
	}
	if n.Integral {
		return n.signedLast || (n.groupMark == ' ' || n.groupMark == '.') && len(text) >= longCode
	}
	return bytes.IndexByte(text, '.') < 0 && !bytes.ContainsAny(text[1:], "+-")
}

// isKeptBy reports whether a float of 32 or 64 bits, whose value is given, keeps the number.
func (n *numeral) isKeptBy(value float64, size int) bool {
	const alwaysKept = 15 // digits
	if len(n.Text) > alwaysKept && !n.Integral {
		var room [32]byte
		if bytes.Equal(strconv.AppendFloat(room[:0], value, 'f', -1, size), n.Text) {
			return true // as most programs print one, and far quicker to tell
		}
	}
	return n.FitsFloat(size)
}

// isNumber reports whether a text is a number with either decimal mark.
func isNumber(text []byte) bool {
	var n numeral
	return !isLetter(text[0]) && (n.parse(text, decimalPoint) || n.parse(text, decimalComma))
}

// parseWhole is the quick way for the usual integer: up to 18 digits, with no zero or plus before them.
func parseWhole(text []byte) (int64, bool) {
	digits := text
	if text[0] == '-' {
		digits = text[1:]
	}
	if len(digits) == 0 || len(digits) > 18 || digits[0] == '0' && len(digits) > 1 {
		return 0, false
	}
	var value int64
	for _, c := range digits {
		if !isDigit(c) {
			return 0, false
		}
		value = value*10 + int64(c-'0')
	}
	if text[0] == '-' {
		return -value, true
	}
	return value, true
}

// parseNotFinite reads NaN and the infinities.
func parseNotFinite(text []byte) (float64, bool) {
	sign := 1
	if text[0] == '-' {
		sign = -1
	}
	word := bytes.TrimLeft(text, "+-")
	switch {
	case isWord(text, "nan"):
		return math.NaN(), true
	case len(text)-len(word) <= 1 && (isWord(word, "inf") || isWord(word, "infinity")):
		return math.Inf(sign), true
	}
	return 0, false
}

// parseBoolean reads true and false.
func parseBoolean(text []byte) (value, ok bool) {
	if isWord(text, "true") {
		return true, true
	}
	return false, isWord(text, "false")
}

// parseYesOrNo reads the other spellings of a boolean, which do not show by themselves that they are one.
func parseYesOrNo(text []byte) (value, ok bool) {
	if isWord(text, "1") || isWord(text, "t") || isWord(text, "y") || isWord(text, "yes") {
		return true, true
	}
	return false, isWord(text, "0") || isWord(text, "f") || isWord(text, "n") || isWord(text, "no")
}
