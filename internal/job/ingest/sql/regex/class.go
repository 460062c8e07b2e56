package regex

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// namedClasses are Java's, as members of a class of Go's.
var namedClasses = map[string]string{
	"d": `\d`, "D": `\D`, "w": `\w`, "W": `\W`, "s": `[:space:]`, "S": `[:^space:]`,
	"h": `\t\x{180e}\p{Zs}`, "v": `\n-\r\x{85}\x{2028}\x{2029}`,
}

var (
	propertyPattern = regexp.MustCompile(`^([pP])(?:\{(\w+)\}|([A-Z]))`)
	codePattern     = regexp.MustCompile(`^(?:x([[:xdigit:]]{2})|x\{([[:xdigit:]]{1,6})\}|u([[:xdigit:]]{4}))`)
	posixClasses    = strings.Fields("Lower Upper ASCII Alpha Digit Alnum Punct Graph Print Blank Cntrl XDigit Space")
	casedClasses    = strings.Fields("Lower Upper Ll Lu Lt")
	controls        = map[rune]rune{'t': '\t', 'n': '\n', 'r': '\r', 'f': '\f', 'a': '\a', 'e': 0x1b}
)

// namedClass reads a class such as \d or \p{L} after its backslash. It is empty if none that is supported comes next.
func (t *translator) namedClass() string {
	if members := namedClasses[t.rest[:min(1, len(t.rest))]]; members != "" {
		t.next()
		return members
	}
	parts := propertyPattern.FindStringSubmatch(t.rest)
	if parts == nil {
		return ""
	}
	name := parts[2] + parts[3]
	script, isScript := strings.CutPrefix(name, "Is")
	members := ""
	switch {
	case t.flags.foldCase && slices.Contains(casedClasses, name):
		return ""
	case slices.Contains(posixClasses, name) && parts[1] == "P":
		members = "[:^" + strings.ToLower(name) + ":]"
	case slices.Contains(posixClasses, name):
		members = "[:" + strings.ToLower(name) + ":]"
	case unicode.Categories[name] != nil, isScript && unicode.Scripts[script] != nil:
		members = `\` + parts[1] + "{" + script + "}"
	default:
		return ""
	}
	t.accept(parts[0])
	return members
}

// escapedCharacter reads one character after its backslash.
func (t *translator) escapedCharacter() (rune, error) {
	if parts := codePattern.FindStringSubmatch(t.rest); parts != nil {
		code, _ := strconv.ParseInt(parts[1]+parts[2]+parts[3], 16, 32) // the pattern has checked it
		if utf8.ValidRune(rune(code)) {
			t.accept(parts[0])
			return rune(code), nil
		}
	}
	if t.rest == "" {
		return 0, errors.New("it ends with a backslash")
	}
	c := t.next()
	switch {
	case controls[c] != 0:
		return controls[c], nil
	case c >= '1' && c <= '9', c == 'k':
		return 0, errors.New("backreferences are not supported")
	case c < utf8.RuneSelf && (unicode.IsLetter(c) || c == '0'):
		return 0, fmt.Errorf(`this use of \%c is not supported`, c)
	}
	return c, nil
}

// span spells a range of characters. Java's flag i adds the other case of ASCII letters only.
func (t *translator) span(low, high rune) string {
	spell := func(low, high rune) string { return fmt.Sprintf(`\x{%x}-\x{%x}`, low, high) }
	members := spell(low, high)
	for _, first := range []rune{'a', 'A'} {
		from := max(low, first)
		to := min(high, first+25)
		if t.flags.foldCase && from <= to {
			members += spell(from^0x20, to^0x20)
		}
	}
	return members
}

// class reads a class after its opening bracket.
func (t *translator) class() (string, error) {
	out := "["
	if t.accept("^") {
		out += "^"
	}
	for first := true; first || !t.accept("]"); first = false {
		members, err := t.classMember()
		if err != nil {
			return "", err
		}
		out += members
	}
	return out + "]", nil
}

func (t *translator) classMember() (string, error) {
	ahead := *t
	if ahead.accept(`\`) {
		if members := ahead.namedClass(); members != "" {
			t.rest = ahead.rest
			return members, nil
		}
	}
	low, err := t.classCharacter()
	high := low
	if err == nil && !strings.HasPrefix(t.rest, "-]") && t.accept("-") {
		high, err = t.classCharacter()
	}
	return t.span(low, high), err
}

func (t *translator) classCharacter() (rune, error) {
	switch {
	case t.rest == "":
		return 0, errors.New("a [ is not closed")
	case t.accept("["), t.accept("&&"):
		return 0, errors.New("classes within classes, and their intersections, are not supported")
	case t.accept(`\`):
		return t.escapedCharacter()
	}
	return t.next(), nil
}
