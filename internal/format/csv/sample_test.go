package csv_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/format"
	"github.com/millrace-io/millrace/internal/format/csv"
)

func TestInferenceLosesNothing(t *testing.T) {
	for want, columns := range map[string][][]string{
		"long":             {{"1", "-2", "0"}, {"20240131"}, {"1,234,567"}},
		"double":           {{"1", "2.5"}, {"1e-05", "1.5E3", "NaN"}, {"0.30000000000000004"}, {"1.234,5"}},
		"decimal(38,0)":    {{"12345678901234567890", "1"}},
		"decimal(38,18)":   {{"9007199254740993", "0.5"}},
		"boolean":          {{"true", "FALSE"}},
		"date":             {{"2024-01-31", "1 Feb 2024"}},
		"timestamp-micros": {{"2024-01-31", "2024-01-31 10:00:00.123456"}},
		"string": {
			{"1", "00123"}, {"+49301234"}, {"1E5", "12"}, {"192.168.100.200"}, {"123 456 789"}, {"1.5", "2,5"}, {""}, {"NaN"}, {"1", "true"},
			{"yes"}, {"(1)", "2"}, {"13/01/2024", "01/13/2024"}, {"1234-1112"}, {"2024.1.2"},
			{"2024-01-31T10:00:00.123456789Z"}, {strings.Repeat("9", 39)},
		},
	} {
		for _, values := range columns {
			r := mustLoad(t, columnOf(values...), options{})
			assert.Equal(t, want, r.schema.Fields[0].String(), values)
			assert.Zero(t, r.tally.Rescued, values)
		}
	}
}

func TestKnownColumnsKeepTheirTypes(t *testing.T) {
	known, err := sampleOf(format.Config{}, "n,x\n1,2\n", "X;at\n0,5;2024-01-31 10:00\n")
	require.NoError(t, err)
	require.Equal(t, "struct<n: long, x: double, at: timestamp-micros>", known.String())

	const later = "N,x,new\n1.5,1,a\n007,9007199254740993,b\n2.0,1E5,c\n"
	_, err = read(later, format.Config{Known: known})
	require.ErrorIs(t, err, format.ErrMustInfer)

	r, err := load(later, format.Config{Known: known})
	require.NoError(t, err)
	assert.Equal(t, []string{`∅|1|∅|a|{"n":"1.5"}`, `∅|∅|∅|b|{"n":"007","x":"9007199254740993"}`, `2|∅|∅|c|{"x":"1E5"}`}, r.rows)
	assert.EqualValues(t, 3, r.tally.Rescued)
	assert.Contains(t, r.notices(), "--types")
}

func TestAColumnWithNoNameAppearsWithItsFirstValue(t *testing.T) {
	known, err := sampleOf(format.Config{}, "a,\n1,\n")
	require.NoError(t, err)
	require.Equal(t, "struct<a: long>", known.String())
	r, err := load("a,\n1,\n2,x\n", format.Config{Known: known})
	require.NoError(t, err)
	assert.Equal(t, []string{"1|∅|∅", "2|x|∅"}, r.rows)
}

func TestTypesOverrideSingleColumns(t *testing.T) {
	r := mustLoad(t, "zip,n,price\n10115,007,1.5\n", options{Types: "ZIP STRING, n INT, price DECIMAL(10,2)"})
	assert.Equal(t, "struct<zip: string, n: int, price: decimal(10,2), _rescued: string>", r.schema.String())
	assert.Equal(t, []string{"10115|7|1.5|∅"}, r.rows)
}

func TestColumnsThatNothingWantsAreNotRead(t *testing.T) {
	r, err := load("a,day,b\n1,01/02/2024,2\n", format.Config{Wanted: func(name string) bool { return name == "b" }})
	require.NoError(t, err)
	assert.Equal(t, []string{"2|∅"}, r.rows)
}

func TestASampleStopsAtItsSize(t *testing.T) {
	text := "n\n" + strings.Repeat("1\n", 1000) + "x\n"
	sample, err := csv.Format{}.NewSample(format.Config{})
	require.NoError(t, err)
	require.NoError(t, sample.AddFile(strings.NewReader(text), int64(len(text)), 100))
	assert.Equal(t, "struct<n: long>", sample.Columns().String())
}
