package read

import (
	"errors"
	"io"

	"github.com/millrace-io/millrace/internal/base/limits"
	"github.com/millrace-io/millrace/internal/format/parquet/chunk"
	"github.com/millrace-io/millrace/internal/format/parquet/footer"
)

// Selection is some columns of a file. Any number of scanners can read its row groups at once.
type Selection struct {
	footer  *footer.Footer
	in      io.ReaderAt
	columns []int
	leaves  []chunk.Leaf
	limits  limits.Limits
}

// Select chooses columns by their numbers. It refuses a file whose footer says that a row group is past a limit.
func Select(f *footer.Footer, in io.ReaderAt, columns []int, l limits.Limits) (*Selection, error) {
	s := &Selection{footer: f, in: in, columns: columns, limits: l.Filled()}
	for _, i := range columns {
		s.leaves = append(s.leaves, f.Leaves[i])
	}
	for group := range f.Meta.RowGroups {
		if err := s.check(group); err != nil {
			return nil, err
		}
	}
	return s, nil
}

func (s *Selection) fileSize() int64 { return s.footer.Meta.GetSourceFileSize() }

func (s *Selection) rows(group int) int64 { return s.footer.Meta.RowGroups[group].NumRows }

func (s *Selection) check(group int) error {
	rows := s.rows(group)
	stored := s.stored(group)
	switch {
	case rows == 0:
		return nil
	case len(s.footer.Leaves) == 0:
		return errors.New("it has rows but no columns")
	case stored > s.limits.BlockSize:
		return s.limits.Past(limits.BlockSize, "a row group is stored in %d bytes", stored)
	case rows > s.limits.Items && rows/8 > stored:
		return s.limits.Past(limits.Items, "a row group of %d bytes has %d rows", stored, rows)
	}
	var unpacked float64 // which no claim makes overflow
	for _, i := range s.columns {
		meta := s.footer.Meta.RowGroups[group].Columns[i].MetaData
		start := s.footer.Start(group, i)
		if start < int64(len(footer.Magic)) || start >= s.fileSize() || meta.NumValues < rows {
			return errors.New("its footer is damaged: a column does not fit its row group")
		}
		unpacked += float64(meta.TotalUncompressedSize)
	}
	if unpacked > float64(s.limits.Decompressed(stored)) {
		return s.limits.PastDecompressed("a row group", stored)
	}
	return nil
}

// stored is the size of a row group in the file, with all its columns.
func (s *Selection) stored(group int) (size int64) {
	for _, c := range s.footer.Meta.RowGroups[group].Columns {
		size += c.MetaData.TotalCompressedSize
	}
	return min(size, s.fileSize())
}

func (s *Selection) extent(group, column int) extent {
	start := s.footer.Start(group, column)
	size := s.footer.Meta.RowGroups[group].Columns[column].MetaData.TotalCompressedSize
	return extent{start, min(start+size, s.fileSize())}
}

// weight guesses the [chunk.Chunk.Weight] of a column chunk. It is too low for byte arrays in a dictionary.
func (s *Selection) weight(group, column int) float64 {
	meta := s.footer.Meta.RowGroups[group].Columns[column].MetaData
	levels := float64(meta.NumValues)
	return max(float64(meta.TotalUncompressedSize), levels*float64(s.footer.Leaves[column].Width)) + 8*levels
}

// Cost is about the memory that a row group takes if it is read and decoded at once.
func (s *Selection) Cost(group int) int64 {
	if s.rows(group) == 0 {
		return 0
	}
	decoded := float64(s.rows(group))
	var fetched int64
	for _, i := range s.columns {
		decoded += s.weight(group, i)
		fetched += s.extent(group, i).size() + maxGap
	}
	return int64(min(decoded, 1<<60)) + min(fetched, s.stored(group))
}
