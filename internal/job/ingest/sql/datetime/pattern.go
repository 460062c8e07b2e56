package datetime

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"
)

// Pattern is a compiled pattern, such as yyyy-MM-dd. It is safe for concurrent use.
type Pattern struct {
	text     string
	elements []element
}

// element is a run of one letter, some literal text, or an optional section.
type element struct {
	letter   byte
	count    int
	literal  string
	optional []element
}

// longestRuns has the letters that are supported, and how often each may be repeated.
var longestRuns = map[byte]int{
	'y': 6, 'M': 4, 'L': 4, 'd': 2, 'D': 3, 'H': 2, 'h': 2, 'K': 2, 'k': 2, 'm': 2, 's': 2, 'S': 9, 'a': 1,
	'E': 4, 'Q': 2, 'q': 2, 'X': 5, 'x': 5, 'Z': 5, 'V': 2,
}

const (
	maxPatternSize   = 1000
	formatOnlyLetter = "EQq"
)

// CompileFormat compiles a pattern for [Pattern.Format].
func CompileFormat(text string) (*Pattern, error) { return compile(text, "") }

// CompileParse compiles a pattern for [Pattern.Parse].
func CompileParse(text string) (*Pattern, error) { return compile(text, formatOnlyLetter) }

func compile(text, refused string) (*Pattern, error) {
	if len(text) > maxPatternSize {
		return nil, fmt.Errorf("the datetime pattern is longer than %d bytes", maxPatternSize)
	}
	s := scanner{rest: text}
	elements, err := s.elements(refused)
	if err == nil && s.rest != "" {
		err = errors.New("it has a ] with no [")
	}
	if err != nil {
		return nil, fmt.Errorf("the datetime pattern %q cannot be used: %w", text, err)
	}
	return &Pattern{text: text, elements: elements}, nil
}

// elements reads up to the end of the pattern, or of the optional section.
func (s *scanner) elements(refused string) ([]element, error) {
	var all []element
	for s.rest != "" && s.rest[0] != ']' {
		var next element
		var err error
		first := s.rest[0]
		switch {
		case s.accept("["):
			next.optional, err = s.elements(refused)
			s.accept("]")
		case s.accept("'"):
			next.literal, err = s.quoted()
		case first|0x20 >= 'a' && first|0x20 <= 'z':
			next.letter = first
			next.count = len(s.take(len(s.rest) - len(strings.TrimLeft(s.rest, s.rest[:1]))))
			err = next.check(refused)
		case strings.IndexByte("{}#", first) >= 0:
			err = fmt.Errorf("%c is reserved; put it in single quotes", first)
		default:
			_, size := utf8.DecodeRuneInString(s.rest)
			next.literal = s.take(size)
		}
		if err != nil {
			return nil, err
		}
		all = append(all, next)
	}
	return all, nil
}

func (s *scanner) quoted() (string, error) {
	var pieces []string
	for more := true; more; more = s.accept("'") {
		piece, rest, closed := strings.Cut(s.rest, "'")
		if !closed {
			return "", errors.New("a quote is not closed")
		}
		pieces = append(pieces, piece)
		s.rest = rest
	}
	return cmp.Or(strings.Join(pieces, "'"), "'"), nil
}

func (e element) check(refused string) error {
	run := strings.Repeat(string(e.letter), e.count)
	switch {
	case e.letter == 'Y':
		return errors.New("the week-based year Y is not supported; the year is y")
	case e.count > longestRuns[e.letter], run == "V", run == "ZZZZ":
		return fmt.Errorf("%s is not supported; put letters that stand for themselves in single quotes", run)
	case strings.IndexByte(refused, e.letter) >= 0:
		return fmt.Errorf("%s can be formatted, but not parsed", run)
	}
	return nil
}

func (e element) isMonthName() bool { return (e.letter == 'M' || e.letter == 'L') && e.count > 2 }

// name shortens that of a month or a day, unless the letter is there four times.
func (e element) name(full string) string {
	if e.count < 4 {
		return full[:3]
	}
	return full
}

// offsetStyle is how an offset from UTC is spelled.
type offsetStyle struct {
	zero            string
	separator       string
	optionalMinutes bool
	seconds         bool
}

func (e element) offsetStyle() offsetStyle {
	if e.letter == 'Z' && e.count < 4 {
		return offsetStyle{zero: "+0000"}
	}
	style := offsetStyle{zero: "Z", optionalMinutes: e.count == 1, seconds: e.count > 3}
	if e.count == 3 || e.count == 5 {
		style.separator = ":"
	}
	if e.letter == 'x' {
		style.zero = "+00"
		if !style.optionalMinutes {
			style.zero += style.separator + "00"
		}
	}
	return style
}
