package compression

import (
	"errors"
	"io"

	"github.com/pierrec/lz4/v4"
)

const legacyLZ4Magic = "\x02\x21\x4c\x18"

func newLZ4Reader(in io.Reader, _ int64) (io.Reader, error) {
	return lz4.NewReader(&legacyGuard{in: in}), nil
}

// legacyGuard refuses empty legacy frames. The library reads each magic number by itself, and calls itself again for every one
// in a row, so some megabytes of them would overflow the stack and end the process.
type legacyGuard struct {
	in         io.Reader
	afterMagic bool
}

func (g *legacyGuard) Read(p []byte) (int, error) {
	if len(p) != len(legacyLZ4Magic) {
		g.afterMagic = false
		return g.in.Read(p)
	}
	n, err := io.ReadFull(g.in, p)
	isMagic := string(p[:n]) == legacyLZ4Magic
	if isMagic && g.afterMagic {
		return 0, errors.New("a legacy frame is empty")
	}
	g.afterMagic = isMagic
	return n, err
}
