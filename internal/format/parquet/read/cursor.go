package read

import (
	"bytes"
	"io"

	"github.com/apache/arrow-go/v18/parquet"

	"github.com/millrace-io/millrace/internal/format/parquet/chunk"
	"github.com/millrace-io/millrace/internal/format/parquet/thrift"
)

// maxDeltaStep bounds what one step through a page of DELTA_BYTE_ARRAY gives, if each value is as long as the page.
const maxDeltaStep = 32 << 20

// cursor is a scanner's place in one column chunk.
type cursor struct {
	decoder
	meter   *meter
	pending chunk.Chunk // decoded, and in no batch yet
	begun   int         // how many rows start in it

	rowWeight, rowLevels float64 // of a row, on average
	pageMemory           int64
}

func (c *cursor) reset(l *chunk.Leaf, in *io.SectionReader, start int64) {
	c.pending.Reset()
	*c = cursor{decoder: c.restart(l, in, start), pending: c.pending}
}

// admitPage accounts for a page. Its buffers are those of the page before, unless it is a dictionary.
func (c *cursor) admitPage(h *header) error {
	if h.hasObsoleteLevels(c.Leaf) {
		return errObsoleteLevels
	}
	memory := int64(h.size + h.stored)
	if h.kind == thrift.DictionaryPage {
		return c.meter.addPage(h.size, memory+16*int64(h.count))
	}
	growth := max(memory-c.pageMemory, 0)
	c.pageMemory += growth
	return c.meter.addPage(h.size, growth)
}

// wholeRows counts the pending rows. One of a repeated column ends only where the next begins.
func (c *cursor) wholeRows() int {
	if c.MaxRep == 0 || c.left == 0 {
		return c.begun
	}
	return max(c.begun-1, 0)
}

func (c *cursor) isDone() bool { return c.left == 0 && c.inPage == 0 && c.begun == 0 }

// fill decodes until it has a number of rows, or has at least one and is past a budget.
func (c *cursor) fill(rows int, budget int64) error {
	for c.left > 0 && c.wholeRows() < rows {
		before := c.pending.Weight()
		if before >= budget && c.wholeRows() > 0 {
			break
		}
		if err := c.step(rows, max(budget-before, budget/4)); err != nil {
			return err
		}
		after := c.pending.Weight()
		if c.wholeRows() == 0 {
			if err := c.meter.checkRow(after); err != nil {
				return err
			}
		}
		if excess := after - max(before, budget); excess > 0 {
			if err := c.meter.addExcess(excess); err != nil {
				return err
			}
		}
	}
	if c.wholeRows() == 0 {
		return errUneven
	}
	return nil
}

// step decodes levels of one page, toward a number of rows and in about some room.
func (c *cursor) step(rows int, room int64) error {
	if err := c.nextPage(); err != nil {
		return err
	}
	levels := min(int64(c.inPage), c.left, c.levelsIn(room))
	if c.MaxRep == 0 {
		levels = min(levels, int64(rows-c.begun))
		c.begun += int(levels)
		return c.decode(&c.pending, int(levels))
	}
	const leastLevels = 64
	levels = int64(min(float64(levels), float64(rows+1-c.begun)*c.rowLevels+leastLevels))
	from := c.pending.Levels
	if err := c.decode(&c.pending, int(levels)); err != nil {
		return err
	}
	if c.pending.Rep[0] != 0 {
		return errMidRow
	}
	c.begun += bytes.Count(c.pending.Rep[from:], []byte{0})
	return nil
}

// levelsIn guesses how many levels of the present page fit some room. It is at least 1.
func (c *cursor) levelsIn(room int64) int64 {
	width := c.Width
	page := &c.pages.header
	switch e := parquet.Encodings; {
	case width > 0:
	case page.encoding == e.DeltaByteArray:
		width = len(c.values.last) + page.size/page.count
		return min(room/int64(width+8), int64(maxDeltaStep/(len(c.page)+1))) + 1
	case c.values.dictionary != nil && (page.encoding == e.PlainDict || page.encoding == e.RLEDict):
		dictionary := c.values.dictionary
		width = max(len(dictionary.Data)/max(dictionary.Count, 1), dictionary.Longest/overshoot)
	default:
		width = page.size / page.count
	}
	return room/int64(width+8) + 1
}

// take moves the first pending rows to an empty chunk.
func (c *cursor) take(out *chunk.Chunk, rows int) {
	empty := *out
	*out = c.pending
	c.pending = empty
	c.begun -= rows
	out.MoveTail(c.Leaf, c.begun, &c.pending)
	c.rowWeight = float64(out.Weight()) / float64(rows)
	c.rowLevels = float64(out.Levels) / float64(rows)
}
