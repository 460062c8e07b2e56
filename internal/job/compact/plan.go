package compact

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/base/parallel"
	"github.com/millrace-io/millrace/internal/job/compact/merge"
	"github.com/millrace-io/millrace/internal/job/ingest/discover"
	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/store"
	"github.com/millrace-io/millrace/internal/table/ledger"
	"github.com/millrace-io/millrace/internal/table/lineage"
	"github.com/millrace-io/millrace/internal/table/stage"
)

const (
	sniffers = 8 // on a local disk

	// A page of the plan ends with the merge that takes it to one of these.
	pageMerges = 100
	pageInputs = 50_000
	pageNames  = 24 << 10 // bytes of its merges' partitions, as JSON
)

// Merge is one planned merge.
type Merge struct {
	Partition ledger.Path `json:"partition"`
	merge.Plan
}

// planner makes one page of a run's plan.
type planner struct {
	protocol.PlanInput
	Table  store.Store
	run    string // the key of the run, whose own outputs may be merged again
	choose chooser
	book   *lineage.Book

	// anyWork ends the page at the first merge, and whole never ends it. seeking only looks for the columns to sort by.
	anyWork, whole, seeking bool

	merges   []Merge
	inputs   int
	names    int
	found    protocol.CompactResult
	left     []protocol.Trouble // all of them, if whole
	empty    []protocol.Trouble // likewise
	relisted []protocol.Holding
	reached  ledger.Path
	rest     []string        // the folders that the walk had found, and not entered, when the page was full
	columns  map[string]bool // of the files to be sorted
}

func (p *planner) full() bool {
	if p.whole || p.seeking {
		return p.seeking && p.lacking() == ""
	}
	return p.anyWork && len(p.merges) > 0 || len(p.merges) >= pageMerges || p.inputs >= pageInputs || p.names >= pageNames
}

func (p *planner) leave(name ledger.Path, cause error) {
	if p.found.Left.Add(merge.Trouble(name, cause)); p.whole {
		p.left = append(p.left, merge.Trouble(name, cause))
	}
}

// passOver names a file of no bytes. Hive and its kin leave such files as marks, and nobody needs to act on them.
func (p *planner) passOver(name ledger.Path) {
	trouble := protocol.Trouble{Path: name, Cause: "it is empty"}
	p.found.Empty.Add(trouble)
	if p.whole {
		p.empty = append(p.empty, trouble)
	}
}

// ripe reports whether a file is old enough. Files that are written during a run are left to the next one.
func (p *planner) ripe(f store.Info, first bool) bool {
	return p.run != "" && stage.MergedBy(path.Base(f.Path)) == p.run ||
		first && p.Job.MinAge == 0 || !f.ModTime.After(p.Scan.Began.Add(-p.Job.MinAge))
}

// plan adds a partition's merges. What it finds there is counted only the first time.
func (p *planner) plan(ctx context.Context, folder string, entries []store.Info, first bool) error {
	change, young := protocol.Change{Partition: ledger.Path(folder)}, 0
	var small []store.Info
	for _, f := range dataFiles(entries) {
		switch change.Before.Add(1, f.Size); {
		case !IsSmall(f.Size, p.Job) || slices.Contains(p.Again.Skip, ledger.Path(f.Path)):
		case !p.ripe(f, first):
			young++
		case f.Size > 0 || p.Job.Format == protocol.Text:
			small = append(small, f)
		case first:
			p.passOver(ledger.Path(f.Path))
		}
	}
	if !first {
		p.relisted = append(p.relisted, protocol.Holding{Partition: change.Partition, Amount: change.Before})
	} else if change.Before.Files > 0 {
		p.Scan.Unmatched = unmatched(p.Scan.Unmatched, folder)
	}
	if len(small) <= max(p.Job.Files, 1) {
		small = nil
	}
	small, err := p.withoutSuspects(ctx, dataFiles(entries), small, first)
	if err != nil {
		return err
	}
	files, err := p.sniffEnough(ctx, small, first)
	if err != nil || p.seeking {
		return err
	}
	merges, kinds := p.pack(files)
	// The merges past a page's room come when the partition is planned again.
	for i := 0; i < len(merges) && (i == 0 || !p.full()); i++ {
		p.add(change.Partition, merges[i], files)
	}
	if !first || change.Before.Files == 0 {
		return nil
	}
	p.found.Partitions, p.found.TooYoung = p.found.Partitions+1, p.found.TooYoung+young
	p.found.Before.Add(change.Before.Files, change.Before.Bytes)
	if kinds > 1 {
		p.found.Mixed++
	}
	if change.After = change.Before; len(merges) > 0 {
		p.found.Changes = append(p.found.Changes, change)
	}
	return nil
}

func (p *planner) pack(files map[ledger.Path]sniffed) (merges [][]Candidate, kinds int) {
	candidates, seen := make([]Candidate, 0, len(files)), map[string]bool{}
	for _, f := range files {
		candidates, seen[f.Kind] = append(candidates, f.Candidate), true
	}
	return Pack(candidates, p.Job), len(seen)
}

