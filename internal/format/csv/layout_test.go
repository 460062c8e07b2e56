package csv_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/base/limits"
	"github.com/millrace-io/millrace/internal/format"
)

const people = "id BIGINT, name STRING, price DOUBLE"

func TestFilesAsPeopleSaveThemGiveTheRowsOfACleanOne(t *testing.T) {
	const clean = "id,name,price\n1,Ann,1.5\n2,Bo,2.25\n"
	for name, text := range map[string]string{
		"clean":                 clean,
		"CRLF":                  strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":                    strings.ReplaceAll(clean, "\n", "\r"),
		"no last line end":      strings.TrimSpace(clean),
		"byte order mark":       "\ufeff\"id\",name,price\n1,Ann,1.5\n2,Bo,2.25\n\x1a",
		"tabs":                  strings.ReplaceAll(clean, ",", "\t"),
		"pipes":                 strings.ReplaceAll(clean, ",", "|"),
		"decimal commas":        "id;name;price\n1;Ann;1,5\n2;Bo;2,25\n",
		"quoted decimal commas": "id,name,price\n1,Ann,\"1,5\"\n2,Bo,\"2,25\"\n",
		"Excel's hint":          "\ufeffsep=^\r\n" + strings.ReplaceAll(clean, ",", "^"),
		"empty rows":            "\n;;\nid;name;price\n;;\n1;Ann;1.5\n  \n2;Bo;2.25\n;;;\n\n",
		"spaces around names":   " id ,name\u00a0,\" price\"\n1,Ann,1.5\n2,Bo,2.25\n",
		"spaces after commas":   "id, name, price\n1, Ann, 1.5\n2, \"Bo\", 2.25\n",
		"all in quotes":         "\"id\",\"name\",\"price\"\n\"1\",\"Ann\",\"1.5\"\n\"2\",\"Bo\",\"2.25\"\n",
		"trailing delimiters":   strings.ReplaceAll(clean, "\n", ",\n"),
		"only the header's":     "id,name,price,\n1,Ann,1.5\n2,Bo,2.25\n",
		"only the rows'":        "id,name,price\n1,Ann,1.5,\n2,Bo,2.25,\n",
		"joined":                "id,name,price\n1,Ann,1.5\n\ufeff\"ID\",Name,price\r\n2,Bo,2.25\nid,name,price",
		"title":                 "Sales\n" + clean,
		"title with a comma":    "Sales, 2024\n\nid;name;price\n1;Ann;1.5\n2;Bo;2.25\n",
		"title from Excel":      "Sales,,\n,,\n" + clean,
		"details of an export":  "Exported,2024-01-05\nBy,Cy\nRows,2\nSource,shop\n\n" + clean,
		"comments":              "# made by a, b, c, d\n# on Monday\n" + clean,
	} {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, []string{"1|Ann|1.5", "2|Bo|2.25"}, mustLoad(t, text, options{Schema: people}).rows)
			inferred := mustLoad(t, text, options{})
			assert.Equal(t, "struct<id: long, name: string, price: double, _rescued: string>", inferred.schema.String())
			assert.Equal(t, []string{"1|Ann|1.5|∅", "2|Bo|2.25|∅"}, inferred.rows)
		})
	}
}

func TestWhatIsPassedOverOrOddIsNoticed(t *testing.T) {
	for text, want := range map[string]string{
		"Sales\n\na,b\n1,x\n":             `the header is on line 3; what stands above it was passed over, starting with "Sales"`,
		"a,b\n1,x\na,b\n2,y\n":            "the header is repeated",
		"a,b\nx,1\ny,2\nTotal,3\n\n":      `starts with "Total"`,
		"a,b\n1,\"x\n2,y\n3,z\"\n":        "a quoted cell of line 2 goes on over lines that look like rows",
		"a,b\nx,1\ny,2\nz,n/a\n":          `the column "b" is a STRING, since it has texts such as "n/a"`,
		"a,b\n1,\"x\ny\"\n2,Total cost\n": "",
	} {
		notices := mustLoad(t, text, options{}).notices()
		assert.Contains(t, notices, want)
		assert.Equal(t, want == "", notices == "", notices)
	}
}

