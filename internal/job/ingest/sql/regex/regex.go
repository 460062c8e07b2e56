// Package regex runs Java's regular expressions, and SQL's LIKE patterns, on Go's engine, which takes linear time.
//
// It never gives another answer than Java's. A pattern that Go's engine cannot run alike is refused when it is compiled, and a
// text on which the two could differ when it is searched.
package regex

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Regex is a compiled pattern. It is safe for concurrent use.
type Regex struct {
	plain *regexp.Regexp
	// resumed searches from the second character of a text, so that the first is context. It is set if a match can be empty.
	resumed *regexp.Regexp
	// beforeBreak lets the pattern's final $ match before a last line break. It is set if that is the only $.
	beforeBreak *regexp.Regexp

	hasDollar   bool
	hasBoundary bool
}

const lineBreaks = "\n\r\u0085\u2028\u2029"

var (
	errDollar   = fmt.Errorf(`%w: $ on a text that ends with a line break; write \z for the very end`, errors.ErrUnsupported)
	errBoundary = fmt.Errorf(`%w: \b or \B on a text with letters outside ASCII, where versions of Java disagree`, errors.ErrUnsupported)
	errHalf     = fmt.Errorf("%w: an empty match before a character outside the basic plane, which Java would cut in two", errors.ErrUnsupported)
)

// Compile compiles one of Java's regular expressions.
func Compile(pattern string) (*Regex, error) {
	r, err := compile(pattern)
	if err != nil {
		return nil, fmt.Errorf("the regular expression %.100q cannot be used: %w", pattern, err)
	}
	return r, nil
}

func compile(pattern string) (*Regex, error) {
	t := translator{rest: pattern}
	source, err := t.translate()
	if err != nil {
		return nil, err
	}
	tree, err := syntax.Parse(source, syntax.Perl)
	if bad, ok := errors.AsType[*syntax.Error](err); ok {
		return nil, errors.New(bad.Code.String()) // without the translated pattern, which the user never saw
	}
	if repeatsEmpty(tree) {
		return nil, errors.New("it repeats a group that can match nothing")
	}
	r := &Regex{hasDollar: t.dollars > 0, hasBoundary: t.hasBoundary}
	r.plain, err = regexp.Compile(source)
	if err == nil && canBeEmpty(tree) {
		r.resumed, err = regexp.Compile(`\A(?s:..*?)(` + source + `)`)
	}
	if err == nil && t.dollars == 1 && t.endsWithDollar {
		r.beforeBreak, err = regexp.Compile(strings.TrimSuffix(source, `\z`) + `[` + lineBreaks + `]?\z`)
	}
	return r, err
}

func canBeEmpty(tree *syntax.Regexp) bool {
	switch tree.Op {
	case syntax.OpLiteral, syntax.OpCharClass, syntax.OpAnyChar, syntax.OpAnyCharNotNL, syntax.OpNoMatch:
		return false
	case syntax.OpStar, syntax.OpQuest:
		return true
	case syntax.OpRepeat:
		return tree.Min == 0 || canBeEmpty(tree.Sub[0])
	case syntax.OpAlternate:
		return slices.ContainsFunc(tree.Sub, canBeEmpty)
	}
	return !slices.ContainsFunc(tree.Sub, func(sub *syntax.Regexp) bool { return !canBeEmpty(sub) })
}

func repeatsEmpty(tree *syntax.Regexp) bool {
	repeats := tree.Op == syntax.OpStar || tree.Op == syntax.OpPlus || tree.Op == syntax.OpRepeat && tree.Max != 1
	return repeats && canBeEmpty(tree.Sub[0]) || slices.ContainsFunc(tree.Sub, repeatsEmpty)
}

// Groups counts the capturing groups.
func (r *Regex) Groups() int { return r.plain.NumSubexp() }

// check refuses a text on which Java could find other matches.
func (r *Regex) check(text string) error {
	isWideLetter := func(c rune) bool { return c >= utf8.RuneSelf && unicode.In(c, unicode.L, unicode.Nd, unicode.Mn) }
	if r.hasBoundary && strings.ContainsFunc(text, isWideLetter) {
		return errBoundary
	}
	last, _ := utf8.DecodeLastRuneInString(text)
	if r.hasDollar && strings.ContainsRune(lineBreaks, last) {
		return errDollar
	}
	return nil
}

// Match reports whether any part of a text matches.
func (r *Regex) Match(text string) (bool, error) {
	err := r.check(text)
	if errors.Is(err, errDollar) && r.beforeBreak != nil && !strings.HasSuffix(text, "\r\n") {
		return r.beforeBreak.MatchString(text), nil
	}
	return r.plain.MatchString(text), err
}

// Extract returns a group of the first match, or the empty string.
func (r *Regex) Extract(text string, group int) (string, error) {
	if err := r.check(text); err != nil {
		return "", err
	}
	match := r.plain.FindStringSubmatchIndex(text)
	if match == nil {
		return "", nil
	}
	if group < 0 || group > r.Groups() {
		return "", fmt.Errorf("the pattern has no group %d", group)
	}
	return groupOf(text, match, group), nil
}

func groupOf(text string, match []int, group int) string {
	if match[2*group] < 0 {
		return ""
	}
	return text[match[2*group]:match[2*group+1]]
}

// matches finds all matches. Unlike Go, Java finds an empty one right after another match.
func (r *Regex) matches(text string) ([][]int, error) {
	if err := r.check(text); err != nil {
		return nil, err
	}
	if r.resumed == nil {
		return r.plain.FindAllStringSubmatchIndex(text, -1), nil
	}
	var all [][]int
	match := r.plain.FindStringSubmatchIndex(text)
	for match != nil {
		all = append(all, match)
		from := match[1]
		if match[0] == from {
			_, size := utf8.DecodeRuneInString(text[from:])
			if size == 0 {
				break
			}
			if size == utf8.UTFMax {
				return nil, errHalf
			}
			from += size
		}
		match = r.resume(text, from)
	}
	return all, nil
}

func (r *Regex) resume(text string, from int) []int {
	_, size := utf8.DecodeLastRuneInString(text[:from])
	match := r.resumed.FindStringSubmatchIndex(text[from-size:])
	if match == nil {
		return nil
	}
	for i := range match {
		if match[i] >= 0 {
			match[i] += from - size
		}
	}
	return match[2:]
}

// Split cuts a text at each match, into at most limit parts if that is positive.
func (r *Regex) Split(text string, limit int) ([]string, error) {
	matches, err := r.matches(text)
	var parts []string
	start := 0
	for _, match := range matches {
		if len(parts) == limit-1 {
			break
		}
		if match[1] > 0 {
			parts = append(parts, text[start:match[0]])
			start = match[1]
		}
	}
	return append(parts, text[start:]), err
}
