package main

import (
	"fmt"
	"go/types"
	"slices"
	"strings"
)

// describe returns the facts about packages that other code can depend on, sorted.
func describe(module string, packages []*types.Package) []string {
	d := describer{module: module}
	for _, pkg := range packages {
		for _, name := range pkg.Scope().Names() {
			object := pkg.Scope().Lookup(name)
			if object.Exported() {
				d.object(object)
			}
		}
	}
	slices.Sort(d.facts)
	return d.facts
}

type describer struct {
	module string
	facts  []string
}

func (d *describer) add(format string, args ...any) {
	d.facts = append(d.facts, fmt.Sprintf(format, args...))
}

func (d *describer) qualify(pkg *types.Package) string {
	return strings.TrimPrefix(pkg.Path(), d.module+"/")
}

func (d *describer) object(object types.Object) {
	name := d.qualify(object.Pkg()) + "." + object.Name()
	switch object := object.(type) {
	case *types.Const:
		d.add("%s const %s = %s", name, d.spell(object.Type()), object.Val().ExactString())
	case *types.Var:
		d.add("%s var %s", name, d.spell(object.Type()))
	case *types.Func:
		d.add("%s %s", name, d.spell(object.Type()))
	case *types.TypeName:
		d.namedType(name, object)
	}
}

func (d *describer) namedType(name string, object *types.TypeName) {
	t := types.Unalias(object.Type())
	if object.IsAlias() {
		d.add("%s = %s", name, d.spell(t))
	}
	if named, ok := t.(*types.Named); ok && named.TypeParams().Len() > 0 {
		d.add("%s takes %s", name, d.typeParams(named.TypeParams()))
	}
	switch underlying := t.Underlying().(type) {
	case *types.Struct:
		d.add("%s struct", name)
		d.fields(name, "field", underlying)
		if types.Comparable(t) {
			d.add("%s comparable", name)
		}
	case *types.Interface:
		// All methods are one fact, since a new one breaks every implementation outside the module.
		d.add("%s %s", name, d.spell(underlying))
		return
	default:
		d.add("%s type %s", name, d.spell(underlying))
	}
	d.methods(name, "method", t)
	d.methods(name, "pointer method", types.NewPointer(t))
}

// fields tells a struct's own fields from promoted ones, which a struct literal cannot name.
func (d *describer) fields(name, kind string, s *types.Struct) {
	for field := range s.Fields() {
		if field.Exported() {
			d.add("%s.%s %s %s", name, field.Name(), kind, d.spell(field.Type()))
		}
		if embedded, ok := field.Type().Underlying().(*types.Struct); ok && field.Embedded() {
			d.fields(name, "promoted field", embedded)
		}
	}
}

func (d *describer) methods(name, kind string, receiver types.Type) {
	for method := range types.NewMethodSet(receiver).Methods() {
		if method.Obj().Exported() {
			d.add("%s.%s %s %s", name, method.Obj().Name(), kind, d.spell(method.Type()))
		}
	}
}

// spell writes a type without the names of parameters and without aliases, since no caller depends on those.
func (d *describer) spell(t types.Type) string {
	switch t := types.Unalias(t).(type) {
	case *types.Pointer:
		return "*" + d.spell(t.Elem())
	case *types.Slice:
		return "[]" + d.spell(t.Elem())
	case *types.Map:
		return "map[" + d.spell(t.Key()) + "]" + d.spell(t.Elem())
	case *types.Signature:
		return "func" + d.signature(t)
	case *types.Interface:
		return d.spellInterface(t)
	default:
		return types.TypeString(t, d.qualify)
	}
}

func (d *describer) spellInterface(t *types.Interface) string {
	if t.Empty() {
		return "any"
	}
	if !t.IsMethodSet() {
		return types.TypeString(t, d.qualify)
	}
	var methods []string
	for method := range t.Methods() {
		methods = append(methods, method.Name()+d.signature(method.Signature()))
	}
	return "interface{" + strings.Join(methods, "; ") + "}"
}

func (d *describer) signature(s *types.Signature) string {
	params := d.spellEach(s.Params())
	if s.Variadic() {
		last := len(params) - 1
		params[last] = "..." + strings.TrimPrefix(params[last], "[]")
	}
	text := d.typeParams(s.TypeParams()) + "(" + strings.Join(params, ", ") + ")"
	if s.Results().Len() > 0 {
		text += " (" + strings.Join(d.spellEach(s.Results()), ", ") + ")"
	}
	return text
}

func (d *describer) spellEach(tuple *types.Tuple) []string {
	var all []string
	for v := range tuple.Variables() {
		all = append(all, d.spell(v.Type()))
	}
	return all
}

func (d *describer) typeParams(list *types.TypeParamList) string {
	if list.Len() == 0 {
		return ""
	}
	var params []string
	for param := range list.TypeParams() {
		params = append(params, param.Obj().Name()+" "+d.spell(param.Constraint()))
	}
	return "[" + strings.Join(params, ", ") + "]"
}
