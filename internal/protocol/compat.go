package protocol

//go:fix inline
type Compaction = CompactProgress
