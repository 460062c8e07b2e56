// Package parquet stores a table's rows as Parquet, and reads a file's schema as a table's. It works on columns and their
// definition and repetition levels, below Arrow.
//
// A [Layout] maps a schema to stored columns. A [Shredder] turns chosen rows of a batch into a [Fragment]: their columns
// and levels as one flat run of bytes, which can wait in memory or on disk. A [Writer] makes a row group of any number of
// fragments.
//
// The packages beneath take any tool's file. Each imports only those listed after it:
//
//	input     is the input format: it turns batches into the rows of an ingest
//	concat    joins files into one, sorts their rows, and checksums them
//	read      decodes a file into batches
//	write     encodes column chunks, with their statistics and indexes, and lays out a file
//	footer    reads and checks a footer
//	toolmeta  understands the footer keys of Arrow, pandas, Spark and GeoParquet
//	chunk     holds columns in memory
//	codec     has the encodings and the compression of pages
//	thrift    has the protocol that footers and page headers are written in
package parquet

import (
	"io"

	"github.com/millrace-io/millrace/internal/format/parquet/codec"
	"github.com/millrace-io/millrace/internal/format/parquet/footer"
)

// TailSize is how much of a file's end holds most footers, so that one read gets them.
const TailSize = footer.TailSize

// Codecs has the compression codecs that can be written, by the names that users give them.
var Codecs = codec.ByName

// Footer describes a file that any tool wrote.
type Footer = footer.Footer

// ReadFooter reads and checks a file's footer.
func ReadFooter(in io.ReaderAt, size int64) (*Footer, error) { return footer.Read(in, size) }