func TestAnUnclearLayoutNamesTheCauseAndTheFlag(t *testing.T) {
	requireFault(t, "a;b,c\nx;y,z\n", options{}, fault.Schema, `by ',' or by ';'`, "--delimiter")
	requireFault(t, "1,Ann\n2,Bo\n", options{}, fault.Schema, "looks like data", "--header=false")
	requireFault(t, "name\nLee, Ann\nLi, Bo\n", options{}, fault.Schema, "may be a title", "--delimiter")
	requireFault(t, "1,Ann,2\n", options{Schema: people}, fault.Schema, "none of the schema's columns", "--header=false")
	requireFault(t, "1,Ann,2\nid,name,price\n2,Bo,3\n", options{Schema: people}, fault.Schema, "line 1", "may be data")
	requireFault(t, "id,name\n1,Ann\nname,id\nBo,2\n", options{}, fault.Corrupt, "line 3", "a second header")
	requireFault(t, "id,name\n1,Ann\nid,name,age\n2,Bo,3\n", options{}, fault.Corrupt, "line 3", "a second header")
	requireFault(t, "id,name\n1,Z\xfcrich\n", options{}, fault.Schema, "line 2", "--encoding")

	assert.Equal(t, []string{"x|y,z|∅"}, mustLoad(t, "a;b,c\nx;y,z\n", options{Delimiter: ";"}).rows)
	assert.Equal(t, []string{"DE|1|2|∅"}, mustLoad(t, "land,2023,2024\nDE,1,2\n", options{Header: new(true)}).rows)
}

func TestRowsOfDataAreNotTakenForATitle(t *testing.T) {
	for text, want := range map[string]int64{
		"id,tags\n1,a|b|c\n2,d|e|f\n3,g|h|i\n": 3,
		"id,note\n1,a|b\n2,c|5\n3,d|6\n":       3,
		",name\nx,Ann\ny,Bo\n":                 2,
		"a,b,c\nx,,\n\ny,z,w\n1,2,3\n":         3,
		"word\ncat\nword\ndog\n":               3,
		"a,b\n1,2\n\nx,y,z\n":                  2,
	} {
		r := mustLoad(t, text, options{Mode: format.DropMalformed})
		assert.Equal(t, want, r.tally.Good+r.tally.Dropped, text)
	}
}

func TestOtherTextIsNamedAsWhatItIs(t *testing.T) {
	for text, want := range map[string]string{
		`{"id": 1, "name": "Ann"}`:      "JSON",
		"[\n  {\n    \"id\": 1\n  }\n]": "JSON",
		`<?xml version="1.0"?><a/>`:     "XML",
		"<rows>\n<row id=\"1\"/>":       "XML",
	} {
		_, err := load(text, format.Config{})
		assert.ErrorContains(t, err, want)
	}
	assert.Len(t, mustLoad(t, "<TICKER>,<CLOSE>\nABC,1.5\n", options{}).rows, 1)
	assert.Len(t, mustLoad(t, "[id],[name]\n1,Ann\n", options{}).rows, 1)
}

func TestColumnsGoByName(t *testing.T) {
	const text = "PRICE,extra,Id\n1.5,x,1\n2.5,,2\n"
	r := mustLoad(t, text, options{Schema: people})
	assert.Equal(t, []string{"1|∅|1.5", "2|∅|2.5"}, r.rows)
	assert.Equal(t, map[string]int64{"extra": 1}, r.tally.Unknown)
	assert.Contains(t, r.notices(), `["name"]`)
	assert.Equal(t, []string{`1|∅|1.5|{"extra":"x"}`, "2|∅|2.5|∅"}, mustLoad(t, text, options{Schema: people, Rescue: true}).rows)

	r = mustLoad(t, ",a,A,a_2,,_rescued,\"b\r\nc\"\nt,u,v,w,x,y,z\n", options{})
	assert.Equal(t, []string{"_c0", "a", "A_3", "a_2", "_c4", "_rescued_2", "b c", "_rescued"}, r.schema.Paths())
}

