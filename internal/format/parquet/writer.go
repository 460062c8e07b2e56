package parquet

import (
	"io"
	"runtime"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"

	"github.com/millrace-io/millrace/internal/base/parallel"
)

// A row group's columns are encoded side by side if it is large enough to gain by it.
const parallelFromSize = 4 << 20

// Writer writes one Parquet file from fragments. It never closes its sink: the caller decides whether the file is kept.
type Writer struct {
	file
	deltas    bool
	encodings []parquet.Encoding // chosen by the first row group
}

// NewWriter starts a file of the layout's schema.
func (l *Layout) NewWriter(out io.Writer) *Writer {
	s := style{codec: compress.Codecs.Zstd, indices: parquet.Encodings.RLEDict, pageSize: maxPageSize, dictionarySize: maxPageSize}
	if l.Classic {
		s.codec, s.indices = compress.Codecs.Snappy, parquet.Encodings.PlainDict
	}
	return &Writer{file: file{out: out, style: s, leaves: l.leaves, schema: l.schema, keys: keyValues(l.footer)}, deltas: !l.Classic}
}

// WriteRowGroup writes fragments, at least one, as a row group.
func (w *Writer) WriteRowGroup(fragments []Fragment) error {
	columns, size := make([][]chunk, len(w.leaves)), 0
	for i := range columns {
		columns[i] = make([]chunk, len(fragments))
	}
	for k, f := range fragments {
		size += len(f)
		for i := range columns {
			columns[i][k], f = f.cutChunk(&w.leaves[i])
		}
	}
	for i := len(w.encodings); i < len(columns); i++ {
		w.encodings = append(w.encodings, w.choose(&w.leaves[i], columns[i], 1, w.deltas))
	}
	workers := runtime.GOMAXPROCS(0)
	if size < parallelFromSize {
		workers = 1
	}
	group := make([]encoded, len(columns))
	err := parallel.For(len(columns), workers, func(i int) error {
		e := newEncoder(&w.leaves[i], &w.style, w.encodings[i])
		for k := range columns[i] {
			e.add(&columns[i][k])
		}
		group[i] = e.finish()
		return nil
	})
	if err != nil {
		return err
	}
	return w.writeGroup(group)
}
