package sql

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/data/column"
	"github.com/millrace-io/millrace/internal/data/rows"
	"github.com/millrace-io/millrace/internal/data/schema"
	"github.com/millrace-io/millrace/internal/data/step"
	"github.com/millrace-io/millrace/internal/job/ingest/sql/expr"
	"github.com/millrace-io/millrace/internal/job/ingest/sql/syntax"
	"github.com/millrace-io/millrace/internal/job/ingest/sql/vector"
)

func people(t testing.TB) table {
	return tableOf(t, `array(
		struct(1 AS id, struct('ann' AS name, 'a@x' AS mail) AS who, array(10, 11) AS tags, 'raw' AS _corrupt_record),
		struct(0 AS id, NULL AS who, array() AS tags, NULL AS _corrupt_record),
		struct(3 AS id, struct('cy' AS name, NULL AS mail) AS who, array(30) AS tags, NULL AS _corrupt_record))`)
}

func TestShaping(t *testing.T) {
	known, err := syntax.ParseType("late DATE, who STRUCT<age: INT>, gone STRUCT<x: INT, y: INT>")
	require.NoError(t, err)
	env := Env{
		Zone: berlin, Now: time.Unix(86399, 0), Known: &known,
		File:    &File{Path: "in/f.json", Name: "f.json", Size: 9, Modified: time.Unix(2, 0)},
		Folders: []Folder{{"country", "de"}, {"city", ""}, {"id", "hidden"}},
	}
	for _, c := range []struct{ selectText, whereText, columns, rows string }{
		{"", "id = 1", "id:int,who:struct<name:string,mail:string>,tags:array<int>,_corrupt_record:string", "[1,['ann','a@x'],[10,11],'raw']"},
		{"* EXCEPT (WHO.mail, tags, late)", "", "id:int,who:struct<name:string>", "[1,['ann']] [0,null] [3,['cy']]"},
		{"* EXCEPT (who, tags), _corrupt_record", "id = 1", "id:int,_corrupt_record:string", "[1,'raw']"},
		{"who.* EXCEPT (name), CAST(ID AS STRING)", "id < 3", "mail:string,ID:string", "['a@x','1'] [null,'0']"},
		{"3 div id AS q, q + 1 AS r", "id <> 0", "q:bigint,r:bigint", "[3,4] [1,2]"},
		{"id", "who.mail = 'nobody'", "id:int", ""},
		{"id + 1 AS id, id AS old", "id = 3", "id:int,old:int", "[4,3]"},
		{`from_json('{"u":' || id || '}', 'u INT, v INT').* EXCEPT (v)`, "", "u:int", "[1] [0] [3]"},
		{"late, who.age, gone.y, gone.* EXCEPT (y)", "id = 1 AND late IS NULL", "late:date,age:int,y:int,x:int", "[null,null,null,null]"},
		{"country, city, id", "country = 'de' AND id = 1", "country:string,city:string,id:int", "['de',null,1]"},
		{"_metadata.*", "id = 1", "file_path:string,file_name:string,file_size:bigint,file_modification_time:timestamp", "['in/f.json','f.json',9,2000000]"},
		{"current_timestamp() t, now() u, current_date", "id = 1", "t:timestamp,u:timestamp,current_date:date", "[86399000000,86399000000,1]"},
		{"explode(tags), 3 div id AS q", "", "col:int,q:bigint", "[10,3] [11,3] [30,1]"},
		{"id, explode_outer(tags) AS tag", "id <> 1", "id:int,tag:int", "[0,null] [3,30]"},
		{"id * 2 AS d, explode(map('k', d))", "id > 0", "d:int,key:string,value:int", "[2,'k',2] [6,'k',6]"},
		{"inline_outer(if(id = 3, NULL, array(who))) AS (n, m)", "", "n:string,m:string", "['ann','a@x'] [null,null] [null,null]"},
		{"array(who).name AS n, array(who).mail[0] AS m", "id = 1", "n:array<string>,m:string", "[['ann'],'a@x']"},

		// Spark gives something else for these, as docs/sql.md says.
		{`from_json('{"t":200}', 't TINYINT').t`, "id = 1", "t:tinyint", "[null]"},
		{"TRY_CAST(X'FF' AS STRING) s, TRY_CAST(1e18 AS TIMESTAMP) t", "id = 1", "s:string,t:timestamp", "[null,null]"},
		{"-(1234567890123456789012345678901234567.8) d", "id = 1", "d:decimal(38,1)", "[-1234567890123456789012345678901234567.8]"},
	} {
		row, batches, err := people(t).apply(c.selectText, c.whereText, env)
		require.NoError(t, err, c.selectText)
		assert.Equal(t, "struct<"+c.columns+">", syntax.TypeName(row), c.selectText)
		assert.Equal(t, c.rows, strings.Join(spellRows(row, batches), " "), c.selectText)
	}
}

