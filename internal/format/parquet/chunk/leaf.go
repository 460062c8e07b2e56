package chunk

import (
	"encoding/binary"
	"math"

	"github.com/apache/arrow-go/v18/parquet"
	pqschema "github.com/apache/arrow-go/v18/parquet/schema"
)

// MaxNesting is the deepest that a schema may be. A level fits a byte, and a group that is required adds none.
const MaxNesting = 2 * math.MaxUint8

// Leaf describes one stored column: a leaf of the schema's tree.
type Leaf struct {
	Physical parquet.Type
	Width    int  // of a stored value; 0 for byte arrays
	Half     bool // it holds 16-bit floats
	Path     []string
	Order    pqschema.SortOrder
	MaxDef   uint8 // the highest definition level, which is that of a value that is not null
	MaxRep   uint8 // the highest repetition level; 0 outside lists and maps
}

// LeafOf describes a column of a file's schema.
func LeafOf(c *pqschema.Column) Leaf {
	l := Leaf{Physical: c.PhysicalType(), MaxDef: uint8(c.MaxDefinitionLevel()), MaxRep: uint8(c.MaxRepetitionLevel())}
	l.Path = c.ColumnPath()
	l.Order = c.SortOrder()
	l.SetWidth(c.TypeLength())
	_, l.Half = c.LogicalType().(pqschema.Float16LogicalType)
	return l
}

// SetWidth works out the width from the physical type, and from the length of a fixed-length one.
func (l *Leaf) SetWidth(length int) {
	switch l.Physical {
	case parquet.Types.ByteArray:
	case parquet.Types.FixedLenByteArray:
		l.Width = length
	default:
		l.Width = l.Physical.ByteSize()
	}
}

// IsInteger reports whether the values are stored as integers of 32 or 64 bits.
func (l *Leaf) IsInteger() bool {
	return l.Physical == parquet.Types.Int32 || l.Physical == parquet.Types.Int64
}

// IsFloat reports whether the values are floats of any width.
func (l *Leaf) IsFloat() bool {
	return l.Half || l.Physical == parquet.Types.Float || l.Physical == parquet.Types.Double
}

// IsNaN takes a value of a column of floats.
func (l *Leaf) IsNaN(value []byte) bool {
	switch l.Width {
	case 8:
		return math.IsNaN(math.Float64frombits(binary.LittleEndian.Uint64(value)))
	case 4:
		return binary.LittleEndian.Uint32(value)&0x7fffffff > 0x7f800000
	default:
		return binary.LittleEndian.Uint16(value)&0x7fff > 0x7c00
	}
}
