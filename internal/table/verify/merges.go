package verify

import (
	"context"
	"maps"
	"path"
	"slices"

	"github.com/millrace-io/millrace/internal/table/ledger"
	"github.com/millrace-io/millrace/internal/table/lineage"
	"github.com/millrace-io/millrace/internal/table/stage"
)

// use is one time that a file went into a merge which stood.
type use struct {
	lineage.Input
	holder ledger.Path // the file that has its rows now
}

// findExpected works out which files should be there. No receipt says whether its merge stood, so that goes by what shows
// next: the merged file, or one of its inputs, in the table or in a later merge that stood.
func (a *fileAudit) findExpected(ctx context.Context) error {
	rows := map[ledger.Path]int64{}
	for _, f := range a.added {
		if _, accepted := a.accepted[f.Path]; !accepted {
			rows[f.Path] = f.Rows
		}
	}
	uses := map[ledger.Path][]use{}
	shows := func(name ledger.Path) bool { return a.isPresent(name) || uses[name] != nil }
	for _, f := range slices.Backward(a.added) {
		if !shows(f.Path) && slices.ContainsFunc(f.Replaces, func(in ledger.FileVersion) bool { return shows(in.Path) }) {
			continue // it was void
		}
		holder := f.Path
		if later := uses[f.Path]; later != nil {
			holder = later[0].holder
		} else {
			a.expected[f.Path] = f
		}
		for i, input := range lineage.InputsOf(f) {
			name := f.Replaces[i].Path
			uses[name] = append(uses[name], use{input, holder})
		}
		a.checkRows(f, rows)
	}
	return a.checkUses(ctx, uses)
}

// checkRows compares the rows of a merged file with those of its inputs, if the rows of all are known.
func (a *fileAudit) checkRows(merged stage.DataFile, rows map[ledger.Path]int64) {
	sum := int64(0)
	for _, in := range merged.Replaces {
		n, known := rows[in.Path]
		if !known {
			return
		}
		sum += n
	}
	if len(merged.Replaces) > 0 && sum != merged.Rows {
		a.differs(Receipts, merged.Path, "it has %d rows, and the files that it was merged from had %d", merged.Rows, sum)
	}
}

// checkUses finds the inputs of merges that are back in the table, and those that were merged once more after they came back.
func (a *fileAudit) checkUses(ctx context.Context, uses map[ledger.Path][]use) error {
	twice := map[ledger.Path]ledger.Path{} // by holder
	var back []ledger.Path
	for _, name := range slices.Sorted(maps.Keys(uses)) {
		live := slices.DeleteFunc(uses[name], func(u use) bool { return !a.isPresent(u.holder) })
		for i := 1; i < len(live); i++ {
			if live[i].SameAs(live[i-1].Input) {
				twice[live[i-1].holder] = name
			}
		}
		holder, err := a.doubledIn(ctx, name, live)
		if err != nil {
			return err
		}
		if holder != "" {
			a.differs(Doubled, name, "%s", lineage.DoubledWords(string(holder)))
			back = append(back, name)
		}
	}
	for holder, name := range twice {
		a.fileDiffers(Doubled, holder, "the rows of %s went into it, though they had been merged before", path.Base(string(name)))
	}
	for _, name := range back {
		delete(a.present, name)
	}
	return nil
}

// doubledIn returns the merged file that has the rows of a file which is there too, or "".
func (a *fileAudit) doubledIn(ctx context.Context, name ledger.Path, uses []use) (ledger.Path, error) {
	if !a.isPresent(name) {
		return "", nil
	}
	for _, u := range uses {
		back, err := u.IsBack(ctx, a.table.Store, a.present[name])
		if err != nil {
			return "", err
		}
		if back {
			return u.holder, nil
		}
	}
	return "", nil
}
