package step

import (
	"slices"
	"strings"
	"time"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/data/cast"
	"github.com/millrace-io/millrace/internal/data/schema"
)

// Types is the step that casts the columns which a user has named. A path leads through lists and maps to what they hold.
type Types struct {
	Overrides []schema.Override
	Zone      *time.Location // of times that have none; nil for UTC
}

type typesBinder struct {
	boundCast
	zone *time.Location
}

// Bind implements [Step].
func (t Types) Bind(in schema.Type) (Bound, error) {
	b := &typesBinder{zone: t.Zone}
	b.isTypes = true
	b.out = in
	for _, o := range t.Overrides {
		out, err := b.override(b.out, o.Path, o.Type, "")
		if err != nil {
			return nil, err
		}
		b.out = out
	}
	b.cast = cast.Explicit(in, b.out, t.Zone)
	return &b.boundCast, nil
}

// override returns a type in which what lies at some names below it has the wanted type. path is the type's own.
func (b *typesBinder) override(t schema.Type, names []string, want schema.Type, path string) (schema.Type, error) {
	if len(names) == 0 {
		return b.replace(t, want, path)
	}
	i := len(t.Fields) - 1 // a list's element, or a map's value
	below := names
	if t.Kind == schema.Struct {
		i = t.FindAliased(names[0])
		below = names[1:]
	}
	if i < 0 {
		b.noticef("--types names %q, which some input does not have", strings.TrimPrefix(path+"."+strings.Join(names, "."), "."))
		return t, nil
	}
	field, err := b.override(t.Fields[i], below, want, t.Child(path, i))
	if err != nil {
		return t, err
	}
	out := t
	out.Means = nil
	out.Fields = slices.Clone(t.Fields)
	out.Fields[i] = field
	return retyped(t, out, b.zone), nil
}

func (b *typesBinder) replace(t, want schema.Type, path string) (schema.Type, error) {
	isSingle := !t.Nested() || t.Union() || t.Means != nil
	switch {
	case t.Alike(want):
		return b.replaceInside(t, want, path)
	case t.Kind == schema.Null:
	case !isSingle || want.Nested():
		return t, fault.Filef(fault.Schema, "--types cannot make column %q %s, since it is %s", path, want, t).In(path, 0)
	case t.SameLeaf(want):
		return t.Plain(), nil
	case want.Integer():
		want.Unit = t.Plain().TimeUnit()
	case want.Kind == schema.Timestamp && want.Epoch == "" && t.Integer() && t.Means == nil:
		b.noticef("the numbers of column %q are read as milliseconds since 1970; %s would read seconds",
			path, cast.TypesFlag(path, want.OverrideName()+"(s)"))
	}
	return retyped(t, want, b.zone), nil
}

// replaceInside keeps the fields of a struct that the wanted one does not name.
func (b *typesBinder) replaceInside(t, want schema.Type, path string) (schema.Type, error) {
	out := t.Plain()
	out.Fields = slices.Clone(t.Fields)
	for i, j := range schema.Match(want, t) {
		if j < 0 {
			continue
		}
		field, err := b.replace(t.Fields[i], want.Fields[j], t.Child(path, i))
		if err != nil {
			return t, err
		}
		out.Fields[i] = field
	}
	return retyped(t, out, b.zone), nil
}
