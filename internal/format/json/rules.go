package json

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/base/limits"
	"github.com/millrace-io/millrace/internal/data/partition"
	"github.com/millrace-io/millrace/internal/data/schema"
	"github.com/millrace-io/millrace/internal/format"
	"github.com/millrace-io/millrace/internal/format/record"
)

// Rules say how records are read.
type Rules struct {
	Schema schema.Type
	Zone   *time.Location // of times with no offset
	Limits limits.Limits

	epoch   schema.Unit // that the user gave
	isAvro  bool        // Schema is from an Avro schema, which states the units of its timestamps
	infers  bool        // the user gave no schema
	rescues bool
	isFull  bool // Schema may grow no more

	// These go by paths as [schema.Type.Child] spells them.
	overridden map[string]bool     // by --types
	added      map[string]bool     // by --types alone
	branches   map[string][]string // of Avro's unions that are one column

	wanted func(column string) bool // may be nil
	notify func(notice string)      // may be nil
}

func rulesOf(config format.Config) (Rules, error) {
	zone, err := partition.LoadZone(cmp.Or(config.Zone, "UTC"))
	if err != nil {
		return Rules{}, err
	}
	r := Rules{
		Zone:       zone,
		Limits:     config.Limits,
		epoch:      config.Epoch,
		isAvro:     record.IsAvroSchema(config.Schema),
		infers:     config.Schema == "",
		rescues:    config.Rescues(),
		overridden: map[string]bool{},
		added:      map[string]bool{},
		wanted:     config.Wanted,
	}
	known := schema.Of(schema.Struct)
	if config.Known != nil {
		known = *config.Known
	}
	row := known
	if !r.infers {
		row, err = record.ParseSchema(config.Schema)
		if err != nil {
			return Rules{}, fault.Settingsf("the schema: %v", err)
		}
	}
	if r.isAvro {
		r.branches = branchesOf(config.Schema, row)
	}
	row, err = r.withOverrides(row, config.Types)
	if err != nil {
		return Rules{}, err
	}
	// Spark's users have the columns that Millrace adds in their schemas.
	row.Fields = slices.DeleteFunc(slices.Clone(row.Fields), func(f schema.Type) bool {
		return strings.EqualFold(f.Name, format.CorruptColumn) || r.rescues && isAddedColumn(f.Name)
	})
	r.Schema = withEpochsOf(known, row)
	r.isFull = r.infers && sizeOf(r.Schema) >= maxInferredSize
	return r, nil
}

func (r *Rules) withOverrides(row schema.Type, text string) (schema.Type, error) {
	overrides, err := schema.ParseOverrides(text)
	if err != nil {
		return row, fault.Settingsf("--types: %v", err)
	}
	for _, o := range overrides {
		row, err = r.override(row, "", o.Path, o.Type)
		if err != nil {
			return row, err
		}
	}
	return row, nil
}

// override gives a type to the field that some names lead to from t, and adds it if need be.
func (r *Rules) override(t schema.Type, path string, names []string, to schema.Type) (_ schema.Type, err error) {
	if len(names) == 0 {
		r.overridden[path] = true
		to.Name = t.Name
		to.Origin = t.Origin
		to.Aliases = t.Aliases
		if to.Kind != schema.Timestamp { // whose default would be in an unknown unit
			to.Default = t.Default
		}
		return to, nil
	}
	t.Fields = slices.Clone(t.Fields)
	i := len(t.Fields) - 1
	switch t.Kind {
	case schema.List, schema.Map:
	case schema.Struct, schema.Null:
		t.Kind = schema.Struct
		i = t.Find(names[0])
		if i < 0 {
			i = len(t.Fields)
			t.Fields = append(t.Fields, schema.Of(schema.Null).Named(names[0]))
			r.added[t.Child(path, i)] = true
		}
		names = names[1:]
	default:
		return t, fault.Settingsf("--types names the field %q of %q, which is %s and has no fields", names[0], path, t)
	}
	t.Fields[i], err = r.override(t.Fields[i], t.Child(path, i), names, to)
	return t, err
}

// withEpochsOf gives timestamps the epoch units that the same columns have in known. It also clears what is true only of a
// table's files.
func withEpochsOf(known, t schema.Type) schema.Type {
	t.InFolder = false
	t.Hint = nil
	if t.Kind == schema.Timestamp {
		t.Epoch = known.Epoch
	}
	if !t.Alike(known) {
		return t
	}
	t.Fields = slices.Clone(t.Fields)
	for i, j := range schema.Match(known, t) {
		if j >= 0 {
			t.Fields[i] = withEpochsOf(known.Fields[j], t.Fields[i])
		}
	}
	return t
}

// columns is the schema of the rows that a decoder gives.
func (r *Rules) columns() schema.Type {
	row := r.withKeptEpochs(r.Schema)
	if r.rescues {
		row.Fields = append(row.Fields, record.RescuedType())
	}
	return row
}

func (r *Rules) withKeptEpochs(t schema.Type) schema.Type {
	if t.Kind == schema.Timestamp {
		t.Epoch = record.EpochOf(r.epoch, t.Epoch).Kept()
	}
	t.Fields = slices.Clone(t.Fields)
	for i, f := range t.Fields {
		t.Fields[i] = r.withKeptEpochs(f)
	}
	return t
}

// place is where in the schema a column lies, as far as that decides how it is read.
type place struct {
	path       string
	overridden bool // it, or what holds it
	inUnion    bool
	repeats    bool // it is in an array or a map
}

func (r *Rules) placeOf(parent place, t schema.Type, i int) place {
	path := t.Child(parent.path, i)
	return place{
		path:       path,
		overridden: parent.overridden || r.overridden[path],
		inUnion:    parent.inUnion || isUnion(t),
		repeats:    parent.repeats || t.Kind != schema.Struct,
	}
}

func isUnion(t schema.Type) bool { return t.Union() && t.Fields[0].Origin != "" }

// isInferred reports whether a column's type is none that the user chose.
func (r *Rules) isInferred(at place) bool { return r.infers && !at.overridden }

// mayGrow reports whether a sample may add fields at a place, or give a column of nulls a type.
func (r *Rules) mayGrow(at place) bool { return r.isInferred(at) && !at.inUnion && !r.isFull }

func (r *Rules) epochOf(t schema.Type, at place) record.Epoch {
	switch {
	case r.isAvro && !at.overridden:
		return record.EpochOf(cmp.Or(r.epoch, t.Unit), "")
	case at.inUnion: // where no sample looks
		return record.EpochOf(r.epoch, cmp.Or(t.Epoch, record.DisputedEpoch))
	}
	return record.EpochOf(r.epoch, t.Epoch)
}
