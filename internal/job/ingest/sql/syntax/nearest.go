package syntax

import (
	"fmt"
	"math"
	"strings"
)

// Suggest words the nearest of some names to a misspelt one, to follow a message. It is empty if there are no names.
func Suggest(misspelt string, names []string) string {
	if len(names) == 0 {
		return ""
	}
	wanted := []rune(strings.ToLower(misspelt))
	nearest := ""
	least := math.MaxInt
	for _, name := range names {
		edits := distance(wanted, []rune(strings.ToLower(name)))
		if edits < least {
			nearest = name
			least = edits
		}
	}
	return fmt.Sprintf("; the nearest is %q", nearest)
}

// distance counts the characters to add, drop or change to make one name of another.
func distance(a, b []rune) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range a {
		diagonal := row[0]
		row[0] = i + 1
		for j := range b {
			changed := diagonal
			if a[i] != b[j] {
				changed++
			}
			diagonal = row[j+1]
			row[j+1] = min(changed, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
