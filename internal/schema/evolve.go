package schema

import "strings"

// Match pairs two types of the same nested kind: for each field of to, the index of its field in from, or -1.
// Names that differ only in letter case are one field, because Spark, Hive and DuckDB cannot tell them apart.
func Match(from, to Type) []int {
	match := make([]int, len(to.Fields))
	if to.Kind != Struct {
		for i := range match {
			match[i] = i
		}
		return match
	}
	for i := range match {
		match[i] = -1
	}
	taken := make([]bool, len(from.Fields))
	for _, key := range []func(string) string{strings.Clone, strings.ToLower} {
		free := make(map[string]int, len(from.Fields))
		for j := len(from.Fields) - 1; j >= 0; j-- {
			if !taken[j] {
				free[key(from.Fields[j].Name)] = j
			}
		}
		for i, f := range to.Fields {
			if j, ok := free[key(f.Name)]; ok && match[i] < 0 && !taken[j] {
				match[i], taken[j] = j, true
			}
		}
	}
	return match
}

// Evolve returns the table's schema once it has taken a file: its own columns, in their order and with their types,
// then the file's new ones, at every depth. With widen, an int column becomes long if the file's is.
// Whether the file's values fit the result is decided value by value, when they are cast.
func Evolve(table, file Type, widen bool) Type {
	switch {
	case widen && table.Kind == Int && file.Kind == Long:
		return Of(Long).Named(table.Name)
	case table.Kind != file.Kind || !table.Nested():
		return table
	}
	out := table
	out.Fields = make([]Type, 0, len(table.Fields))
	known := make([]bool, len(file.Fields))
	for i, j := range Match(file, table) {
		field := table.Fields[i]
		if j >= 0 {
			field, known[j] = Evolve(field, file.Fields[j], widen), true
		}
		out.Fields = append(out.Fields, field)
	}
	for j, f := range file.Fields {
		if !known[j] {
			out.Fields = append(out.Fields, f)
		}
	}
	return out
}

// Clash is a column that two schemas store differently.
type Clash struct {
	Column string
	A, B   Type
}

// FindClash returns the first column that two schemas share but store in different types, or nil.
// An int beside a long is no clash.
func FindClash(a, b Type) *Clash { return findClash(a, b, "") }

func findClash(a, b Type, path string) *Clash {
	switch {
	case a.Kind == Int && b.Kind == Long, a.Kind == Long && b.Kind == Int:
		return nil
	case !a.SameLeaf(b):
		return &Clash{path, a, b}
	}
	for i, j := range Match(b, a) {
		if j < 0 {
			continue
		}
		if clash := findClash(a.Fields[i], b.Fields[j], a.Child(path, i)); clash != nil {
			return clash
		}
	}
	return nil
}

// Child extends the path of a column of this type to its field i, for messages.
func (t Type) Child(path string, i int) string {
	switch {
	case t.Kind == List:
		return path + "[]"
	case t.Kind == Map:
		return path + [...]string{"{key}", "{}"}[i]
	case path == "":
		return t.Fields[i].Name
	default:
		return path + "." + t.Fields[i].Name
	}
}
