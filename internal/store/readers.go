package store

import (
	"fmt"
	"io"
	"os"
	"slices"
	"sync"

	"github.com/millrace-io/millrace/internal/base/parallel"
)

// Watched remembers a read that failed, so that a store's fault is not taken for a fault of the file's format.
// Its reads must lie within the file.
type Watched struct {
	io.ReaderAt
	Err error
}

// ReadAt implements [io.ReaderAt].
func (w *Watched) ReadAt(p []byte, offset int64) (int, error) {
	n, err := w.ReaderAt.ReadAt(p, offset)
	if n < len(p) {
		w.Err = err
	}
	return n, err
}

// held is a file with a stretch of it in memory.
type held struct {
	Reader
	data         []byte
	offset, size int64
}

var spareHeld = sync.Pool{New: func() any { return new([]byte) }}

// Hold reads a stretch of a file of some size at once, and serves the reads within it from memory.
func Hold(in Reader, size, offset, length int64) (Reader, error) {
	offset = max(offset, 0)
	length = min(length, size-offset)
	data := *spareHeld.Get().(*[]byte)
	if room := int64(cap(data)); room < length || room > 2*length { // callers count the length toward their memory
		data = make([]byte, length, length+length/8)
	}
	data = data[:length]
	if n, err := in.ReadAt(data, offset); n < len(data) {
		return nil, err
	}
	return &held{in, data, offset, size}, nil
}

func (h *held) Close() error {
	if data := h.data; data != nil {
		h.data = nil
		spareHeld.Put(&data)
	}
	return h.Reader.Close()
}

func (h *held) ReadAt(p []byte, offset int64) (int, error) {
	end := h.offset + int64(len(h.data))
	if offset < h.offset || offset >= end || offset+int64(len(p)) > end && end < h.size {
		return h.Reader.ReadAt(p, offset)
	}
	if n := copy(p, h.data[offset-h.offset:]); n < len(p) {
		return n, io.EOF
	}
	return len(p), nil
}

const (
	minChunk, maxChunk = 64 << 10, 4 << 20
	chunksKept         = 8
	chunksAhead        = 3
)

// ahead reads a file in chunks, and keeps the last few.
type ahead struct {
	Reader
	size, chunkSize int64

	mu     sync.Mutex
	chunks []*chunk // the one used last comes last
}

type chunk struct {
	offset int64
	ready  chan struct{}
	data   []byte
	err    error
}

// ReadAhead suits a remote file to many small reads, mostly in order, with some memory. It starts to fetch what follows
// once a read passes the first chunk. It leaves a local file as it is.
func ReadAhead(s Store, in Reader, size, memory int64) Reader {
	if !s.Traits().Remote() {
		return in
	}
	return &ahead{Reader: in, size: size, chunkSize: min(max(memory/chunksKept, minChunk), maxChunk)}
}

func (a *ahead) ReadAt(p []byte, offset int64) (n int, _ error) {
	for n < len(p) {
		at := offset + int64(n)
		if at >= a.size {
			return n, io.EOF
		}
		c := a.around(at - at%a.chunkSize)
		if <-c.ready; c.err != nil {
			return n, c.err
		}
		n += copy(p[n:], c.data[at-c.offset:])
	}
	return n, nil
}

func (a *ahead) around(offset int64) *chunk {
	a.mu.Lock()
	defer a.mu.Unlock()
	if last := len(a.chunks) - 1; last >= 0 && a.chunks[last].offset == offset {
		return a.chunks[last]
	}
	for i := int64(1); offset > 0 && i <= chunksAhead && offset+i*a.chunkSize < a.size; i++ {
		a.fetch(offset + i*a.chunkSize)
	}
	return a.fetch(offset)
}

func (a *ahead) fetch(offset int64) *chunk {
	if i := slices.IndexFunc(a.chunks, func(c *chunk) bool { return c.offset == offset }); i >= 0 {
		c := a.chunks[i]
		a.chunks = append(slices.Delete(a.chunks, i, i+1), c)
		return c
	}
	c := &chunk{offset: offset, ready: make(chan struct{}), data: make([]byte, min(a.chunkSize, a.size-offset))}
	go func() {
		defer close(c.ready)
		if n, err := a.Reader.ReadAt(c.data, offset); n < len(c.data) {
			c.err = err
		}
	}()
	if len(a.chunks) == chunksKept {
		a.chunks = slices.Delete(a.chunks, 0, 1)
	}
	a.chunks = append(a.chunks, c)
	return c
}

// Download copies a file to a scratch file, with some memory, for reads that jump about.
func Download(s Store, in Reader, size, memory int64) (*os.File, error) {
	out, err := s.Scratch("")
	if err != nil {
		return nil, err
	}
	step := min(max(memory/chunksKept, minChunk), maxChunk)
	err = parallel.For(int((size+step-1)/step), chunksKept, func(i int) error {
		offset := int64(i) * step
		data := make([]byte, min(step, size-offset))
		if n, err := in.ReadAt(data, offset); n < len(data) {
			return err
		}
		if _, err := out.WriteAt(data, offset); err != nil {
			return fmt.Errorf("write a scratch file (TMPDIR says where): %s", err.Error())
		}
		return nil
	})
	if err != nil {
		_ = out.Close() // it has no name
		return nil, err
	}
	return out, nil
}
