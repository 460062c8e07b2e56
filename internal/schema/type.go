// Package schema describes a table's columns, apart from any file format, and holds the rule by which they grow.
//
// A [Type] is stored in receipts and in workflow histories, so its JSON form only ever gains fields.
package schema

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// Kind is the family of a type.
type Kind string

// The kinds. Every value may be null, except the key of a map.
const (
	Null      Kind = "null"
	Boolean   Kind = "boolean"
	Int       Kind = "int"
	Long      Kind = "long"
	Float     Kind = "float"
	Double    Kind = "double"
	String    Kind = "string"
	Bytes     Kind = "bytes"
	Decimal   Kind = "decimal"
	Date      Kind = "date"
	Time      Kind = "time"
	Timestamp Kind = "timestamp"
	Struct    Kind = "struct"
	List      Kind = "list"
	Map       Kind = "map"
)

// Unit is the resolution of a time or a timestamp.
type Unit string

// The units.
const (
	Seconds Unit = "seconds"
	Millis  Unit = "millis"
	Micros  Unit = "micros"
	Nanos   Unit = "nanos"
)

// PerSecond is how many of the unit make a second.
func (u Unit) PerSecond() int64 {
	switch u {
	case Seconds:
		return 1
	case Micros:
		return 1e6
	case Nanos:
		return 1e9
	default:
		return 1e3
	}
}

// Storage is a Parquet form that another tool chose for a column, and that new files must therefore keep.
type Storage string

// The forms that Millrace keeps but never chooses.
const (
	Int96     Storage = "int96"     // a timestamp as Spark and Hive write it
	Annotated Storage = "annotated" // a time, or a nanosecond timestamp, with its Parquet logical type
	Fixed     Storage = "fixed"     // bytes or a decimal in Size bytes
	Variable  Storage = "variable"  // a decimal as a byte array
	Int64     Storage = "int64"     // a decimal that would also fit 32 bits
	Enum      Storage = "enum"      // a string marked as an enum
	Narrow    Storage = "narrow"    // a signed int of Size bytes
	Unsigned  Storage = "unsigned"  // an unsigned int of Size bytes
)

// Type is a column's type. A table's schema is a Type of kind [Struct].
type Type struct {
	Name      string  `json:"name,omitempty"` // set on the fields of a struct
	Kind      Kind    `json:"type"`
	Fields    []Type  `json:"fields,omitempty"` // a struct's fields, a list's element, or a map's key and value
	Precision int     `json:"precision,omitempty"`
	Scale     int     `json:"scale,omitempty"`
	Unit      Unit    `json:"unit,omitempty"`
	Local     bool    `json:"local,omitempty"` // a timestamp that is a wall-clock reading, not an instant
	Storage   Storage `json:"storage,omitempty"`
	Size      int     `json:"size,omitempty"`
}

// MaxEncodedSize bounds a table's schema as JSON, since it travels in Temporal payloads.
const MaxEncodedSize = 200 << 10

// Of makes a type that has no parameters, or a nested type from its parts.
func Of(kind Kind, fields ...Type) Type { return Type{Kind: kind, Fields: fields} }

// Named returns the type as a struct's field.
func (t Type) Named(name string) Type {
	t.Name = name
	return t
}

// Nested reports whether the type holds other types.
func (t Type) Nested() bool { return t.Kind == Struct || t.Kind == List || t.Kind == Map }

// Equal reports whether two types are the same in every respect.
func (t Type) Equal(o Type) bool {
	return t.Name == o.Name && t.SameLeaf(o) && slices.EqualFunc(t.Fields, o.Fields, Type.Equal)
}

// SameLeaf is Equal without regard to the name and to what the types hold.
func (t Type) SameLeaf(o Type) bool {
	return t.Kind == o.Kind && t.Precision == o.Precision && t.Scale == o.Scale && t.Unit == o.Unit &&
		t.Local == o.Local && t.Storage == o.Storage && t.Size == o.Size
}

// Leaves counts the plain columns in the type.
func (t Type) Leaves() int {
	n := 0
	for _, f := range t.Fields {
		n += f.Leaves()
	}
	return max(n, 1)
}

// EncodedSize is the length of the type as JSON.
func (t Type) EncodedSize() int { return len(t.encode()) }

func (t Type) encode() []byte {
	data, _ := json.Marshal(t) // strings, numbers and booleans always encode
	return data
}

// Fingerprint names a schema in few bytes. That of no schema is empty.
func Fingerprint(t *Type) string {
	if t == nil {
		return ""
	}
	sum := sha256.Sum256(t.encode())
	return hex.EncodeToString(sum[:8])
}

// Find returns the index of the field with that name, in any letter case if none has the very name, or -1.
func (t Type) Find(name string) int {
	if i := slices.IndexFunc(t.Fields, func(f Type) bool { return f.Name == name }); i >= 0 {
		return i
	}
	return slices.IndexFunc(t.Fields, func(f Type) bool { return strings.EqualFold(f.Name, name) })
}

// Paths lists the fields of a struct, and of the structs in it, as dotted paths.
func (t Type) Paths() []string {
	var paths []string
	for _, f := range t.Fields {
		if f.Kind != Struct || len(f.Fields) == 0 {
			paths = append(paths, f.Name)
			continue
		}
		for _, p := range f.Paths() {
			paths = append(paths, f.Name+"."+p)
		}
	}
	return paths
}

// String spells the type for people.
func (t Type) String() string {
	switch {
	case t.Nested():
		parts := make([]string, len(t.Fields))
		for i, f := range t.Fields {
			parts[i] = f.String()
			if t.Kind == Struct {
				parts[i] = f.Name + ": " + parts[i]
			}
		}
		return fmt.Sprintf("%s<%s>", t.Kind, strings.Join(parts, ", "))
	case t.Kind == Decimal:
		return fmt.Sprintf("decimal(%d,%d)", t.Precision, t.Scale)
	case t.Storage == Int96:
		return "timestamp-int96"
	case t.Local:
		return "local-timestamp-" + string(t.Unit)
	case t.Unit != "":
		return string(t.Kind) + "-" + string(t.Unit)
	case t.Storage == Narrow:
		return fmt.Sprintf("int%d", 8*t.Size)
	case t.Storage == Unsigned:
		return fmt.Sprintf("uint%d", 8*t.Size)
	case t.Storage == Fixed:
		return fmt.Sprintf("fixed(%d)", t.Size)
	default:
		return string(t.Kind)
	}
}
