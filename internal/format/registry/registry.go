// Package registry lists the input formats. Settings, help texts, listings and jobs learn of a format here and nowhere else.
package registry

import (
	"slices"
	"strings"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/format"
	"github.com/millrace-io/millrace/internal/format/avro"
	"github.com/millrace-io/millrace/internal/format/csv"
	"github.com/millrace-io/millrace/internal/format/json"
	parquet "github.com/millrace-io/millrace/internal/format/parquet/input"
)

// formats has one line for each input format, in the order in which messages name them. The first is the default.
var formats = []format.Format{
	avro.Format{},
	json.Format{},
	csv.Format{},
	parquet.Format{},
}

// Default is the format of a job that names none.
func Default() format.Format { return formats[0] }

// Names returns the name of each format, without aliases.
func Names() []string {
	names := make([]string, len(formats))
	for i, f := range formats {
		names[i] = f.Name()
	}
	return names
}

// Named returns the format with a name or an alias, in any letter case, or the default for an empty name. Any other
// name is a fault of the settings.
func Named(name string) (format.Format, error) {
	if name == "" {
		return Default(), nil
	}
	lowered := strings.ToLower(name)
	for _, f := range formats {
		if f.Name() == lowered || slices.Contains(f.Aliases(), lowered) {
			return f, nil
		}
	}
	names := Names()
	last := len(names) - 1
	return nil, fault.Settingsf("format %q is not supported: it can be %s or %s", name, strings.Join(names[:last], ", "), names[last])
}

// Matching returns the format whose files end as a path does, if there is one.
func Matching(path string) (format.Format, bool) {
	for _, f := range formats {
		if f.Match(path) {
			return f, true
		}
	}
	return nil, false
}
