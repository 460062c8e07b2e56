package sql

import (
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/data/column"
	"github.com/millrace-io/millrace/internal/job/ingest/sql/syntax"
)

func TestMistakesAreFoundWithoutASchema(t *testing.T) {
	for text, want := range map[string]string{
		"a,":                             "at character 3: expected an expression, but the text ends",
		"é, lowr(a) AS b":                `at character 4 ("lowr(a) AS b"): there is no function "lowr"; the nearest is "lower"`,
		"a b c":                          `expected a comma or the end, but found "c"`,
		"'a":                             "the quote is not closed",
		"a /* b":                         "the comment is not closed",
		"a ? b":                          `the character "?" has no meaning`,
		"a + 1":                          "needs a name: write a + 1 AS name",
		"a, b.A":                         `two columns are named "A"`,
		"a AS (b, c)":                    "takes one name",
		"lower(a, b) x":                  "lower takes 1 argument, not 2",
		"substring(a) x":                 "substring takes 2 or 3 arguments, not 1",
		"lower(*) x":                     "* can only be a whole item",
		"CAST(a AS text)":                "expected a type",
		"CAST(a AS DECIMAL(39))":         "a number from 1 to 38",
		"1e999 x":                        "out of range",
		"DATE'2024-02-30' x":             "cannot be cast to date",
		"X'zz' x":                        "not hexadecimal",
		"a + INTERVAL 1 DAY x":           "intervals are not supported",
		"explode(a), explode(b)":         "only one explode",
		"size(explode(a)) x":             "explode can only be a whole item",
		"explode()":                      "takes 1 argument",
		"to_date(a, 'YYYY') x":           "the week-based year",
		"to_date(a, 'EEE') x":            "can be formatted, but not parsed",
		"date_format(a, 'yyyyTHH') x":    "T is not supported",
		"date_trunc('fortnight', a) x":   "is none of year",
		"from_utc_timestamp(a, 'Mars')x": "unknown time zone",
		"sha2(a, 255) x":                 "sha2 takes 224",
		"round(a, b) x":                  "constant number of digits",
		`a LIKE 'a\\b' x`:                "may only come before",
		"a RLIKE '(?=a)' x":              "lookahead",
		`a RLIKE '(a)\\1' x`:             "backreferences",
		"a RLIKE 'a++' x":                "possessive",
		"a RLIKE '[a&&b]' x":             "intersections",
		"a RLIKE '(a*)*' x":              "can match nothing",
		"a RLIKE '(a' x":                 "missing closing )",
		"regexp_extract(a, 'b') x":       "no group 1",
		"regexp_replace(a, 'b', '$1') x": "names a group that the pattern lacks",
		"from_json(a, 'b WORD') x":       "in the schema: expected a type",
		"from_json(a, b) x":              "as a constant",
		"get_json_object(a, 'b') x":      "is not a path",
		"named_struct('b', 1, 'B', 2) x": "a name of its own",

		"get_json_object(a, '$[*].b[*]') x":                        "more than one [*]",
		"from_json(a, 'b INT', map('allowComments', 'true')) x":    "is none of mode",
		strings.Repeat("(", 600) + "a" + strings.Repeat(")", 600):  "nested more than 500 deep",
		"a" + strings.Repeat("+a", 600):                            "nested more than 500 deep",
		"'" + strings.Repeat("a", syntax.MaxSize) + "' AS too_big": "the limit is 65536",
	} {
		_, err := Parse(text, "")
		assert.True(t, fault.IsSettings(err), "%.50s", text)
		assert.ErrorContains(t, err, want, "%.50s", text)
	}
	_, err := Parse("", "1 + 1")
	assert.ErrorContains(t, err, "--where, at character 1")
	_, err = Parse("(a + b) DIV 2 AS c, '1' + a AS d, size(concat(a, b)) AS e", "")
	assert.NoError(t, err, "these are sound for some types of a and b")
	assert.NoError(t, CheckText("not_registered(a) AS b", ""))
	assert.Error(t, CheckText("not_registered(lower()) AS b", ""))
}

func TestWhatAQueryUses(t *testing.T) {
	columns := []string{"a", "B", "c", "_corrupt_record"}
	for _, c := range []struct {
		selectText, whereText string
		uses                  []string
		file, zone, now       bool
	}{
		{selectText: "b.c", whereText: "a IS NULL", uses: []string{"a", "B"}},
		{selectText: "* EXCEPT (a)", uses: []string{"a", "B", "c"}},
		{selectText: "c.*, _corrupt_record, _metadata.file_name", uses: []string{"c", "_corrupt_record"}, file: true},
		{whereText: "a > '2024'", uses: columns, zone: true},
		{selectText: "current_timestamp AS t", uses: []string{}, zone: true, now: true},
	} {
		query, err := Parse(c.selectText, c.whereText)
		require.NoError(t, err)
		assert.Equal(t, c.uses, slices.DeleteFunc(slices.Clone(columns), func(name string) bool { return !query.Uses(name) }))
		assert.Equal(t, []bool{c.file, c.zone, c.now}, []bool{query.UsesFile(), query.UsesZone(), query.UsesNow()}, c.selectText)
	}
}

func TestFoldersOf(t *testing.T) {
	got := FoldersOf("in/a=1/b=x%2Fy%/=z/A=2/c=__HIVE_DEFAULT_PARTITION__/d=4.json")
	assert.Equal(t, []Folder{{"b", "x/y%"}, {"A", "2"}, {"c", ""}}, got)
}

// FuzzQuery wants an error or a result for any text, and never a panic.
func FuzzQuery(f *testing.F) {
	for i, recorded := range readAnswers(f, recordedAnswers) {
		if i%4 == 0 {
			f.Add(recorded.expression+" AS v", "")
		}
	}
	f.Add("* EXCEPT (st.p, a), explode_outer(m) AS (u, v), st.*", "i > 0 OR b")
	in := edgeRows(f)
	f.Fuzz(func(t *testing.T, selectText, whereText string) {
		row, batches, err := in.apply(selectText, whereText, Env{})
		if err != nil {
			require.True(t, fault.IsSettings(err) || fault.AsFile(err) != nil, "%v", err)
		}
		for _, batch := range batches {
			_, err := column.Gather(array.MakeFromData(batch), row.Arrow(), column.Range(0, batch.Len()))
			require.NoError(t, err)
		}
	})
}
