package ledger_test

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/data/schema"
	. "github.com/millrace-io/millrace/internal/table/ledger"
)

var source = Source{ID: "default", Root: "/landing"}

func commit(id, path string, status Status, version string) Commit {
	return Commit{ID: id, Source: source, Entries: []Entry{{FileVersion: FileVersion{Path: Path(path), Version: version}, Status: status}}}
}

func outcomes(p Plan) (all []Outcome) {
	for _, v := range p.Verdicts {
		all = append(all, v.Outcome)
	}
	return all
}

func TestConflictsBetweenEntries(t *testing.T) {
	state := State{}.Apply([]Commit{commit("1", "done", Consumed, "v1"), commit("2", "dead", Dead, "v1")})
	other := commit("9", "done", Consumed, "v1")
	other.Source = Source{ID: "other", Root: "/other"}
	for name, c := range map[string]struct {
		commit    Commit
		want      Outcome
		published bool
	}{
		"a new file":                  {commit("9", "new", Consumed, "v1"), Committed, true},
		"the same commit again":       {commit("1", "done", Consumed, "v1"), Committed, false},
		"a consumed file":             {commit("9", "done", Consumed, "v1"), Taken, false},
		"a consumed file, changed":    {commit("9", "done", Consumed, "v2"), Taken, false},
		"a consumed file, as dead":    {commit("9", "done", Dead, "v2"), Taken, false},
		"a dead file, read after all": {commit("9", "dead", Consumed, "v1"), Committed, true},
		"a dead file, dead again":     {commit("9", "dead", Dead, "v1"), Taken, false},
		"a dead file, changed":        {commit("9", "dead", Dead, "v2"), Committed, true},
		"the name in another source":  {other, Committed, true},
	} {
		plan := state.Plan([]Commit{c.commit}, nil)
		assert.Equal(t, []Outcome{c.want}, outcomes(plan), name)
		assert.Equal(t, c.published, len(plan.Accepted) == 1, name)
	}
}

func TestAGroupIsJudgedInOrder(t *testing.T) {
	group := []Commit{commit("1", "a", Consumed, ""), commit("1", "a", Consumed, ""), commit("2", "a", Consumed, "")}
	plan := State{}.Plan(group, nil)
	assert.Equal(t, []Outcome{Committed, Committed, Taken}, outcomes(plan))
	assert.Len(t, plan.Accepted, 1)

	plan = State{}.Plan(group, map[string]Verdict{"1": {Outcome: Lost}})
	assert.Equal(t, []Outcome{Lost, Lost, Committed}, outcomes(plan))
}

func TestSchemaLayoutAndSource(t *testing.T) {
	one := schema.Of(schema.Struct, schema.Of(schema.Int).Named("a"))
	two, three := schema.Of(schema.Struct, one.Fields[0], one.Named("b")), schema.Of(schema.Struct, one.Fields[0], one.Named("c"))
	n := 0
	rows := func(base, writes *schema.Type, terms ...string) Commit {
		n++
		c := commit(fmt.Sprint(n), fmt.Sprint(n), Consumed, "")
		c.Rows = &Rows{Layout: Layout{Terms: terms}, Base: schema.Fingerprint(base), Writes: schema.Fingerprint(writes), Schema: writes}
		return c
	}
	moved, confirmed, future := rows(&two, &two), rows(&two, &two), rows(&two, &two)
	moved.Source.Root, confirmed.Source.Root, confirmed.Moved, future.Checked = "/new", "/new", true, 5
	plan := State{}.Plan([]Commit{
		rows(nil, &one), rows(nil, &two), rows(&one, &two), rows(&one, &two), rows(&one, &three), rows(&one, &one),
		rows(&two, &two, "k"), future, moved, confirmed,
	}, nil)
	assert.Equal(t, []Outcome{Committed, Stale, Committed, Committed, Stale, Stale, Refused, Refused, Refused, Committed}, outcomes(plan))
	state := State{}.Apply(plan.Accepted)
	assert.Equal(t, &two, state.Schema)
	assert.Equal(t, []Source{{ID: "default", Root: "/new"}}, state.Sources)
}

func TestOnlyACommitOlderThanTheFoldIsCheckedAgain(t *testing.T) {
	old, fresh := commit("1", "a", Consumed, ""), commit("2", "b", Consumed, "")
	old.Checked, fresh.Checked = 9, 10
	plan := State{Position: Position{Head: 12, Folded: 10}}.Plan([]Commit{fresh, old}, nil)
	assert.Equal(t, []Recheck{{Commit: 1}}, plan.Rechecks)
}

func TestAPathSurvivesJSONWhateverItsBytes(t *testing.T) {
	for _, path := range []Path{"plain/é.avro", "caf\xe9\xff.avro", "\uFFFD", ""} {
		data, err := json.Marshal(FileVersion{Path: path})
		require.NoError(t, err)
		var back FileVersion
		require.NoError(t, json.Unmarshal(data, &back))
		assert.Equal(t, path, back.Path)
	}
}

func TestPages(t *testing.T) {
	var entries []Entry
	for i := range 30_000 {
		entries = append(entries, Entry{
			FileVersion: FileVersion{Path: Path(fmt.Sprintf("%06d/%s\xff", i, rand.Text())), Size: int64(i) << 20, Version: fmt.Sprint(i)},
			Source:      "s", Status: Dead, Cause: "why",
		})
	}
	later := entries[7]
	later.Status, later.Cause, later.Rows, later.Commit = Consumed, "", 5, "c"
	pages := Pack(append(slices.Clone(entries), later))
	assert.Greater(t, len(pages), 1)
	var got []Entry
	for _, page := range pages {
		assert.LessOrEqual(t, len(page), MaxPageSize)
		some, err := Unpack(PageID(page), page)
		require.NoError(t, err)
		got = append(got, some...)
	}
	entries[7] = later
	assert.True(t, slices.Equal(entries, got))

	_, err := Unpack(PageID(pages[0]), pages[0][1:])
	assert.ErrorContains(t, err, "damaged")
	pages[0][0] = Format + 1
	_, err = Unpack(PageID(pages[0]), pages[0])
	assert.ErrorContains(t, err, "upgrade it")
}

func TestACommitsKind(t *testing.T) {
	for want, c := range map[Kind]Commit{
		KindIngest:  {Entries: []Entry{{}}, Rows: &Rows{}},
		KindStream:  {Stream: &Advance{}, Rows: &Rows{}},
		KindMerge:   {Merged: "a"},
		KindOrder:   {Order: &Order{}},
		KindAccept:  {Accepts: []Accepted{{}}},
		KindEntries: {Entries: []Entry{{}}},
	} {
		assert.Equal(t, want, c.Kind())
	}
}
