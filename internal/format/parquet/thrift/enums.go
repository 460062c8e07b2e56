package thrift

// The kinds of value.
const (
	KindTrue   = 1
	KindFalse  = 2
	kindByte   = 3
	kindI16    = 4
	KindI32    = 5
	KindI64    = 6
	kindDouble = 7
	KindBinary = 8
	KindList   = 9
	kindSet    = 10
	kindMap    = 11
	KindStruct = 12
	kindUUID   = 13
)

// The values of PageType in parquet.thrift.
const (
	DataPage       = 0
	DictionaryPage = 2
	DataPageV2     = 3
)