func TestFoldersUnderAStarAndTheCountOfFilteredRows(t *testing.T) {
	env := Env{Folders: []Folder{{"a", "1"}, {"b", "2"}}, StarFolders: []string{"B"}, Filtered: new(atomic.Int64)}
	row, _, err := people(t).apply("* EXCEPT (who, tags)", "who.mail IS NOT NULL", env)
	require.NoError(t, err)
	assert.Equal(t, []string{"id", "b"}, row.Paths())
	assert.EqualValues(t, 2, env.Filtered.Load())

	env.AllFolders = true
	row, _, err = people(t).apply("", "", env)
	require.NoError(t, err)
	assert.Equal(t, []string{"a", "b"}, row.Paths()[5:])
}

func TestFaults(t *testing.T) {
	for _, c := range []struct {
		selectText, whereText, cause string
		row                          int
	}{
		{"id, tag", "", `--select, at character 5 ("tag"): there is no column "tag"; the nearest is "tags"`, 0},
		{"id AS n", "n > 1", `--where, at character 1 ("n > 1"): there is no column "n"`, 0},
		{"who.nam", "", `there is no field "nam"; the nearest is "name"`, 0},
		{"* EXCEPT (who.mial)", "", `the nearest is "mail"`, 0},
		{"* EXCEPT (tags.x)", "", "only reach into structs", 0},
		{"* EXCEPT (id, who, tags)", "", "no column is left", 0},
		{"*, 1 AS ID", "", `two columns are named "ID"`, 0},
		{"1 AS id, *", "", `two columns are named "id"`, 0},
		{"id.*", "", "needs a struct, not int", 0},
		{"lower(tags) x", "", `at character 7 ("tags) x"): lower(tags) needs string here, not array<int>`, 0},
		{"", "id", "needs boolean here, not int", 0},
		{"explode(id)", "", "needs an array or a map", 0},
		{"explode(tags) t, t + 1 u", "", "cannot use the result of explode", 0},
		{"_metadata.file_name", "", "only files have _metadata", 0},
		{"1 + 3 / id AS q", "", "3 / id failed: division by zero", 1},
		{"tags[1] x", "id > 0", "tags[1] failed: the index 1 is outside an array of 1", 2},
		{"CAST(array('1', who.name) AS ARRAY<INT>) x", "id <> 1", `"cy" cannot be cast to int`, 2},
		{"", "who.name || '\\n' RLIKE 'a$|b'", "$ on a text that ends with a line break", 0},
		{"TRY_CAST('10:11:12' AS TIMESTAMP) x", "", "a time with no date", 0},
	} {
		_, _, err := people(t).apply(c.selectText, c.whereText, Env{})
		bad := fault.AsFile(err)
		require.NotNil(t, bad, "%s: %v", c.cause, err)
		assert.Contains(t, bad.Cause, c.cause)
		assert.Equal(t, fault.Schema, bad.Kind)
		assert.Equal(t, c.row, bad.Row, c.cause)
	}
}

func bind(t testing.TB, in table, selectText, whereText string) step.Bound {
	query, err := Parse(selectText, whereText)
	require.NoError(t, err)
	bound, err := query.Step(Env{}).Bind(in.row)
	require.NoError(t, err)
	return bound
}

func TestALaterFaultIsPlacedAtTheSourceRow(t *testing.T) {
	in := people(t)
	for selectText, lastRow := range map[string]int{"id": 1, "explode(concat(tags, tags))": 5} {
		located := 0
		locate := func(err error) error {
			located++
			return err
		}
		err := bind(t, in, selectText, "id > 0").Apply(rows.Batch{Rows: in.data, Locate: locate}, func(out rows.Batch) error {
			return out.Locate(fault.Filef(fault.Schema, "no").In("", lastRow))
		})
		assert.Equal(t, 2, fault.AsFile(err).Row)
		assert.Equal(t, 1, located)
	}
}

func TestAColumnThatIsPassedOnIsNotCopied(t *testing.T) {
	in := people(t)
	err := bind(t, in, "who.name AS n", "id >= 0").Apply(rows.Batch{Rows: in.data}, func(out rows.Batch) error {
		assert.Same(t, in.data.Children()[1].Children()[0], out.Rows.Children()[0])
		return io.EOF
	})
	assert.Equal(t, io.EOF, err)
}

