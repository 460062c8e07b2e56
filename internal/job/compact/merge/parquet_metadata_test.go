package merge_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/protocol"
	kit "github.com/millrace-io/millrace/internal/testkit"
)

func withKey(t *testing.T, rows int, key, value string) []byte {
	return kit.Parquet{Rows: rows, Keys: map[string]string{key: value}}.Bytes(t)
}

func mergedKey(t *testing.T, key string, files ...[]byte) string {
	_, path := newBench(t, protocol.CompactJob{}, "", files...).merged()
	value := footerOf(t, path).KeyValueMetadata().FindValue(key)
	require.NotNil(t, value)
	return *value
}

func TestSparkVersionsAreOfOneKindIfTheirCalendarsAre(t *testing.T) {
	kinds := map[string][]string{}
	for _, version := range []string{"2.4.0", "2.4.8", "3.0.0", "3.0.3", "3.1.0", "3.5.1-amzn-0", "4.0.0"} {
		kind := newBench(t, protocol.CompactJob{}, "", withKey(t, 1, "org.apache.spark.version", version)).traits(0).Kind
		kinds[kind] = append(kinds[kind], version)
	}
	var groups []string
	for _, versions := range kinds {
		groups = append(groups, strings.Join(versions, " "))
	}
	assert.ElementsMatch(t, []string{"2.4.0 2.4.8", "3.0.0 3.0.3", "3.1.0 3.5.1-amzn-0 4.0.0"}, groups)
	assert.NotContains(t, kinds, newBench(t, protocol.CompactJob{}, "", kit.Parquet{Rows: 1}.Bytes(t)).traits(0).Kind)
}

func TestGeoMetadataCoversAllInputs(t *testing.T) {
	geo := func(column string) string {
		return `{"primary_column": "name", "columns": {"name": {"encoding": "WKB", ` + column + `}}}`
	}
	first := withKey(t, 1, "geo", geo(`"geometry_types": ["Point"], "bbox": [0, 0, 1, 1]`))
	for second, want := range map[string]string{
		`"geometry_types": ["Polygon"], "bbox": [-5, 0.5, 0, 7]`: `"geometry_types": ["Point", "Polygon"], "bbox": [-5, 0, 1, 7]`,
		`"geometry_types": ["Point"], "bbox": [170, 0, -170, 1]`: `"geometry_types": ["Point"]`,
		`"geometry_types": []`: `"geometry_types": []`,
	} {
		assert.JSONEq(t, geo(want), mergedKey(t, "geo", first, withKey(t, 1, "geo", geo(second))))
	}
	b := newBench(t, protocol.CompactJob{}, "", first, withKey(t, 1, "geo", geo(`"geometry_types": ["Point"], "crs": null`)))
	assert.NotEqual(t, b.traits(0).Kind, b.traits(1).Kind)
}

func TestAKeyThatCountsRowsCountsThemAll(t *testing.T) {
	assert.Equal(t, "6", mergedKey(t, "num_rows", withKey(t, 3, "num_rows", "3"), withKey(t, 3, "num_rows", "3")))
}

func rangeIndex(name string, start, stop int) string {
	return fmt.Sprintf(`{"index_columns": [{"kind": "range", "name": %s, "start": %d, "stop": %d, "step": 1}]}`, name, start, stop)
}

func TestARangeIndexFitsTheMergedFile(t *testing.T) {
	indexed := func(name string, start, stop int) []byte {
		return withKey(t, stop-start, "pandas", rangeIndex(name, start, stop))
	}
	assert.JSONEq(t, rangeIndex("null", 0, 5), mergedKey(t, "pandas", indexed("null", 0, 2), indexed("null", 0, 3)))

	const id = `"id"`
	assert.JSONEq(t, rangeIndex(id, 10, 15), mergedKey(t, "pandas", indexed(id, 10, 12), indexed(id, 12, 15)))

	result, path := newBench(t, protocol.CompactJob{}, "", indexed(id, 0, 2), indexed(id, 10, 12), indexed(id, 12, 15), indexed(id, 0, 2)).merged()
	assert.Equal(t, 2, result.Inputs.Files)
	assert.JSONEq(t, rangeIndex(id, 10, 15), *footerOf(t, path).KeyValueMetadata().FindValue("pandas"))
	require.Len(t, result.Left.Named, 1)
	assert.EqualValues(t, "in0", result.Left.Named[0].Path)
	assert.Contains(t, result.Left.Named[0].Cause, `the pandas index "id" is stored as a range`)
}

