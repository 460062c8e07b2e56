package toolmeta

import "github.com/apache/arrow-go/v18/arrow"

// Duration is a top-level column that is or holds lengths of time. Parquet has no such type, and stores plain numbers.
type Duration struct {
	Column string
	Unit   string // s, ms, us or ns
}

// Durations returns the columns that the Arrow schema calls durations.
func (f File) Durations() []Duration { return f.arrowSchema().durations }

func durationsIn(s *arrow.Schema) (found []Duration) {
	for _, field := range s.Fields() {
		found = appendDurations(found, field.Name, field.Type)
	}
	return found
}

func appendDurations(found []Duration, column string, t arrow.DataType) []Duration {
	switch t := t.(type) {
	case *arrow.DurationType:
		return append(found, Duration{column, t.Unit.String()})
	case arrow.NestedType:
		for _, field := range t.Fields() {
			found = appendDurations(found, column, field.Type)
		}
	}
	return found
}
