package csv_test

import (
	"bytes"
	"compress/gzip"
	stdcsv "encoding/csv"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/data/rows"
	"github.com/millrace-io/millrace/internal/format"
	"github.com/millrace-io/millrace/internal/format/csv"
	"github.com/millrace-io/millrace/internal/format/formattest"
)

// writeRows ends each row with a delimiter, so that none looks whole once its end is cut off.
func writeRows(all []formattest.Row, delimiter string) []byte {
	text := []byte(`"id"` + delimiter + `"name"` + delimiter + "\n")
	for _, row := range all {
		name := ""
		if row.Name != nil {
			name = `"` + strings.ReplaceAll(*row.Name, `"`, `""`) + `"`
		}
		text = fmt.Appendf(text, "%d%s%s%s\n", row.ID, delimiter, name, delimiter)
	}
	return text
}

func zipped(text []byte) []byte {
	var stored bytes.Buffer
	w := gzip.NewWriter(&stored)
	_, _ = w.Write(text) // a buffer takes all
	_ = w.Close()
	return stored.Bytes()
}

func TestConformance(t *testing.T) {
	o := options{Schema: "id BIGINT, name STRING", Mode: format.FailFast}
	for ending, write := range map[string]func([]formattest.Row) []byte{
		".csv":    func(all []formattest.Row) []byte { return writeRows(all, ",") },
		".tsv.gz": func(all []formattest.Row) []byte { return zipped(writeRows(all, "\t")) },
	} {
		t.Run(ending, func(t *testing.T) {
			formattest.Run(t, formattest.Subject{Format: csv.Format{}, Options: o, Ending: ending, Write: write})
		})
	}
}

func TestOptionsThatCannotWorkAreRefused(t *testing.T) {
	for want, o := range map[string]options{
		"takes no --records":  {RecordsPath: "Records"},
		"--delimiter":         {Delimiter: "||"},
		"--quote":             {Quote: ";"},
		"--types":             {Types: "a NUMBER"},
		"make it a STRING":    {Schema: "tags ARRAY<STRING>"},
		"m is the minute":     {DateFormat: "dd/mm/yyyy"},
		"day of the year":     {DateFormat: "DD/MM/yyyy"},
		"patterns are Java's": {DateFormat: "%d/%m/%Y"},
		"no AM or PM":         {TimestampFormat: "yyyy-MM-dd hh:mm"},
		"--encoding":          {Encoding: "klingon"},
	} {
		err := csv.Format{}.Check(o)
		assert.True(t, fault.IsSettings(err), want)
		assert.ErrorContains(t, err, want)
	}
	for _, o := range []options{{}, {Schema: "rows.avsc"}, {Delimiter: `\t`}, {Delimiter: "TAB"}, {Delimiter: `\x01`}, {Quote: "none"}} {
		assert.NoError(t, csv.Format{}.Check(o))
	}
}

// FuzzFile checks that any text gives rows or a fault of the file, and that a sample of all of it settles its columns.
func FuzzFile(f *testing.F) {
	for _, seed := range []string{
		"a,b\n1,\"x\"\"\n\"\n", "Title\n\nid;price;day;\r\n1;1.234,5;31.01.2024;\r\n", "sep=|\na|b\n1|Jan 2, 2024 1:05 PM\n",
		"a\tb\n1e5\t\"\n", "a,b,\n1,2,\n1,2,3\n", "t,n\n1700000000,(1)\n01/02/2024,\"1,234\"\n",
	} {
		f.Add(seed, uint8(0))
		f.Add(seed, uint8(3))
	}
	choices := []options{
		{}, {Header: new(false)}, {Schema: "a INT, b DECIMAL(9,2), t TIMESTAMP", Rescue: true}, {Types: "t TIMESTAMP", Null: []string{"-"}},
		{Delimiter: "space", Quote: "'", DateFormat: "d/M/yy", DecimalComma: new(true)},
	}
	f.Fuzz(func(t *testing.T, text string, choice uint8) {
		o := choices[int(choice)%len(choices)]
		o.Mode = format.Permissive
		r, err := load(text, format.Config{Options: o})
		if err != nil {
			require.NotNil(t, fault.AsFile(err), "%v", err)
			return
		}
		require.Len(t, r.rows, int(r.tally.Good+r.tally.Corrupt))
		require.True(t, utf8.ValidString(strings.Join(r.rows, "")))
	})
}

// FuzzCells checks that what the standard library writes is read back.
func FuzzCells(f *testing.F) {
	f.Add("a\"b", " \r\n,")
	f.Add("\"", "\"\"\n\"")
	f.Fuzz(func(t *testing.T, a, b string) {
		cells := []string{"0", a, b}
		if !utf8.ValidString(a) || !utf8.ValidString(b) || slices.Contains(cells, "") {
			t.Skip()
		}
		var text strings.Builder
		require.NoError(t, stdcsv.NewWriter(&text).WriteAll([][]string{{"n", "a", "b"}, cells, cells}))
		r := mustLoad(t, text.String(), options{Schema: "n INT, a STRING, b STRING", Delimiter: ",", Encoding: "utf-8"})
		require.Equal(t, []string{strings.Join(cells, "|"), strings.Join(cells, "|")}, r.rows)
	})
}

func benchmarkText(count int) string {
	text := []byte("id,user,country,amount,at,active,note\n")
	for i := range count {
		text = fmt.Appendf(text, "%d,user-%d,DE,%d.%02d,2024-05-%02dT10:11:%02dZ,true,\"left, at the door\"\n",
			i, i%977, i%5000, i%100, i%28+1, i%60)
	}
	return string(text)
}

func decodeText(text string, config format.Config) error {
	f, err := csv.Format{}.Open(strings.NewReader(text), int64(len(text)), config)
	if err != nil {
		return err
	}
	return decodeAll(f, func(rows.Batch) error { return nil })
}

func inferredConfig(t testing.TB) format.Config {
	known, err := sampleOf(format.Config{}, benchmarkText(100))
	require.NoError(t, err)
	return format.Config{Known: known}
}

func TestCellsAreReadWithoutAllocating(t *testing.T) {
	const count = 30_000
	text := benchmarkText(count)
	config := inferredConfig(t)
	var err error
	allocations := testing.AllocsPerRun(1, func() { err = errors.Join(err, decodeText(text, config)) })
	require.NoError(t, err)
	assert.Less(t, allocations, float64(count/2))
}

func BenchmarkDecode(b *testing.B) {
	text := benchmarkText(300_000)
	config := inferredConfig(b)
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		require.NoError(b, decodeText(text, config))
	}
}
