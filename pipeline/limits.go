package pipeline

// Limits bound the rows of an [Ingest] or a [Stream]. docs/limits.md has their defaults.
type Limits struct {
	MaxRecordSize  Size `yaml:"max_record_size" group:"limits" limit:"RecordSize" help:"refuse a JSON line or record past this {size}"`
	MaxRowSize     Size `yaml:"max_row_size" group:"limits" limit:"RowSize" help:"refuse a row past this {size} once decoded"`
	MaxValueSize   Size `yaml:"max_value_size" group:"limits" limit:"ValueSize" help:"refuse a string or bytes past this {size}"`
	MaxItems       int  `yaml:"max_items" group:"limits" limit:"Items" help:"refuse more than {n} items in an array or a map, or rows of no bytes in a block"`
	MaxSchemaSize  Size `yaml:"max_schema_size" group:"limits" limit:"SchemaSize" help:"refuse a file's schema past this {size}"`
	MaxSchemaDepth int  `yaml:"max_schema_depth" group:"limits" limit:"SchemaDepth" help:"refuse a file's schema nested more than {n} deep"`
	MaxPartitions  int  `yaml:"max_partitions" group:"limits" limit:"Partitions" help:"refuse a file whose rows fall into more than {n} partitions"`
}