// categorical writes a column with an int8 index, at the top or in a struct. Its rows are the categories but the first, reversed.
func categorical(t *testing.T, nested bool, categories ...string) []byte {
	values := array.NewStringBuilder(memory.DefaultAllocator)
	values.AppendValues(categories, nil)
	indices := array.NewInt8Builder(memory.DefaultAllocator)
	for i := len(categories) - 1; i > 0; i-- {
		indices.Append(int8(i))
	}
	kind := &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int8, ValueType: arrow.BinaryTypes.String}
	var rows arrow.Array = array.NewDictionaryArray(kind, indices.NewArray(), values.NewArray())
	if nested {
		var err error
		rows, err = array.NewStructArray([]arrow.Array{rows}, []string{"inner"})
		require.NoError(t, err)
	}
	schema := arrow.NewSchema([]arrow.Field{{Name: "c", Type: rows.DataType(), Nullable: true}}, nil)
	var out bytes.Buffer
	w, err := pqarrow.NewFileWriter(schema, &out, parquet.NewWriterProperties(), pqarrow.NewArrowWriterProperties(pqarrow.WithStoreSchema()))
	require.NoError(t, err)
	require.NoError(t, w.Write(array.NewRecordBatch(schema, []arrow.Array{rows}, int64(rows.Len()))))
	require.NoError(t, w.Close())
	return out.Bytes()
}

func names(prefix string, count int) []string {
	all := make([]string, count)
	for i := range all {
		all[i] = fmt.Sprint(prefix, i)
	}
	return all
}

// dictionaries returns the values in the first column's dictionary page, for each row group.
func dictionaries(t *testing.T, path string) [][]string {
	r, err := file.OpenParquetFile(path, false)
	require.NoError(t, err)
	defer r.Close()
	all := make([][]string, r.NumRowGroups())
	for group := range all {
		pages, err := r.RowGroup(group).GetColumnPageReader(0)
		require.NoError(t, err)
		page, err := pages.GetDictionaryPage()
		require.NoError(t, err)
		for data := page.Data(); len(data) > 0; data = data[4+data[0]:] { // each value is under 256 bytes
			all[group] = append(all[group], string(data[4:4+data[0]]))
		}
	}
	return all
}

func TestInputsAreMergedOnlyAsFarAsTheirIndexCanNumberTheirCategories(t *testing.T) {
	first := names("a", 70)
	second := names("b", 57)
	for _, nested := range []bool{false, true} {
		for _, job := range []protocol.CompactJob{{}, {SortBy: []protocol.SortTerm{{Column: "c"}}}} {
			b := newBench(t, job, "", categorical(t, nested, first...), categorical(t, nested, second...), categorical(t, nested, "a0", "more"))
			result, path := b.merged()
			assert.Equal(t, 2, result.Inputs.Files)
			assert.Zero(t, result.Left.Count) // the third waits for the next plan
			assert.Equal(t, [][]string{slices.Concat(first, second)}, dictionaries(t, path))
		}
	}
}

func TestTwoInputsWithTooManyCategoriesAreLeftWithAReason(t *testing.T) {
	result, err := newBench(t, protocol.CompactJob{}, "", categorical(t, false, names("a", 70)...), categorical(t, false, names("b", 70)...)).try()
	require.NoError(t, err)
	assert.Empty(t, result.ID)
	require.Len(t, result.Left.Named, 2)
	assert.Contains(t, result.Left.Named[0].Cause, `the column "c" more than the 127 categories`)
}

func TestCategoriesKeepTheirOrderAndUnusedOnesStayOutOfTheBounds(t *testing.T) {
	input := categorical(t, false, "a-unused", "small", "medium", "large")
	for _, job := range []protocol.CompactJob{{}, {SortBy: []protocol.SortTerm{{Column: "c"}}}} {
		_, path := newBench(t, job, "", input, input).merged()
		assert.Equal(t, [][]string{{"a-unused", "small", "medium", "large"}}, dictionaries(t, path))
		assert.Equal(t, "large", string(footerOf(t, path).RowGroups[0].Columns[0].MetaData.Statistics.MinValue))
	}
}
