package sql

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/data/column"
	"github.com/millrace-io/millrace/internal/data/schema"
	"github.com/millrace-io/millrace/internal/job/ingest/sql/expr"
	"github.com/millrace-io/millrace/internal/job/ingest/sql/syntax"
	"github.com/millrace-io/millrace/internal/job/ingest/sql/vector"
)

// recordedAnswers has what Spark gave for each of its expressions on testdata/rows.sql. TestIntegrationSpark checks that it
// still does.
const recordedAnswers = "testdata/spark.tsv"

// answer is a line that testdata/Oracle.java wrote.
type answer struct {
	expression string
	typeName   string // or "refused"
	values     []string
}

func readAnswers(t testing.TB, path string) []answer {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	var answers []answer
	for line := range strings.Lines(string(data)) {
		parts := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		answers = append(answers, answer{expression: parts[0], typeName: parts[1], values: parts[2:]})
	}
	return answers
}

func edgeRows(t testing.TB) table {
	structs, err := os.ReadFile("testdata/rows.sql")
	require.NoError(t, err)
	return tableOf(t, string(structs))
}

// wrapsInSpark finds the operations in which Spark clamps or wraps a number that is out of range.
var wrapsInSpark = regexp.MustCompile(`AS TIMESTAMP\)|timestamp_seconds|to_timestamp| div |^a\[l\]`)

// knownDifference reports whether an error is one that docs/sql.md lists, where Spark gives a value.
func knownDifference(err error) bool {
	failed, _, _ := strings.Cut(err.Error(), " failed: ")
	return strings.Contains(err.Error(), errors.ErrUnsupported.Error()) ||
		strings.Contains(err.Error(), "not UTF-8") ||
		strings.Contains(err.Error(), "NaN has no floor") ||
		strings.Contains(err.Error(), "out of range") && wrapsInSpark.MatchString(failed)
}

// hoisted finds an operator with a nullif or a BETWEEN inside. Spark computes their first argument ahead of all else.
var hoisted = regexp.MustCompile(`\(nullif\(|[-+*/%&<=>] nullif\(|\(.* BETWEEN `)

// failsOnlyIfHoisted reports whether Spark may have failed in an operand that a null made needless.
func failsOnlyIfHoisted(want answer, row int32, got string) bool {
	return want.values[row] == "fails" && got == "[null]" && hoisted.MatchString(want.expression)
}

// compare holds an expression against Spark's answer a row at a time, and then in one batch of all the rows in which it works.
func compare(t *testing.T, in table, want answer) {
	env := Env{Zone: berlin}
	selectText := want.expression + " AS v"
	var sound []int32
	var alone []string
	for i := range int32(in.data.Len()) {
		row, batches, err := in.take(t, i).apply(selectText, "", env)
		typeName := "refused"
		if row.Kind != "" {
			typeName = syntax.TypeName(row.Fields[0])
		}
		if typeName != want.typeName {
			t.Errorf("%s is %s, and %s in Spark (%v)", want.expression, typeName, want.typeName, err)
			return
		}
		if typeName == "refused" {
			return
		}
		if err != nil {
			if want.values[i] != "fails" && !knownDifference(err) {
				t.Errorf("%s gives %s in row %d in Spark, but: %v", want.expression, want.values[i], i, err)
			}
			continue
		}
		got := spellRows(row, batches)[0]
		if got != "["+want.values[i]+"]" && !failsOnlyIfHoisted(want, i, got) {
			t.Errorf("%s gives %s in row %d, and [%s] in Spark", want.expression, got, i, want.values[i])
		}
		sound = append(sound, i)
		alone = append(alone, got)
	}
	// The rows that fail are in the batch too, and the condition must keep them from being evaluated.
	condition := "position IN (-1"
	for _, i := range sound {
		condition += fmt.Sprint(", ", i)
	}
	row, batches, err := in.numbered().apply(selectText, condition+")", env)
	require.NoError(t, err, want.expression)
	assert.Equal(t, alone, spellRows(row, batches), want.expression)
}

func (in table) take(t *testing.T, row int32) table {
	data, err := column.Gather(array.MakeFromData(in.data), in.data.DataType(), []int{int(row)})
	require.NoError(t, err)
	return table{row: in.row, data: data}
}

// numbered adds the column "position".
func (in table) numbered() table {
	count := in.data.Len()
	positions := column.New(arrow.PrimitiveTypes.Int32, count, 0, nil, nil, column.Bytes(vector.Mask(nil).Rows(nil, count)))
	row := schema.Of(schema.Struct, append(slices.Clone(in.row.Fields), schema.Of(schema.Int).Named("position"))...)
	return table{row: row, data: column.New(row.Arrow(), count, 0, append(slices.Clone(in.data.Children()), positions), nil)}
}

func TestExpressionsGiveWhatSparkGave(t *testing.T) {
	in := edgeRows(t)
	for _, want := range readAnswers(t, recordedAnswers) {
		compare(t, in, want)
	}
}

func TestEveryFunctionIsHeldAgainstSpark(t *testing.T) {
	recorded, err := os.ReadFile(recordedAnswers)
	require.NoError(t, err)
	testedElsewhere := regexp.MustCompile(`^(current_|now$|explode|inline|test_)`)
	for _, name := range expr.FunctionNames() {
		if !testedElsewhere.MatchString(name) {
			assert.True(t, regexp.MustCompile(`\b`+name+`\(`).Match(recorded), name)
		}
	}
}
