package regex

import (
	"fmt"
	"strings"
)

// piece is some literal text of a replacement, or a group.
type piece struct {
	literal string
	group   int // -1 for literal text
}

// Replace replaces each match. In the replacement, $1 and ${name} stand for groups, and a backslash escapes a character.
// It returns tooLarge once the result is past a size.
func (r *Regex) Replace(text, replacement string, size int, tooLarge error) (string, error) {
	matches, err := r.matches(text)
	if len(matches) == 0 {
		return text, err
	}
	pieces, err := r.pieces(replacement)
	if err != nil {
		return "", err
	}
	var out strings.Builder
	start := 0
	for _, match := range matches {
		out.WriteString(text[start:match[0]])
		start = match[1]
		for _, p := range pieces {
			out.WriteString(p.literal)
			if p.group >= 0 {
				out.WriteString(groupOf(text, match, p.group))
			}
			if out.Len() > size {
				return "", tooLarge
			}
		}
	}
	out.WriteString(text[start:])
	return out.String(), nil
}

// CheckReplacement refuses a replacement that would fail on the first match.
func (r *Regex) CheckReplacement(replacement string) error {
	_, err := r.pieces(replacement)
	return err
}

func (r *Regex) pieces(replacement string) ([]piece, error) {
	var pieces []piece
	for rest := replacement; rest != ""; {
		next := piece{group: -1}
		special := strings.IndexAny(rest, `\$`)
		switch {
		case special < 0:
			next.literal = rest
			rest = ""
		case special > 0:
			next.literal = rest[:special]
			rest = rest[special:]
		case rest[0] == '\\' && len(rest) > 1:
			next.literal = rest[1:2]
			rest = rest[2:]
		default:
			next.group, rest = r.groupReference(rest[1:])
			if next.group < 0 {
				return nil, fmt.Errorf(`the replacement %.40q names a group that the pattern lacks, or has a bare $ or \`, replacement)
			}
		}
		pieces = append(pieces, next)
	}
	return pieces, nil
}

// groupReference reads what follows a $: a name in braces, or as many digits as still make the number of a group.
func (r *Regex) groupReference(text string) (group int, rest string) {
	name, after, closed := strings.Cut(text, "}")
	if closed && strings.HasPrefix(name, "{") {
		return r.plain.SubexpIndex(name[1:]), after
	}
	group = -1
	for text != "" && text[0]-'0' < 10 {
		longer := max(group, 0)*10 + int(text[0]-'0')
		if longer > r.Groups() {
			break
		}
		group = longer
		text = text[1:]
	}
	return group, text
}
