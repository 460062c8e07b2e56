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
	if m := sizeText.FindStringSubmatch(strings.TrimSpace(string(text))); m != nil {
		if m[2] != "" {
			m[2] += "i"
		}
		if n, err := humanize.ParseBytes(m[1] + m[2]); err == nil && n > 0 && n <= math.MaxInt64 {
			*s = Size(n)
			return nil
		}
	}
	return fmt.Errorf("%q is not a size such as 128MB or 2GB", text)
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
	if m := durationText.FindStringSubmatch(strings.ReplaceAll(string(text), " ", "")); m != nil && m[0] != "" {
		days, _ := strconv.Atoi(m[1]) // none is 0
		rest, err := time.ParseDuration(cmp.Or(m[2], "0"))
		if total := time.Duration(days)*24*time.Hour + rest; err == nil && total >= 0 {
			*d = Duration(total)
			return nil
		}
	}
	return fmt.Errorf("%q is not a duration such as 30s, 5m, 2h or 7d", text)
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
