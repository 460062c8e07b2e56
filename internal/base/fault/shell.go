package fault

import (
	"regexp"
	"strings"
)

var plainWord = regexp.MustCompile(`^[\w./=%:-]+$`)

// ShellWord quotes text for a command that is shown to the user.
func ShellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