func TestNanosecondsAreNotDroppedInSilence(t *testing.T) {
	nanos := schema.Type{Name: "t", Kind: schema.Timestamp, Unit: schema.Nanos}
	in := table{row: schema.Of(schema.Struct, nanos)}
	values := column.New(nanos.Arrow(), 2, 0, nil, nil, column.Bytes([]int64{2000, -1}))
	in.data = column.New(in.row.Arrow(), 2, 0, []arrow.ArrayData{values}, nil)

	row, batches, err := in.apply("t, CAST(t AS TIMESTAMP) u, to_date(t) d", "t IS NOT NULL", Env{})
	require.NoError(t, err)
	assert.Equal(t, []string{"[2000,2,0]", "[-1,-1,-1]"}, spellRows(row, batches))
	_, _, err = in.apply("coalesce(t, t) u", "", Env{})
	require.ErrorContains(t, err, "has nanoseconds")
	assert.Equal(t, 1, fault.AsFile(err).Row)
}

func texts(value string, count int) table {
	row := schema.Of(schema.Struct, schema.Of(schema.String).Named("s"))
	return table{row: row, data: column.New(row.Arrow(), count, 0, []arrow.ArrayData{column.Repeat(value, count)}, nil)}
}

func TestExplodeGivesBoundedBatches(t *testing.T) {
	_, batches, err := texts(strings.Repeat("x", 3000), 2).apply("s, explode(split(s, ''))", "", Env{})
	require.NoError(t, err)
	total := 0
	for _, batch := range batches {
		total += batch.Len()
		assert.Less(t, column.Size(batch), maxGeneratedSize+4000)
	}
	assert.Equal(t, 6000, total)
}

func TestAValueThatIsTooLargeIsItsRowsFault(t *testing.T) {
	_, _, err := texts(strings.Repeat("x", 20_000), 3).apply("replace(s, 'x', s) r", "", Env{})
	require.ErrorContains(t, err, "larger than 256 MB")
	assert.Equal(t, fault.Limit, fault.AsFile(err).Kind)
}

func TestNestingDoesNotMultiplyTheWork(t *testing.T) {
	nested := strings.Repeat("nullif(", 100) + "id" + strings.Repeat(", 3)", 100)
	row, batches, err := people(t).apply(nested+" AS n", "", Env{})
	require.NoError(t, err)
	assert.Equal(t, []string{"[1]", "[0]", "[null]"}, spellRows(row, batches))
}

func share(args []arrow.Array) (arrow.Array, error) {
	shares := array.NewInt64Builder(memory.DefaultAllocator)
	for _, value := range args[0].(*array.Int64).Int64Values() {
		shares.Append(6 / value)
	}
	return shares.NewArray(), nil
}

var errRegistering = expr.Register("test_Share", []string{"BIGINT"}, "BIGINT", share)

func TestARegisteredFunction(t *testing.T) {
	require.NoError(t, errRegistering)
	row, batches, err := people(t).apply("if(id = 0, -1, TEST_SHARE(id)) s", "", Env{})
	require.NoError(t, err)
	assert.Equal(t, []string{"[6]", "[-1]", "[2]"}, spellRows(row, batches))

	_, _, err = people(t).apply("test_share(id) s", "", Env{})
	require.ErrorContains(t, err, "test_share(id) failed")
	assert.Equal(t, fault.Hook, fault.AsFile(err).Kind)
	assert.Equal(t, 1, fault.AsFile(err).Row)
}

// BenchmarkFilterRenameCast keeps nine rows in ten.
func BenchmarkFilterRenameCast(b *testing.B) {
	const count = 20_000
	var structs []string
	for i := range 10 {
		structs = append(structs, fmt.Sprintf("struct(%dL id, 'sensor-%d' sensor, %d.5D value, now() ts, 'ok' status, %d level)", i, i, i, i))
	}
	in := tableOf(b, "array("+strings.Join(structs, ",")+")")
	var err error
	in.data, err = vector.TakeArrow(nil, in.data, slices.Repeat(vector.Mask(nil).Rows(nil, 10), count/10))
	require.NoError(b, err)
	bound := bind(b, in, "id, sensor AS device, CAST(value AS FLOAT), ts, status, level", "level > 0")
	for b.Loop() {
		require.NoError(b, bound.Apply(rows.Batch{Rows: in.data}, func(rows.Batch) error { return nil }))
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*count), "ns/row")
}