func TestAnAvroSchemaGivesAliasesAndDefaults(t *testing.T) {
	const avsc = `{"type": "record", "name": "r", "fields": [{"name": "id", "type": "long", "aliases": ["key"]},
		{"name": "currency", "type": "string", "default": "EUR"}, {"name": "rate", "type": "double", "default": 1.125}]}`
	assert.Equal(t, []string{"7|EUR|1.125"}, mustLoad(t, "key\n7\n", options{Schema: avsc}).rows)
}

func TestWithNoHeaderColumnsGoByPosition(t *testing.T) {
	const text = "1;Ann;1,5\n2;Bo;2\n"
	assert.Equal(t, []string{"1|Ann|1.5", "2|Bo|2"}, mustLoad(t, text, options{Schema: people, Header: new(false)}).rows)
	r := mustLoad(t, text, options{Header: new(false)})
	assert.Equal(t, "struct<_c0: long, _c1: string, _c2: double, _rescued: string>", r.schema.String())
}

func TestQuotes(t *testing.T) {
	o := options{Schema: "a STRING, b STRING"}
	r := mustLoad(t, "a,b\n\"x,\r\ny\",\"say \"\"hi\"\"\"\n5\" disk, b \n\"\",\n", o)
	assert.Equal(t, []string{"x,\r\ny|say \"hi\"", "5\" disk| b ", "|∅"}, r.rows)
	o.Quote = "none"
	assert.Equal(t, []string{`"Big" Jim|"`}, mustLoad(t, "a\tb\n\"Big\" Jim\t\"\n", o).rows)
}

func TestABadRowSpoilsNoOther(t *testing.T) {
	for bad, cause := range map[string]string{
		"2":          "too few cells",
		"2,b,c":      "too many cells",
		"2,b,":       "too many cells",
		`2,"b`:       "does not close",
		`2,"b"c`:     "after its closing quote",
		"x,b":        `column "id": "x" is not of the type long`,
		"2.5,b":      `"2.5" is not of the type long`,
		"2,\xffb":    "--encoding",
		`2,"b\"c\""`: "must be doubled",
	} {
		for _, last := range []string{"4,d", `4,"d"`} {
			text := "id,name\n1,\"ä\nö\"\n" + bad + "\n3,c\n" + last + "\n"
			o := options{Schema: "id BIGINT, name STRING"}
			requireFault(t, text, o, fault.Corrupt, "line 4", cause)
			o.Mode = format.DropMalformed
			r := mustLoad(t, text, o)
			assert.Equal(t, []string{"1|ä\nö", "3|c", "4|d"}, r.rows)
			assert.EqualValues(t, 1, r.tally.Dropped)
		}
	}
	r := mustLoad(t, "a,b\n1,2\n3\n", options{Schema: "a INT, b INT", Mode: format.Permissive})
	assert.Equal(t, []string{"1|2|∅", "∅|∅|3"}, r.rows)
}

func TestRowsEndAlikeWhereverABufferDoes(t *testing.T) {
	const row = "7,\"a\"\"\r\n\" \r\n"
	const count = 3000
	for shift := range len(row) {
		text := "id,name" + strings.Repeat(" ", shift) + "\r\n" + strings.Repeat(row, count) + "x,y"
		r := mustLoad(t, text, options{Schema: "id INT, name STRING", Mode: format.DropMalformed})
		require.Equal(t, strings.Repeat("7|a\"\r\n", count), strings.Join(r.rows, ""))
		require.EqualValues(t, 2*count+2, r.tally.Example.Line)
	}
}

func TestLimits(t *testing.T) {
	text := "a,b\n1,\"x\n" + strings.Repeat("2,y\n", 20_000)
	_, err := load(text, format.Config{Limits: limits.Limits{RecordSize: 1000}})
	assert.ErrorContains(t, err, "line 2: a quote is not closed")
	assert.ErrorContains(t, err, "--max-record-size")
	requireFault(t, fmt.Sprintf("a%s\n", strings.Repeat(",b", 50_000)), options{}, fault.Limit, "more than 50000 cells")
}
