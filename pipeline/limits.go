package pipeline

// Limits bound the rows of an [Ingest] or a [Stream]. docs/limits.md has their defaults.
type Limits struct {
	MaxRecordSize  Size `yaml:"max_record_size"`
	MaxRowSize     Size `yaml:"max_row_size"`
	MaxValueSize   Size `yaml:"max_value_size"`
	MaxItems       int  `yaml:"max_items"`
	MaxSchemaSize  Size `yaml:"max_schema_size"`
	MaxSchemaDepth int  `yaml:"max_schema_depth"`
	MaxPartitions  int  `yaml:"max_partitions"`
}
