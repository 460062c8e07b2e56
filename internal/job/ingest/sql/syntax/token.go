package syntax

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
)

type tokenKind int

const (
	endToken tokenKind = iota
	wordToken
	quotedToken // a name in backticks
	stringToken
	numberToken
	symbolToken
)

type token struct {
	kind       tokenKind
	text       string // with quotes and escapes resolved
	start, end int
}

var (
	numberPattern = regexp.MustCompile(`^(?:\d+\.?\d*|\.\d+)(?i:e[+-]?\d+)?(?i:bd|[lsyfd])?`)
	wordPattern   = regexp.MustCompile(`^[\pL\pN_]+`)
	symbolPattern = regexp.MustCompile(`^(?:<=>|<=|>=|<>|!=|==|\|\||::|[-+*/%=<>!~&|^(),.\[\]:])`)
)

// tokenize cuts a text into tokens, of which the last is the end.
func tokenize(text string) []token {
	var tokens []token
	at := skipSpace(text, 0)
	for at < len(text) {
		next := readToken(text, at)
		tokens = append(tokens, next)
		at = skipSpace(text, next.end)
	}
	return append(tokens, token{start: at, end: at})
}

func skipSpace(text string, at int) int {
	for {
		rest := strings.TrimLeftFunc(text[at:], unicode.IsSpace)
		at = len(text) - len(rest)
		switch {
		case strings.HasPrefix(rest, "--"):
			length := strings.IndexAny(rest, "\r\n")
			if length < 0 {
				return len(text)
			}
			at += length
		case strings.HasPrefix(rest, "/*"):
			at = skipComment(text, at)
		default:
			return at
		}
	}
}

// skipComment passes a comment, and those in it.
func skipComment(text string, start int) int {
	open := 0
	for at := start; at+1 < len(text); at++ {
		switch text[at : at+2] {
		case "/*":
			open++
			at++
		case "*/":
			open--
			at++
		}
		if open == 0 {
			return at + 1
		}
	}
	panic(errorAt(start, "the comment is not closed"))
}

func readToken(text string, at int) token {
	rest := text[at:]
	switch {
	case rest[0] == '`':
		return readQuoted(text, at, quotedToken)
	case rest[0] == '\'' || rest[0] == '"':
		return readQuoted(text, at, stringToken)
	case len(rest) > 1 && rest[0]|0x20 == 'r' && (rest[1] == '\'' || rest[1] == '"'):
		raw, _, closed := strings.Cut(rest[2:], rest[1:2])
		if !closed {
			panic(errorAt(at, "the quote is not closed"))
		}
		return token{kind: stringToken, text: raw, start: at, end: at + len(raw) + 3}
	}
	found := func(kind tokenKind, spelled string) token {
		return token{kind: kind, text: spelled, start: at, end: at + len(spelled)}
	}
	number := numberPattern.FindString(rest)
	if number != "" && !wordPattern.MatchString(rest[len(number):]) {
		return found(numberToken, number)
	}
	if word := wordPattern.FindString(rest); word != "" {
		return found(wordToken, word)
	}
	if symbol := symbolPattern.FindString(rest); symbol != "" {
		return found(symbolToken, symbol)
	}
	panic(errorAt(at, "the character %.1q has no meaning here; put a name that has it in backticks", rest))
}

// readQuoted reads up to the closing quote. A doubled quote stands for one.
func readQuoted(text string, start int, kind tokenKind) token {
	quote := text[start]
	var value strings.Builder
	for at := start + 1; at < len(text); {
		switch {
		case text[at] == '\\' && kind == stringToken && at+1 < len(text):
			meaning, length := unescape(text[at:])
			value.WriteString(meaning)
			at += length
		case text[at] != quote:
			value.WriteByte(text[at])
			at++
		case at+1 < len(text) && text[at+1] == quote:
			value.WriteByte(quote)
			at += 2
		default:
			return token{kind: kind, text: value.String(), start: start, end: at + 1}
		}
	}
	panic(errorAt(start, "the quote is not closed"))
}

var (
	unitsPattern = regexp.MustCompile(`^(?:\\u[[:xdigit:]]{4})+`)
	codePattern  = regexp.MustCompile(`^\\(?:U[[:xdigit:]]{8}|[01][0-7]{2})`)
	escapes      = map[byte]string{'0': "\x00", 'b': "\b", 'n': "\n", 'r': "\r", 't': "\t", 'Z': "\x1a", '%': `\%`, '_': `\_`}
)

// unescape reads the escape with which a text starts.
func unescape(text string) (meaning string, length int) {
	if run := unitsPattern.FindString(text); run != "" {
		var units []uint16
		for _, digits := range strings.Split(run, `\u`)[1:] {
			unit, _ := strconv.ParseUint(digits, 16, 16) // the pattern has checked it
			units = append(units, uint16(unit))
		}
		return string(utf16.Decode(units)), len(run)
	}
	if code := codePattern.FindString(text); code != "" {
		character, _, _, err := strconv.UnquoteChar(code, 0)
		if err == nil {
			return string(character), len(code)
		}
	}
	return cmp.Or(escapes[text[1]], text[1:2]), 2
}
