package parquet

import (
	"encoding/binary"
	"math/bits"

	"github.com/zeebo/xxh3"

	"github.com/millrace-io/millrace/internal/data/column"
)

// Checksum sums up the levels and the values of rows, wherever their batches end.
type Checksum struct {
	anyOrder bool
	rows     int64
	streams  []xxh3.Hasher // three for each column
	total    uint64        // of the rows' own sums, if their order does not count
	scratch  []uint64
}

// NewChecksum starts a checksum, which with anyOrder is the same for any order of the rows.
func NewChecksum(anyOrder bool) *Checksum { return &Checksum{anyOrder: anyOrder} }

// Sum returns the number of rows and their checksum.
func (s *Checksum) Sum() (rows int64, sum uint64) {
	sum = s.total
	for i := range s.streams {
		sum = mix(sum, s.streams[i].Sum64())
	}
	return s.rows, sum
}

// Add adds a batch's rows.
func (s *Checksum) Add(b *Batch) {
	if s.rows += int64(b.Rows); s.anyOrder {
		s.addRows(b)
		return
	}
	for len(s.streams) < 3*len(b.columns) {
		s.streams = append(s.streams, *xxh3.New())
	}
	for i := range b.columns {
		c := &b.columns[i]
		values := c.data
		if c.entries != nil || len(c.ends) > 0 {
			s.scratch = c.appendHashes(s.scratch[:0])
			values = column.Bytes(s.scratch)
		}
		for k, part := range [...][]byte{c.def, c.rep, values} {
			_, _ = s.streams[3*i+k].Write(part) // a hash takes any write
		}
	}
}

// appendHashes appends those of a chunk's byte arrays.
func (c *chunk) appendHashes(dst []uint64) []uint64 {
	dst, hashes := extend(dst, c.values)
	if c.entries != nil {
		pick(hashes, c.entries.hashes, c.indices)
	}
	start := uint32(0)
	for i, end := range c.ends {
		hashes[i], start = hashOf(c.data[start:end]), end
	}
	return dst
}

// Take adds a batch's rows, and is done with the batch.
func (s *Checksum) Take(b *Batch) {
	s.Add(b)
	b.release()
}

func (s *Checksum) addRows(b *Batch) {
	b.flatten()
	sums := make([]uint64, b.Rows)
	for i := range b.columns {
		l, c, row := &b.footer.leaves[i], &b.columns[i], -1
		for at := (place{}); at.level < c.levels; at.step(l, c) {
			var levels [2]uint8
			if l.maxDef > 0 {
				levels[0] = c.def[at.level]
			}
			if l.maxRep > 0 {
				levels[1] = c.rep[at.level]
			}
			if levels[1] == 0 {
				row++
			}
			sum := uint64(binary.LittleEndian.Uint16(levels[:]))
			if levels[0] == l.maxDef {
				sum += hashOf(c.value(l, at.value))
			}
			sums[row] = mix(sums[row], sum)
		}
	}
	for _, sum := range sums {
		s.total += sum
	}
}

func mix(sum, next uint64) uint64 {
	return bits.RotateLeft64((sum+0x9e3779b97f4a7c15)^next, 27) * 0xc2b2ae3d27d4eb4f
}
