package merge

import (
	"errors"
	"io"
	"regexp"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/millrace-io/millrace/internal/base/fault"
)

// shownSize is how much of a line a message shows.
const shownSize = 60

// FirstLine stands for the first line of a file, less its line ending. It is the zero value for a file with no lines.
type FirstLine struct {
	Hash  uint64
	Start string
}

var numberStart = regexp.MustCompile(`^["' ]*[-+]?\d`)

// StartsWithNumber reports whether the first field starts with a digit, as the name of a column seldom does.
func (l FirstLine) StartsWithNumber() bool { return numberStart.MatchString(l.Start) }

// oftenHasHeader goes by a name's ending, less the codec's.
func oftenHasHeader(ending string) bool {
	return strings.EqualFold(ending, ".csv") || strings.EqualFold(ending, ".tsv")
}

// readFirstLine reads no more than a header may have.
func (l *lines) readFirstLine() (*FirstLine, error) {
	var line []byte
	unit := make([]byte, len(l.newline))
	for len(line) < maxHeaderSize {
		_, err := io.ReadFull(l, unit)
		if errors.Is(err, io.EOF) && len(line) == 0 {
			return &FirstLine{}, nil
		}
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, err
		}
		if string(unit) == l.newline || string(unit) == l.carriageReturn {
			break
		}
		line = append(line, unit...)
	}
	shown := strings.ReplaceAll(string(line), "\x00", "") // which makes most of UTF-16 legible
	return &FirstLine{Hash: xxhash.Sum64(line), Start: fault.Clip(shown, shownSize)}, nil
}
