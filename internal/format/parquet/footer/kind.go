package footer

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/parquet"

	"github.com/millrace-io/millrace/internal/format/parquet/chunk"
)

// Kind is the same for files that may be merged: those with the same stored schema, and markers that mean the same.
func (f *Footer) Kind() string {
	markers := f.Tools.Markers()
	if f.HasInt96() {
		writer, _, _ := strings.Cut(f.Meta.GetCreatedBy(), " ")
		markers = append(markers, writer)
	}
	markers = append(markers, f.Tools.RangeIndexes()...)
	sum := sha256.Sum256(fmt.Appendf(nil, "%x %q", f.Schema, markers))
	return hex.EncodeToString(sum[:16])
}

// HasInt96 reports whether the writer's name is a marker too: Hive, Impala and Spark shift these timestamps by it.
func (f *Footer) HasInt96() bool {
	return slices.ContainsFunc(f.Leaves, func(l chunk.Leaf) bool { return l.Physical == parquet.Types.Int96 })
}
