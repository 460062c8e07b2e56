package settings

import (
	"github.com/millrace-io/millrace/internal/base/limits"
	"github.com/millrace-io/millrace/pipeline"
)

// limitsOf leaves those that are not given at 0, so that a schedule follows the defaults of its workers.
func limitsOf(in pipeline.Limits) limits.Limits {
	return limits.Limits{
		RecordSize: int64(in.MaxRecordSize), RowSize: int64(in.MaxRowSize), ValueSize: int64(in.MaxValueSize), Items: int64(in.MaxItems),
		SchemaSize: int64(in.MaxSchemaSize), SchemaDepth: int64(in.MaxSchemaDepth), Partitions: int64(in.MaxPartitions),
	}
}

func fileLimitsOf(in pipeline.Ingest) limits.Limits {
	l := limitsOf(in.Limits)
	l.BlockSize, l.DecompressedSize = int64(in.MaxBlockSize), int64(in.MaxDecompressedSize)
	l.Expansion, l.WindowSize = int64(in.MaxExpansion), int64(in.MaxWindowSize)
	return l
}
