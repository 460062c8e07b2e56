package format

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

// BadLimit is how many bad records a file, or a batch of a stream, may have.
type BadLimit struct {
	Count   int64   `json:"count,omitempty"`
	Percent float64 `json:"percent,omitempty"` // of all records; if it is set, Count is not
}

// ParseBadLimit reads a count such as 100, or a share such as 0.5%. It returns nil for no text.
func ParseBadLimit(text string) (*BadLimit, error) {
	if text == "" {
		return nil, nil
	}
	number, isShare := strings.CutSuffix(strings.TrimSpace(text), "%")
	if isShare {
		percent, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
		if err == nil && percent >= 0 && percent <= 100 {
			return &BadLimit{Percent: percent}, nil
		}
	} else if count, err := strconv.ParseInt(number, 10, 64); err == nil && count >= 0 {
		return &BadLimit{Count: count}, nil
	}
	return nil, fmt.Errorf("max-bad-records is %q, and must be a count such as 100 or a share such as 0.5%%", text)
}

// IsCount reports whether the limit can be known to be passed before all records are read.
func (l *BadLimit) IsCount() bool { return l != nil && l.Percent == 0 }

// Excess says so if some records are past the limit, and is empty otherwise. A nil limit allows any number.
func (l *BadLimit) Excess(t Tally) string {
	if l == nil {
		return ""
	}
	bad := humanize.Comma(t.Bad())
	total := t.Bad() + t.Good
	switch {
	case l.IsCount() && t.Bad() > l.Count:
		return fmt.Sprintf("%s or more of the records are bad, and --max-bad-records (max_bad_records) allows %d", bad, l.Count)
	case !l.IsCount() && float64(t.Bad())*100 > l.Percent*float64(total):
		return fmt.Sprintf("%s of %s records are bad, and --max-bad-records (max_bad_records) allows %v%%", bad, humanize.Comma(total), l.Percent)
	}
	return ""
}
