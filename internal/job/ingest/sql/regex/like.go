package regex

import (
	"fmt"
	"regexp"
	"strings"
)

// Like compiles a pattern of LIKE into the test of a whole text.
func Like(pattern string, escape rune) (func(string) bool, error) {
	core := strings.Trim(pattern, "%")
	if escape != '%' && !strings.ContainsAny(core, "%_"+string(escape)) {
		return literalTest(core, strings.HasPrefix(pattern, "%"), strings.HasSuffix(pattern, "%")), nil
	}
	var source strings.Builder
	escaped := false
	for _, c := range pattern {
		switch {
		case escaped && c != '%' && c != '_' && c != escape:
			return nil, fmt.Errorf("in the pattern %.100q, %c may only come before %%, _ or itself", pattern, escape)
		case escaped:
			source.WriteString(regexp.QuoteMeta(string(c)))
			escaped = false
		case c == escape:
			escaped = true
		case c == '%':
			source.WriteString(".*")
		case c == '_':
			source.WriteString(".")
		default:
			source.WriteString(regexp.QuoteMeta(string(c)))
		}
	}
	if escaped {
		return nil, fmt.Errorf("the pattern %.100q ends with its escape character", pattern)
	}
	compiled, err := regexp.Compile(`(?s)\A` + source.String() + `\z`)
	if err != nil {
		return nil, err
	}
	return compiled.MatchString, nil
}

func literalTest(core string, anyBefore, anyAfter bool) func(string) bool {
	switch {
	case anyBefore && anyAfter:
		return func(text string) bool { return strings.Contains(text, core) }
	case anyBefore:
		return func(text string) bool { return strings.HasSuffix(text, core) }
	case anyAfter:
		return func(text string) bool { return strings.HasPrefix(text, core) }
	}
	return func(text string) bool { return text == core }
}
