package partition

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// maxRecent bounds the requests of a listing that is meant to be cheap.
const maxRecent = 2000

// Recent returns the folders that a pattern such as yyyy/MM/dd gives for the times within a look-back, and the one
// after, for a writer whose clock is ahead. Text before an "=" is a key, and needs no quotes.
func Recent(text string, now time.Time, lookBack time.Duration) ([]string, error) {
	levels := strings.Split(text, "/")
	for i, level := range levels {
		if strings.Trim(level, ".'") == "" || level != "*" && strings.Contains(level, "*") {
			return nil, fmt.Errorf("the date pattern %s is not a path such as yyyy/MM/dd, dt=yyyyMMdd/HH or */yyyy/MM", text)
		}
		if key, value, keyed := strings.Cut(level, "="); keyed && !strings.Contains(key, "'") {
			levels[i] = "'" + key + "'=" + value
		}
	}
	p, err := parsePattern(strings.Join(levels, "/"))
	if err != nil {
		return nil, err
	}
	if p.step < 3600 && !strings.Contains(text, "H") {
		return nil, fmt.Errorf("the date pattern %s has minutes or seconds but no hour: the month is MM", text)
	}
	step := time.Duration(p.step) * time.Second
	if lookBack/step > maxRecent {
		return nil, fmt.Errorf("a look-back of %s covers more than %d steps of the pattern %s: shorten the one or the other", lookBack, maxRecent, text)
	}
	var folders []string
	end := now.Add(step)
	for t := now.Add(-lookBack); ; t = t.Add(step / 4) { // a day can have 23 hours
		if t.After(end) {
			t = end
		}
		folders = append(folders, string(p.append(nil, t)))
		if t.Equal(end) {
			slices.Sort(folders)
			return slices.Compact(folders), nil
		}
	}
}