// sniffEnough stops at the first few files if they answer whether there is any work, and that is all that is asked.
func (p *planner) sniffEnough(ctx context.Context, infos []store.Info, report bool) (map[ledger.Path]sniffed, error) {
	if few := p.Job.Files + sniffers; p.anyWork && len(infos) > few {
		files, err := p.sniff(ctx, infos[:few], false)
		if merges, _ := p.pack(files); err != nil || len(merges) > 0 {
			return files, err
		}
	}
	return p.sniff(ctx, infos, report)
}

// sniffed is a file that can be merged.
type sniffed struct {
	Candidate
	traits merge.Traits
	access store.Access
}

func (p *planner) sniff(ctx context.Context, infos []store.Info, report bool) (map[ledger.Path]sniffed, error) {
	merger := merge.Merger{Table: p.Table, Job: p.Job}
	traits, causes := make([]merge.Traits, len(infos)), make([]error, len(infos))
	var columns sync.Mutex
	err := parallel.For(len(infos), store.Width(p.Table, sniffers), func(i int) (err error) {
		traits[i], err = merger.Sniff(ctx, discover.FileOf(infos[i]))
		if fault.AsFile(err) != nil || errors.Is(err, discover.ErrChanged) {
			causes[i], err = err, nil
		}
		columns.Lock()
		defer columns.Unlock()
		for _, column := range traits[i].Columns {
			p.columns[column] = true
		}
		traits[i].Columns = nil
		return cmp.Or(err, ctx.Err())
	})
	files := make(map[ledger.Path]sniffed, len(infos))
	for i := 0; err == nil && i < len(infos); i++ {
		info, file := infos[i], discover.FileOf(infos[i])
		if causes[i] == nil {
			by := stage.MergedBy(path.Base(info.Path))
			kind := fmt.Sprint(traits[i].Kind, " ", traits[i].Ending, " ", info.Access)
			files[file.Path] = sniffed{Candidate{file, info.ModTime, kind, by != "" && by != p.run}, traits[i], info.Access}
		} else if report && fault.AsFile(causes[i]) != nil && info.Size == 0 {
			p.passOver(file.Path)
		} else if report && fault.AsFile(causes[i]) != nil {
			p.leave(file.Path, causes[i])
		} else if report && errors.Is(causes[i], store.ErrWriting) {
			p.found.TooYoung++
		}
	}
	p.dropSuspects(files, report)
	return files, err
}

// dropSuspects takes out the files that seem to have a header.
func (p *planner) dropSuspects(files map[ledger.Path]sniffed, report bool) {
	causes := suspectHeaders(files)
	for _, name := range slices.Sorted(maps.Keys(causes)) {
		delete(files, name)
		if report {
			p.leave(name, causes[name])
		}
	}
}

// add gives a merge the codec that most of its inputs' bytes have.
func (p *planner) add(partition ledger.Path, inputs []Candidate, files map[ledger.Path]sniffed) {
	first := files[inputs[0].Path]
	plan, weights := merge.Plan{Ending: first.traits.Ending, Access: first.access}, map[string]int64{}
	for _, in := range inputs {
		traits := files[in.Path].traits
		plan.Inputs, plan.Rows = append(plan.Inputs, in.File), plan.Rows+traits.Rows
		plan.Indexes = plan.Indexes.Union(traits.Indexes)
		if traits.Codec == "" {
			continue
		}
		if weights[traits.Codec] += in.Size + 1; weights[traits.Codec] > weights[plan.Codec] {
			plan.Codec = traits.Codec
		}
	}
	plan.Codec = cmp.Or(p.Job.Compression, plan.Codec)
	p.merges, p.inputs = append(p.merges, Merge{partition, plan}), p.inputs+len(inputs)
	p.names += ledger.Size(ledger.File{Path: partition})
}

// lacking returns a column to sort by that no file has had so far.
func (p *planner) lacking() string {
	columns := slices.Collect(maps.Keys(p.columns))
	for _, term := range p.Job.SortBy {
		if !slices.ContainsFunc(columns, func(c string) bool { return strings.EqualFold(c, term.Column) }) {
			return term.Column
		}
	}
	return ""
}

// checkSortColumns takes a column that no file to merge has for a mistake. It may be in none of the first page's.
func (p *planner) checkSortColumns(ctx context.Context) error {
	if len(p.merges) == 0 || p.lacking() == "" {
		return nil
	}
	rest := planner{PlanInput: p.PlanInput, Table: p.Table, choose: p.choose, columns: p.columns, seeking: true}
	if err := rest.walk(ctx, root); p.lacking() == "" {
		return nil
	} else if err != nil {
		return err
	}
	return fault.Settingsf("the files to merge have no column %q to sort by; outside lists and maps they have: %s",
		p.lacking(), strings.Join(slices.Sorted(maps.Keys(p.columns)), ", "))
}
