package schema

import (
	"fmt"
	"strings"
)

// Match pairs two types that are alike: for each field of to, the index of its field in from, or -1.
//
// A union's members are paired by their branch. Names that differ only in letter case are one field, because Spark,
// Hive and DuckDB cannot tell them apart.
func Match(from, to Type) []int {
	match := make([]int, len(to.Fields))
	for i := range match {
		match[i] = -1
		if to.Kind != Struct {
			match[i] = i
		}
	}
	key := Type.key
	if to.Union() && (to.Fields[0].Origin == "" || from.Fields[0].Origin == "") {
		key = func(f Type) string { return f.Name } // another tool's files do not say what the branches were
	}
	taken := make([]bool, len(from.Fields))
	for _, fold := range []func(string) string{strings.Clone, strings.ToLower} {
		free := make(map[string]int, len(from.Fields))
		for j := len(from.Fields) - 1; j >= 0; j-- {
			if !taken[j] {
				free[fold(key(from.Fields[j]))] = j
			}
		}
		for i, f := range to.Fields {
			if j, ok := free[fold(key(f))]; ok && match[i] < 0 && !taken[j] {
				match[i] = j
				taken[j] = true
			}
		}
	}
	return match
}

// Evolve returns the table's schema once it has taken a file: its own columns, in their order and with their types,
// then the file's new ones, at every depth. With widen, an int column becomes long if the file's is.
// Whether the file's values fit the result is decided value by value, when they are cast.
func Evolve(table, file Type, widen bool) Type {
	return evolve(table, file, func(have, want Kind) bool { return widen && have == Int && want == Long })
}

// Combine returns the schema of a table that already holds files of two schemas which have no [Clash].
func Combine(a, b Type) Type {
	return evolve(a, b, func(have, want Kind) bool { return have == Int && want == Long || have == Null })
}

func evolve(table, file Type, givesWay func(have, want Kind) bool) Type {
	out := table
	switch {
	case givesWay(table.Kind, file.Kind):
		file.Name = table.Name
		file.Origin = table.Origin
		file.InFolder = table.InFolder
		return file
	case (table.Kind == Int || table.Kind == Long) && table.Unit == "":
		out.Unit = file.Unit // so that times of another unit are refused from now on
		return out
	case table.Kind == Timestamp && table.Epoch == "":
		out.Epoch = file.Epoch // so that later files are read in the same unit
		return out
	case !table.Alike(file):
		return table
	}
	out.Fields = make([]Type, 0, len(table.Fields))
	known := make([]bool, len(file.Fields))
	for i, j := range Match(file, table) {
		field := table.Fields[i]
		if j >= 0 {
			field = evolve(field, file.Fields[j], givesWay)
			known[j] = true
		}
		out.Fields = append(out.Fields, field)
	}
	for j, f := range file.Fields {
		if !known[j] {
			out.Fields = append(out.Fields, f)
		}
	}
	out = named(out)
	if !out.Equal(table) {
		out.Hint = nil
	}
	return out
}

// named gives each field a name that no field before it has in any letter case, at every depth.
func named(t Type) Type {
	if len(t.Fields) == 0 {
		return t
	}
	fields := make([]Type, len(t.Fields))
	used := map[string]bool{}
	for i, f := range t.Fields {
		f = named(f)
		f.Aliases = nil
		f.Default = ""
		if t.Union() && f.Origin != "" {
			f.Name = Member(i)
		}
		for n := 2; t.Kind == Struct && used[strings.ToLower(f.Name)]; n++ {
			f.Origin = f.key()
			f.Name = fmt.Sprintf("%s_%d", f.Origin, n)
		}
		fields[i] = f
		used[strings.ToLower(f.Name)] = true
	}
	t.Fields = fields
	return t
}

// Clash is a column that two schemas store differently.
type Clash struct {
	Column string
	A, B   Type
}

// FindClash returns the first column that two schemas share but store in different types, or nil.
// An int beside a long is no clash, and neither is a column that is all nulls beside any other.
func FindClash(a, b Type) *Clash { return findClash(a, b, "") }

func findClash(a, b Type, path string) *Clash {
	switch {
	case a.Kind == Int && b.Kind == Long, a.Kind == Long && b.Kind == Int, a.Kind == Null, b.Kind == Null:
		return nil
	case !a.SameLeaf(b), a.Union() != b.Union():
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
