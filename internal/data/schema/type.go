// Package schema describes a table's columns, apart from any file format, and holds the rule by which they grow.
//
// A [Type] is stored in receipts and in workflow histories, so its JSON form only ever gains fields.
package schema

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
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
	Unit      Unit    `json:"unit,omitempty"`  // also of an int or a long that has been given times
	Local     bool    `json:"local,omitempty"` // a timestamp or an annotated time that is not in UTC
	Storage   Storage `json:"storage,omitempty"`
	Size      int     `json:"size,omitempty"`

	// Epoch is the unit in which a timestamp's source spells it as a number, once that has been decided.
	Epoch Unit `json:"epoch,omitempty"`

	// Origin is what identifies a field in source files, if not its name: the branch that a union's member holds, or
	// the name of a field that had to be given another.
	Origin string `json:"origin,omitempty"`
	// Aliases are other names of a field, such as those that it had before.
	Aliases []string `json:"aliases,omitempty"`
	// Default is the value of a field in records that lack it, as JSON text in the form of Avro's defaults. It is empty for null.
	Default string `json:"default,omitempty"`
	// InFolder marks a column of the table that is in folder names and not in the files.
	InFolder bool `json:"inFolder,omitempty"`
	// Hint is the Arrow field, as an IPC schema, that another tool's files declare for a column of the table.
	Hint []byte `json:"hint,omitempty"`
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

// Union reports whether the type is a struct with one field for each branch of a union.
func (t Type) Union() bool {
	return t.Kind == Struct && len(t.Fields) > 1 && t.Fields[0].Name == Member(0) && t.Fields[1].Name == Member(1)
}

// Member is the name that Spark gives a union's branch.
func Member(i int) string { return "member" + strconv.Itoa(i) }

// Alike reports whether two types are nested in the same way, so that what they hold can be paired.
func (t Type) Alike(o Type) bool { return t.Nested() && t.Kind == o.Kind && t.Union() == o.Union() }

// Equal reports whether two types hold the same fields in the same order, and store them in the same way.
func (t Type) Equal(o Type) bool {
	return t.SameLeaf(o) && slices.EqualFunc(t.Fields, o.Fields, func(a, b Type) bool { return a.key() == b.key() && a.Equal(b) })
}

func (t Type) key() string { return cmp.Or(t.Origin, t.Name) }

// SameLeaf is Equal without regard to what the types hold.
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
	case t.Unit != "" && t.Kind != Time && t.Kind != Timestamp:
		return fmt.Sprintf("%s (of %s)", t.Kind, t.Unit)
	case t.Local && t.Kind == Timestamp:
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
