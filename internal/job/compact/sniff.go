package compact

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"sync"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/base/parallel"
	"github.com/millrace-io/millrace/internal/job/compact/merge"
	"github.com/millrace-io/millrace/internal/store"
	"github.com/millrace-io/millrace/internal/table/fileversion"
	"github.com/millrace-io/millrace/internal/table/ledger"
	"github.com/millrace-io/millrace/internal/table/stage"
)

// This file sniffs files: it reads the footer or the first lines of each, to learn which others it can be merged with.

// sniffers is how many files on a local disk are sniffed at once.
const sniffers = 8

// sniffed is a file that can be merged.
type sniffed struct {
	Candidate
	traits merge.Traits
	access store.Access
}

// sniffEnough stops at the first few files if they answer whether there is any work, and that is all that is asked.
func (p *planner) sniffEnough(ctx context.Context, infos []store.Info, report bool) (map[ledger.Path]sniffed, error) {
	few := p.Job.Files + sniffers
	if p.goal == firstMerge && len(infos) > few {
		files, err := p.sniff(ctx, infos[:few], false)
		if err != nil {
			return nil, err
		}
		if merges, _ := p.group(files); len(merges) > 0 {
			return files, nil
		}
	}
	return p.sniff(ctx, infos, report)
}

// sniff returns the files that can be merged. It names the others if report is set.
func (p *planner) sniff(ctx context.Context, infos []store.Info, report bool) (map[ledger.Path]sniffed, error) {
	traits, refusals, err := p.readTraits(ctx, infos)
	if err != nil {
		return nil, err
	}
	files := make(map[ledger.Path]sniffed, len(infos))
	for i, info := range infos {
		if refusals[i] == nil {
			files[ledger.Path(info.Path)] = p.newSniffed(info, traits[i])
		} else if report {
			p.noteRefusal(info, refusals[i])
		}
	}
	headed := suspectHeaders(files)
	for _, name := range slices.Sorted(maps.Keys(headed)) {
		delete(files, name)
		if report {
			p.noteLeft(name, headed[name])
		}
	}
	return files, nil
}

// readTraits returns, for each file, its traits or else why it cannot be merged. It moves the names of their columns
// to the planner, since a list for each file would take too much memory.
func (p *planner) readTraits(ctx context.Context, infos []store.Info) (traits []merge.Traits, refusals []error, err error) {
	merger := merge.Merger{Table: p.table.Store, Job: p.Job}
	traits = make([]merge.Traits, len(infos))
	refusals = make([]error, len(infos))
	var columns sync.Mutex
	err = parallel.For(len(infos), store.Width(p.table.Store, sniffers), func(i int) error {
		found, err := merger.Sniff(ctx, fileversion.Of(infos[i]))
		if fault.AsFile(err) != nil || errors.Is(err, store.ErrChanged) {
			refusals[i] = err
		} else if err != nil {
			return err
		}
		columns.Lock()
		defer columns.Unlock()
		for _, column := range found.Columns {
			p.columns[column] = true
		}
		found.Columns = nil
		traits[i] = found
		return ctx.Err()
	})
	return traits, refusals, err
}

func (p *planner) newSniffed(info store.Info, traits merge.Traits) sniffed {
	mergedBy := stage.MergedBy(path.Base(info.Path))
	candidate := Candidate{
		FileVersion:  fileversion.Of(info),
		ModTime:      info.ModTime,
		Kind:         fmt.Sprint(traits.Kind, " ", traits.Ending, " ", info.Access),
		MergedBefore: mergedBy != "" && mergedBy != p.run,
	}
	return sniffed{Candidate: candidate, traits: traits, access: info.Access}
}

// noteRefusal counts a file that cannot be merged. One that has only changed since the listing waits for the next.
func (p *planner) noteRefusal(info store.Info, cause error) {
	switch {
	case fault.AsFile(cause) != nil && info.Size == 0:
		p.noteEmpty(ledger.Path(info.Path))
	case fault.AsFile(cause) != nil:
		p.noteLeft(ledger.Path(info.Path), cause)
	case errors.Is(cause, store.ErrWriting):
		p.found.TooYoung++
	}
}
