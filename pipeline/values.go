package pipeline

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// List is several strings. A settings file may give a single one without brackets.
type List []string

// Size is a number of bytes, such as 128MB. As in Hadoop and Spark, a KB is 1,024 bytes.
type Size int64

var sizeText = regexp.MustCompile(`(?i)^(\d+(?:\.\d+)?) *(?:([kmgt])i?)?b?$`)

// UnmarshalText implements [encoding.TextUnmarshaler].
func (s *Size) UnmarshalText(text []byte) error {
	refusal := fmt.Errorf("%q is not a size such as 128MB or 2GB", text)
	parts := sizeText.FindStringSubmatch(strings.TrimSpace(string(text)))
	if parts == nil {
		return refusal
	}
	unit := parts[2]
	if unit != "" {
		unit += "i" // binary
	}
	n, err := humanize.ParseBytes(parts[1] + unit)
	if err != nil || n == 0 || n > math.MaxInt64 {
		return refusal
	}
	*s = Size(n)
	return nil
}

// MarshalText implements [encoding.TextMarshaler].
func (s Size) MarshalText() ([]byte, error) {
	unit := 0
	for ; s > 0 && s%1024 == 0 && unit < 4; unit++ {
		s /= 1024
	}
	return fmt.Appendf(nil, "%d%s", s, [...]string{"B", "KB", "MB", "GB", "TB"}[unit]), nil
}

// Duration is a length of time, such as 30s, 1h30m or 7d.
type Duration time.Duration

var durationText = regexp.MustCompile(`^(?:(\d{1,5})d)?(\d.*)?$`)

// UnmarshalText implements [encoding.TextUnmarshaler].
func (d *Duration) UnmarshalText(text []byte) error {
	refusal := fmt.Errorf("%q is not a duration such as 30s, 5m, 2h or 7d", text)
	parts := durationText.FindStringSubmatch(strings.ReplaceAll(string(text), " ", ""))
	if parts == nil || parts[0] == "" {
		return refusal
	}
	days, _ := strconv.Atoi(parts[1]) // none is 0
	rest, err := time.ParseDuration(cmp.Or(parts[2], "0"))
	total := time.Duration(days)*24*time.Hour + rest
	if err != nil || total < 0 {
		return refusal
	}
	*d = Duration(total)
	return nil
}

// MarshalText implements [encoding.TextMarshaler].
func (d Duration) MarshalText() ([]byte, error) {
	text := time.Duration(d).String()
	for _, zero := range []string{"m0s", "h0m"} {
		if strings.HasSuffix(text, zero) {
			text = text[:len(text)-2]
		}
	}
	return []byte(text), nil
}
