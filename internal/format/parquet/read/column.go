package read

import (
	"io"

	"github.com/millrace-io/millrace/internal/format/parquet/chunk"
)

// columnReader reads a column chunk by rows.
type columnReader struct {
	decoder

	// A row of a repeated column ends only where the next begins, so levels are decoded ahead.
	ahead chunk.Chunk
	at    chunk.Position
}

// reset keeps nothing but the buffers.
func (c *columnReader) reset(l *chunk.Leaf, in *io.SectionReader, start int64) {
	c.ahead.Reset()
	c.at = chunk.Position{}
	c.decoder = c.restart(l, in, start)
}

func (c *columnReader) close() error {
	if c.left > 0 || c.at.Level < c.ahead.Levels {
		return errUneven
	}
	return nil
}

func (c *columnReader) readRows(out *chunk.Chunk, rows int) error {
	if c.MaxRep == 0 {
		return c.decode(out, rows)
	}
	for begun := 0; len(out.Data) < chunk.MaxBatchSize && out.Levels < chunk.MaxBatchSize/4; {
		from := c.at
		for ; c.at.Level < c.ahead.Levels && (begun < rows || c.ahead.Rep[c.at.Level] != 0); c.at.Step(c.Leaf, &c.ahead) {
			if c.ahead.Rep[c.at.Level] == 0 {
				begun++
			} else if begun == 0 {
				return errMidRow
			}
		}
		out.AppendRange(c.Leaf, &c.ahead, from, c.at)
		if begun == rows && (c.at.Level < c.ahead.Levels || c.left == 0) {
			return nil
		}
		c.ahead.Reset()
		c.at = chunk.Position{}
		if err := c.decode(&c.ahead, int(max(min(c.left, int64(rows), maxStep), 1))); err != nil {
			return err
		}
	}
	return chunk.ErrHugeRows
}
