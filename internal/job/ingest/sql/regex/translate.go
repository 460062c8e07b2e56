package regex

import (
	"errors"
	"regexp"
	"strings"
	"unicode/utf8"
)

// translator rewrites a pattern of Java's as one of Go's. It spells out every character and class, so that none is left to
// Go's own reading of flags and escapes.
type translator struct {
	rest  string
	flags flags
	outer []flags // of the groups that are open

	dollars        int
	endsWithDollar bool
	hasBoundary    bool
}

type flags struct{ foldCase, dotAll bool }

var (
	quantifierPattern = regexp.MustCompile(`^(?:[*+?]|\{(?:0|[1-9]\d*)(?:,(?:0|[1-9]\d*)?)?\})[?+]?`)
	flagsPattern      = regexp.MustCompile(`^\?([is]*)(?:-([is]*))?([:)])`)
	groupNamePattern  = regexp.MustCompile(`^\?<[a-zA-Z][a-zA-Z0-9]*>`)
)

func (t *translator) accept(prefix string) bool {
	rest, found := strings.CutPrefix(t.rest, prefix)
	t.rest = rest
	return found
}

func (t *translator) next() rune {
	c, size := utf8.DecodeRuneInString(t.rest)
	t.rest = t.rest[size:]
	return c
}

func (t *translator) translate() (string, error) {
	var out strings.Builder
	for t.rest != "" {
		piece, err := t.piece()
		if err != nil {
			return "", err
		}
		out.WriteString(piece)
	}
	return out.String(), nil
}

func (t *translator) piece() (string, error) {
	if quantifier := quantifierPattern.FindString(t.rest); quantifier != "" {
		if len(quantifier) > 1 && strings.HasSuffix(quantifier, "+") {
			return "", errors.New("possessive quantifiers are not supported")
		}
		t.accept(quantifier)
		return quantifier, nil
	}
	c := t.next()
	switch c {
	case '|', '^':
		return string(c), nil
	case '$':
		return t.dollar(), nil
	case '.':
		if t.flags.dotAll {
			return `(?s:.)`, nil
		}
		return `[^` + lineBreaks + `]`, nil
	case '(':
		return t.openGroup()
	case ')':
		if len(t.outer) == 0 {
			return "", errors.New("it has a ) with no (")
		}
		t.flags = t.outer[len(t.outer)-1]
		t.outer = t.outer[:len(t.outer)-1]
		return ")", nil
	case '{':
		return "", errors.New(`it has a { that starts no count; write \{ for the character`)
	case '[':
		return t.class()
	case '\\':
		return t.escape()
	}
	return "[" + t.span(c, c) + "]", nil
}

func (t *translator) dollar() string {
	t.dollars++
	t.endsWithDollar = t.rest == ""
	return `\z`
}

func (t *translator) openGroup() (string, error) {
	name := groupNamePattern.FindString(t.rest)
	if name != "" || !strings.HasPrefix(t.rest, "?") {
		t.accept(name)
		t.outer = append(t.outer, t.flags)
		return "(" + name, nil
	}
	parts := flagsPattern.FindStringSubmatch(t.rest)
	if parts == nil {
		return "", errors.New("lookahead, lookbehind, atomic groups and flags other than i and s are not supported")
	}
	t.accept(parts[0])
	opening := ""
	if parts[3] == ":" {
		t.outer = append(t.outer, t.flags)
		opening = "(?:"
	} else if quantifierPattern.MatchString(t.rest) {
		return "", errors.New("a quantifier follows flags")
	}
	isOn := func(was bool, flag string) bool {
		return (was || strings.Contains(parts[1], flag)) && !strings.Contains(parts[2], flag)
	}
	t.flags = flags{foldCase: isOn(t.flags.foldCase, "i"), dotAll: isOn(t.flags.dotAll, "s")}
	return opening, nil
}

// escape reads what follows a backslash outside a class.
func (t *translator) escape() (string, error) {
	switch {
	case t.accept("A"):
		return `\A`, nil
	case t.accept("z"):
		return `\z`, nil
	case t.accept("Z"):
		return t.dollar(), nil
	case strings.HasPrefix(t.rest, "b"), strings.HasPrefix(t.rest, "B"):
		t.hasBoundary = true
		return `\` + string(t.next()), nil
	case t.accept("Q"):
		quoted, rest, _ := strings.Cut(t.rest, `\E`)
		t.rest = rest
		var out strings.Builder
		for _, c := range quoted {
			out.WriteString("[" + t.span(c, c) + "]")
		}
		return out.String(), nil
	}
	if members := t.namedClass(); members != "" {
		return "[" + members + "]", nil
	}
	c, err := t.escapedCharacter()
	return "[" + t.span(c, c) + "]", err
}
