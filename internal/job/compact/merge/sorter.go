package merge

import (
	"bufio"
	"bytes"
	"cmp"
	"container/heap"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
)

const (
	slabSize  = 256 << 10
	entrySize = 48 // of a record in the index, with room for the index to grow
)

// sorter takes records, and gives them back in the order of their keys' bytes. Those with equal keys keep their
// order. What does not fit in its memory is spilled to a scratch file.
type sorter struct {
	memory  int64
	scratch func() (*os.File, error) // called once, if records must be spilled

	index []record
	slab  []byte
	held  int64

	file *os.File
	runs []*io.SectionReader
	end  int64
}

type record struct {
	data        []byte // the key, then the value
	key, serial uint32
}

func (r record) compare(o record) int {
	return cmp.Or(bytes.Compare(r.data[:r.key], o.data[:o.key]), cmp.Compare(r.serial, o.serial))
}

// add copies a record.
func (s *sorter) add(key, value []byte) error {
	size := len(key) + len(value)
	if cap(s.slab)-len(s.slab) < size {
		s.slab = make([]byte, 0, max(size, slabSize))
		s.held += int64(cap(s.slab))
	}
	s.slab = append(append(s.slab, key...), value...)
	s.index = append(s.index, record{s.slab[len(s.slab)-size:], uint32(len(key)), uint32(len(s.index))})
	s.held += entrySize
	if s.held < s.memory && len(s.index) < 1<<31 {
		return nil
	}
	return s.spill()
}

func (s *sorter) spill() (err error) {
	if s.file == nil {
		s.file, err = s.scratch()
		if err != nil {
			return err
		}
	}
	slices.SortFunc(s.index, record.compare)
	out := bufio.NewWriterSize(s.file, slabSize)
	start := s.end
	for _, r := range s.index {
		head := binary.AppendUvarint(binary.AppendUvarint(out.AvailableBuffer(), uint64(r.key)), uint64(len(r.data)))
		_, _ = out.Write(head) // Flush reports the first error
		_, _ = out.Write(r.data)
		s.end += int64(len(head) + len(r.data))
	}
	if err := out.Flush(); err != nil {
		return fmt.Errorf("spill rows to sort them: %w", err)
	}
	clear(s.index)
	s.runs = append(s.runs, io.NewSectionReader(s.file, start, s.end-start))
	s.index = s.index[:0]
	s.slab = nil
	s.held = 0
	return nil
}

// drain gives take each value in order. A value is good until take returns.
func (s *sorter) drain(take func(value []byte) error) error {
	if s.file == nil {
		slices.SortFunc(s.index, record.compare)
		for _, r := range s.index {
			if err := take(r.data[r.key:]); err != nil {
				return err
			}
		}
		return nil
	}
	if err := s.spill(); err != nil {
		return err
	}
	s.index = nil
	return s.merge(take)
}

func (s *sorter) merge(take func(value []byte) error) error {
	bufferSize := int(min(s.memory/2/int64(len(s.runs)), slabSize))
	var open runs
	for i, section := range s.runs {
		r := &run{in: bufio.NewReaderSize(section, bufferSize), head: record{serial: uint32(i)}}
		more, err := r.next()
		if err != nil {
			return err
		}
		if more {
			open = append(open, r)
		}
	}
	heap.Init(&open)
	for len(open) > 0 {
		if err := take(open[0].head.data[open[0].head.key:]); err != nil {
			return err
		}
		more, err := open[0].next()
		if err != nil {
			return err
		}
		if more {
			heap.Fix(&open, 0)
		} else {
			heap.Pop(&open)
		}
	}
	return nil
}

// close gives up the scratch file.
func (s *sorter) close() {
	if s.file != nil {
		_ = s.file.Close() // nothing more is read from it
	}
}

// run is a sorted stretch of the scratch file.
type run struct {
	in   *bufio.Reader
	head record
}

// next reads the run's next record into its head, and reports false at its end.
func (r *run) next() (bool, error) {
	key, err := binary.ReadUvarint(r.in)
	if errors.Is(err, io.EOF) {
		return false, nil
	}
	size, sizeErr := binary.ReadUvarint(r.in)
	if err := cmp.Or(err, sizeErr); err != nil {
		return false, fmt.Errorf("read spilled rows: %w", err)
	}
	r.head.key = uint32(key)
	r.head.data = slices.Grow(r.head.data[:0], int(size))[:size]
	if _, err := io.ReadFull(r.in, r.head.data); err != nil {
		return false, fmt.Errorf("read spilled rows: %w", err)
	}
	return true, nil
}

// runs is a heap by the runs' next records.
type runs []*run

func (h runs) Len() int           { return len(h) }
func (h runs) Less(i, j int) bool { return h[i].head.compare(h[j].head) < 0 }
func (h runs) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *runs) Push(r any)        { *h = append(*h, r.(*run)) }

func (h *runs) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
