package cli

import (
	"github.com/spf13/pflag"

	"github.com/millrace-io/millrace/internal/base/limits"
	"github.com/millrace-io/millrace/pipeline"
)

// limitFlags are the flags that say which input is too large.
func limitFlags(flags *pflag.FlagSet, in *pipeline.Ingest) {
	size := func(value *pipeline.Size, flag limits.Flag, usual int64, usage string) {
		*value = pipeline.Size(usual)
		flags.Var(text{value}, string(flag), usage)
	}
	count := func(value *int, flag limits.Flag, usual int64, usage string) {
		*value = int(usual)
		flags.Var(positive{value}, string(flag), usage)
	}
	usual := limits.Limits{}.Filled()
	size(&in.MaxBlockSize, limits.BlockSize, usual.BlockSize, "refuse an Avro block stored in more than this `size`")
	size(&in.MaxDecompressedSize, limits.DecompressedSize, usual.DecompressedSize, "refuse a block or a gzip file that decompresses past this `size`")
	count(&in.MaxExpansion, limits.Expansion, usual.Expansion, "refuse one that decompresses past 512MB and `n` times its size")
	size(&in.MaxWindowSize, limits.WindowSize, usual.WindowSize, "refuse zstandard or xz data with a window past this `size`")
	size(&in.MaxRecordSize, limits.RecordSize, usual.RecordSize, "refuse a JSON line or record past this `size`")
	size(&in.MaxRowSize, limits.RowSize, usual.RowSize, "refuse a row past this `size` once decoded")
	size(&in.MaxValueSize, limits.ValueSize, usual.ValueSize, "refuse a string or bytes past this `size`")
	count(&in.MaxItems, limits.Items, usual.Items, "refuse more than `n` items in an array or a map, or rows of no bytes in a block")
	size(&in.MaxSchemaSize, limits.SchemaSize, usual.SchemaSize, "refuse a file's schema past this `size`")
	count(&in.MaxSchemaDepth, limits.SchemaDepth, usual.SchemaDepth, "refuse a file's schema nested more than `n` deep")
	count(&in.MaxPartitions, limits.Partitions, usual.Partitions, "refuse a file whose rows fall into more than `n` partitions")
}
