package ingest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"time"

	"github.com/millrace-io/millrace/internal/data/partition"
	"github.com/millrace-io/millrace/internal/format"
	"github.com/millrace-io/millrace/internal/job/ingest/discover"
	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/store"
	"github.com/millrace-io/millrace/internal/table/ledger"
	"github.com/millrace-io/millrace/internal/table/receipts"
)

// sweep is the last listing of a whole dated source that left nothing waiting outside its recent folders. It is only
// a hint: without it, the next run lists everything.
type sweep struct {
	Time  time.Time `json:"time"`
	Terms string    `json:"terms"` // a fingerprint of all that decides which files are wanted
	Head  int64     `json:"head"`
	Retry string    `json:"retry,omitempty"` // the last commit that made a dead file pending
}

func sweepPath(job protocol.Job) string {
	return path.Join(receipts.Folder, "swept", "from-"+job.Source.ID)
}

// scope is how much of a source a run lists.
type scope struct {
	dated, whole bool
	recent       []string // folders
	now          sweep
}

func scopeOf(ctx context.Context, s Stores, job protocol.Job, l Ledger, now time.Time) (scope, error) {
	if job.Dates == nil {
		return scope{whole: true}, nil
	}
	zone, err := partition.LoadZone(zoneOf(job, l.State))
	if err != nil {
		return scope{}, err
	}
	terms := fmt.Sprintf("%s %q %q %q %q %q %v", formatTerm(job), job.Source.Root, job.Include, job.Exclude, job.Dates.Pattern, l.UUID, l.Skips)
	sc := scope{dated: true, now: sweep{Time: now.UTC(), Terms: ledger.PageID([]byte(terms)), Head: l.Head}}
	if sc.recent, err = partition.Recent(job.Dates.Pattern, now.In(zone), job.Dates.LookBack); err == nil {
		sc.recent, err = discover.Expand(ctx, s.Source, sc.recent)
	}
	if errors.Is(err, fs.ErrPermission) { // a whole listing names the folder, and goes on
		return scope{whole: true}, nil
	}
	if err != nil {
		return sc, fmt.Errorf("list the source: %w", err)
	}
	var last sweep
	if data, err := store.ReadFile(ctx, s.Table, sweepPath(job)); err == nil {
		_ = json.Unmarshal(data, &last) // a damaged one is long ago
	} else if !errors.Is(err, fs.ErrNotExist) {
		return sc, err
	}
	err = l.Scan(last.Head, l.Read, func(e ledger.Entry) {
		if e.Status == ledger.Retried && e.Source == job.Source.ID {
			sc.now.Retry = e.Commit
		}
	})
	age := now.Sub(last.Time)
	sc.whole = age < 0 || age >= job.Dates.FullSweep || last.Terms != sc.now.Terms || cmp.Or(sc.now.Retry, last.Retry) != last.Retry
	return sc, err
}

// list fills a copy of an empty sorter.
func (sc *scope) list(ctx context.Context, source store.Store, empty discover.Sorter) (_ *discover.Sorter, passed protocol.Census, err error) {
	sorter := empty
	switch {
	case sc.whole:
		passed, err = discover.Walk(ctx, source, sorter.Job, sorter.Add)
	case len(sc.recent) == 0:
		err = discover.CheckSource(ctx, source)
	default:
		passed, err = discover.Walk(ctx, source, sorter.Job, sorter.Add, sc.recent...)
		if sc.whole = errors.Is(err, store.ErrPartial); sc.whole {
			return sc.list(ctx, source, empty)
		}
	}
	return &sorter, passed, err
}

// conclude tells a plan what was listed. A sweep counts only once no file waits that the runs after it would not see.
func (sc *scope) conclude(plan *Plan, waiting ...[]discover.Found) {
	if plan.Census.RecentOnly = !sc.whole; !sc.dated || !sc.whole {
		return
	}
	folders := map[string]bool{}
	for _, folder := range sc.recent {
		folders[folder] = true
	}
	isRecent := func(f discover.Found) bool {
		dir := path.Dir(string(f.Path))
		for dir != "." && dir != "/" && !folders[dir] {
			dir = path.Dir(dir)
		}
		return folders[dir]
	}
	plan.Census.Late = len(slices.DeleteFunc(slices.Clone(plan.Pending), isRecent))
	if len(slices.DeleteFunc(slices.Concat(waiting...), isRecent)) == 0 && plan.Census.Unlisted.Count == 0 {
		plan.swept = &sc.now
	}
}

// NoteSweep lets the runs after a plan list less, if it may.
func (p Plan) NoteSweep(ctx context.Context, table store.Store, job protocol.Job) error {
	if p.swept == nil {
		return nil
	}
	data, err := json.Marshal(p.swept)
	if err != nil {
		return err
	}
	return store.WriteFile(ctx, table, sweepPath(job), data)
}

// formatTerm spells a job's format for a stored fingerprint, in which Avro and JSON lines are "true" and "false".
func formatTerm(job protocol.Job) string {
	switch name := job.InputFormat(); name {
	case format.Avro:
		return "true"
	case format.JSONLines:
		return "false"
	default:
		return name
	}
}
