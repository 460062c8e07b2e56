package receipts_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/store"
	"github.com/millrace-io/millrace/internal/table/ledger"
	"github.com/millrace-io/millrace/internal/table/receipts"
)

const (
	receipt1 = "_millrace/log/000000000001"
	receipt2 = "_millrace/log/000000000002"
	receipt3 = "_millrace/log/000000000003"
)

func (tb table) text(name string) string {
	data, err := os.ReadFile(tb.path(name))
	require.NoError(tb.t, err)
	return string(data)
}

// edit makes a file of the log look as a later release would have written it.
func (tb table) edit(name, old, with string) {
	require.Contains(tb.t, tb.text(name), old)
	require.NoError(tb.t, os.WriteFile(tb.path(name), []byte(strings.ReplaceAll(tb.text(name), old, with)), 0o666))
}

func consumed(file string) ledger.Commit {
	return ledger.Commit{
		ID: file, Source: ledger.Source{ID: "s", Root: "/in/2026"},
		Entries: []ledger.Entry{{FileVersion: ledger.FileVersion{Path: ledger.Path(file), Size: 7, Version: "v"}, Status: ledger.Consumed}},
	}
}

// shifted returns a table of three receipts, of which the second moves the source's root up.
func shifted(t *testing.T) table {
	tb := newTable(t)
	up := ledger.Source{ID: "s", Root: "/in"}
	tb.expect(consumed("a"), ledger.Committed)
	tb.expect(ledger.Commit{ID: "up", Source: up, Moved: true, Shift: &ledger.Shift{From: "/in/2026", Up: "2026"}}, ledger.Committed)
	tb.expect(ledger.Commit{ID: "after", Source: up}, ledger.Committed)
	return tb
}

func TestATableThatNeedsNothingHasTheBytesOfFormat1(t *testing.T) {
	tb := newTable(t)
	tb.expect(consumed("a"), ledger.Committed)
	tb.fold()
	varying := regexp.MustCompile(`"(uuid|tip|time|tail)":"[^"]+"|"(id)":"[-0-9a-f]{24,}"`)
	for name, want := range map[string]string{
		"_millrace/log/000000000000": `{"format":1,uuid,"number":0,id,time,"name":"name"}`,
		receipt1: `{"format":1,uuid,"number":1,id,time,"commits":[{"id":"a","source":{"id":"s","root":"/in/2026"},` +
			`"entries":[{"path":"a","size":7,"version":"v","status":"consumed"}],"checked":0}]}`,
		"_millrace/folds/000000000001": `{"format":1,"state":{uuid,"head":1,tip,"folded":1,` +
			`"sources":[{"id":"s","root":"/in/2026"}],"pages":[{id,"last":1}]},tail}`,
	} {
		assert.Equal(t, want+"\n", varying.ReplaceAllString(tb.text(name), "$1$2"))
	}

	var fold struct{ Tail []byte }
	require.NoError(t, json.Unmarshal([]byte(tb.text("_millrace/folds/000000000001")), &fold))
	assert.EqualValues(t, 1, fold.Tail[0])
	in, err := gzip.NewReader(bytes.NewReader(fold.Tail[1:]))
	require.NoError(t, err)
	columns, err := io.ReadAll(in)
	require.NoError(t, err)
	assert.Equal(t, "\x01\x00\x01s\x00\x01a\x00\x08consumed\x00\x01v\x00\x01a\x00\x00\x00\x00\x00\x00\x07\x00", string(columns))
}

func TestReceiptsAndFoldsListAFeatureFromItsFirstUse(t *testing.T) {
	const header = `{"format":2,"needs":["shifted sources"],`
	tb := shifted(t)
	assert.NotContains(t, tb.text(receipt1), "needs")
	assert.Contains(t, tb.text(receipt2), header)
	assert.Contains(t, tb.text(receipt3), header)
	tb.fold()
	assert.Contains(t, tb.text("_millrace/folds/000000000003"), header)
	assert.Equal(t, []string{"shifted sources"}, tb.state().Features)
}

func TestATableThatNeedsAnUnknownFeatureIsRefused(t *testing.T) {
	const refusal = `needs the feature "time travel", which this Millrace lacks`
	tb := shifted(t)
	held := tb.state()
	tb.edit(receipt2, "shifted sources", "time travel")
	tb.edit(receipt3, "shifted sources", "time travel")

	_, err := tb.Load(t.Context())
	assert.ErrorContains(t, err, refusal)
	_, err = tb.Publish(t.Context(), ledger.State{Position: held.Position}, []ledger.Commit{consumed("b")}, nil)
	assert.ErrorContains(t, err, refusal, "by a publisher that reads only the head")

	require.NoError(t, tb.Fold(t.Context(), held))
	tb.edit("_millrace/folds/000000000003", "shifted sources", "time travel")
	_, err = tb.Load(t.Context())
	assert.ErrorContains(t, err, refusal, "by its fold")
	err = tb.Each(t.Context(), 0, func(receipts.Receipt, bool) error { return nil })
	assert.ErrorContains(t, err, refusal, "by its archive")
}

func TestATableOfAnUnknownFormatIsRefused(t *testing.T) {
	tb := table{receipts.Log{Table: store.Open(t.TempDir())}, t}
	require.NoError(t, tb.CreateAs(t.Context(), "name", "clay tablets"))
	assert.Contains(t, tb.text("_millrace/log/000000000000"), `{"format":2,"needs":["table formats"],`)
	_, err := tb.Load(t.Context())
	assert.ErrorContains(t, err, `has the table format "clay tablets", which this Millrace lacks`)
}

func TestFoldsKeepTheFieldsThatALaterReleaseGaveAnEntry(t *testing.T) {
	tb := newTable(t)
	tb.expect(consumed("a"), ledger.Committed)
	tb.edit(receipt1, `"status":"consumed"}]`, `"status":"consumed","hash":{"sha":"ab"}}],"run":"r"`)
	tb.fold()
	tb.expect(consumed("b"), ledger.Committed)
	tb.fold() // which packs the first page anew

	want := map[ledger.Path]string{"a": `{"hash":{"sha":"ab"}}`, "b": ""}
	extras := map[ledger.Path]string{}
	collect := func(e ledger.Entry) { extras[e.Path] = e.Extra }
	state := tb.state()
	require.NoError(t, state.Scan(0, tb.PageReader(t.Context(), state.Folded), collect))
	assert.Equal(t, want, extras, "in the pages")

	clear(extras)
	require.NoError(t, tb.EachEntry(t.Context(), nil, collect))
	assert.Equal(t, want, extras, "in the archives")
}
