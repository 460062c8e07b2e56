package chunk

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/zeebo/xxh3"

	"github.com/millrace-io/millrace/internal/format/parquet/codec"
	"github.com/millrace-io/millrace/internal/format/parquet/thrift"
)

// maxShared is the size of the largest dictionary that batches refer to, and so keep in memory.
const maxShared = 4 << 20

// DictionaryPage is a dictionary that was read. A chunk of its byte arrays holds only their indices, so that each is hashed
// once, however many rows have it, and copied only if the merged file does not have it yet.
type DictionaryPage struct {
	id      uint64 // never used again, as its address is
	users   atomic.Int32
	Data    []byte // with slack
	Count   int
	spans   []span   // of byte arrays
	hashes  []uint64 // likewise, if it is shared
	Longest int
}

type span struct{ start, length uint32 }

var (
	sparePages = sync.Pool{New: func() any { return new(DictionaryPage) }}
	pagesMade  atomic.Uint64
)

// NewDictionaryPage returns an empty page, which the caller holds.
func NewDictionaryPage() *DictionaryPage {
	e := sparePages.Get().(*DictionaryPage)
	e.id = pagesMade.Add(1)
	e.Count = 0
	e.spans = e.spans[:0]
	e.hashes = e.hashes[:0]
	e.Longest = 0
	return e.Hold()
}

// Hold keeps the page from being reused until the matching Release.
func (e *DictionaryPage) Hold() *DictionaryPage {
	e.users.Add(1)
	return e
}

// Release ends a hold. The page may be nil.
func (e *DictionaryPage) Release() {
	if e != nil && e.users.Add(-1) == 0 {
		sparePages.Put(e)
	}
}

// HashOf is the hash of a value that dictionaries and checksums use.
func HashOf(value []byte) uint64 { return xxh3.Hash(value) }

// Index finds the values in the data.
func (e *DictionaryPage) Index(l *Leaf, count int) error {
	c := thrift.Cursor{Data: e.Data}
	shared := l.MaxRep == 0 && len(e.Data) <= maxShared
	c.Take(uint64(count * l.Width))
	for i := 0; l.Width == 0 && i < count && c.Err == nil; i++ {
		length := c.Uint32()
		e.spans = append(e.spans, span{uint32(len(e.Data) - len(c.Data)), length})
		e.Longest = max(e.Longest, int(length))
		if value := c.Take(uint64(length)); shared {
			e.hashes = append(e.hashes, HashOf(value))
		}
	}
	e.Count = count
	return c.Err
}

func (e *DictionaryPage) value(index uint32) []byte {
	s := e.spans[index]
	return e.Data[s.start:][:s.length]
}

// AppendTo copies byte arrays to a chunk.
func (e *DictionaryPage) AppendTo(out *Chunk, indices []uint32) error {
	var ends []uint32
	out.Ends, ends = codec.Extend(out.Ends, len(indices))
	at, end := len(out.Data), len(out.Data)
	for i, index := range indices {
		end += int(e.spans[index].length)
		ends[i] = uint32(end)
	}
	if end > MaxBatchSize {
		return ErrHugeRows
	}
	data, _ := codec.Extend(out.Data, end-at+codec.Slack)
	from := e.Data[:len(e.Data)+codec.Slack]
	for _, index := range indices {
		s := e.spans[index]
		codec.CopyShort(data[at:], from[s.start:], int(s.length))
		at += int(s.length)
	}
	out.Data = data[:end]
	return nil
}

// SizeOf measures values only if the mean could mislead: a few long ones may be in most rows.
func (e *DictionaryPage) SizeOf(indices []uint32) (size int) {
	if mean := len(e.Data) / e.Count; e.Longest+4 <= 2*mean {
		return mean * len(indices)
	}
	for _, index := range indices {
		size += 4 + int(e.spans[index].length)
	}
	return size
}

// CanRefer reports whether a chunk can take more values of a dictionary page by their indices, and still be flattened.
func (c *Chunk) CanRefer(e *DictionaryPage, more int) bool {
	return len(e.hashes) > 0 && (c.Values == 0 || c.Dictionary == e) && (c.Values+more)*e.Longest <= MaxBatchSize
}

// Flatten makes a chunk that refers to a dictionary page hold its values itself.
func (c *Chunk) Flatten() {
	if c.Dictionary != nil {
		_ = c.Dictionary.AppendTo(c, c.Indices) // canRefer has seen to the size
		c.Dictionary.Release()
		c.Dictionary = nil
		c.Indices = c.Indices[:0]
		c.Referred = 0
	}
}

// DeclaredValues copies the values of a dictionary page, which may be nil. It returns nil if they are too large for a batch.
func DeclaredValues(l *Leaf, page *DictionaryPage) *Chunk {
	values := &Chunk{}
	switch {
	case page == nil:
	case len(page.Data) > MaxDeclaredSize:
		return nil
	case l.Width > 0:
		values.Values = page.Count
		values.Data = slices.Clone(page.Data[:page.Count*l.Width])
	default:
		for i := range page.Count {
			values.AppendValue(l, page.value(uint32(i)))
		}
	}
	return values
}
