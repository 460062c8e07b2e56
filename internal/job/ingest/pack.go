package ingest

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/data/rows"
	"github.com/millrace-io/millrace/internal/data/schema"
	"github.com/millrace-io/millrace/internal/format"
	"github.com/millrace-io/millrace/internal/job/ingest/convert"
	"github.com/millrace-io/millrace/internal/job/ingest/discover"
	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/store"
	"github.com/millrace-io/millrace/internal/table/ledger"
	"github.com/millrace-io/millrace/internal/table/receipts"
	"github.com/millrace-io/millrace/internal/table/stage"
)

// maxGrowths is how often a pack is begun again because one of its files adds to the schema.
const maxGrowths = 8

// ProcessPack stages small files together, or says that they must be taken one by one.
func ProcessPack(ctx context.Context, s Stores, in protocol.PackInput, newID func() string) (protocol.PackResult, error) {
	if err := (receipts.Log{Table: s.Table}).Expect(ctx, in.Job.Table.UUID); err != nil {
		return protocol.PackResult{}, err
	}
	rules, err := RulesOf(ctx, in.Job, in.Shape)
	for growths := 0; err == nil; growths++ {
		var result protocol.PackResult
		result, err = stagePack(ctx, s, in, rules, newID())
		switch grown, grows := errors.AsType[*convert.Grown](err); {
		case grows && growths < maxGrowths:
			rules.Schema, err = &grown.Schema, nil
		case grows, fault.AsFile(err) != nil, errors.Is(err, discover.ErrChanged), errors.Is(err, ErrUnreadable), errors.Is(err, errEmpty):
			return protocol.PackResult{Failed: fault.Clip(err.Error(), 600)}, ctx.Err()
		default:
			return result, err
		}
	}
	return protocol.PackResult{}, err
}

var errEmpty = errors.New("a file with no rows would change the table's schema")

// member is a file of a pack, from when it is fetched.
type member struct {
	fetched chan struct{}
	data    []byte
	err     error

	schema  *schema.Type
	records format.File
}

// pack fetches files whole, ahead of their turn and within a budget, and gives each one's memory back once its rows are taken.
type pack struct {
	protocol.PackInput
	members []member
	room    *semaphore.Weighted
	opened  int
	result  protocol.PackResult
}

func (p *pack) budget() int64 { return max(p.Memory/readShare, 1) }

func (p *pack) weight(i int) int64 { return min(p.Files[i].Size, p.budget()) }

func stagePack(ctx context.Context, s Stores, in protocol.PackInput, rules convert.Rules, id string) (protocol.PackResult, error) {
	p := &pack{PackInput: in, members: make([]member, len(in.Files))}
	p.result.Flaws = map[int]string{}
	p.room = semaphore.NewWeighted(p.budget())
	for i := range p.members {
		p.members[i].fetched = make(chan struct{})
	}
	ctx, cancel := context.WithCancel(ctx)
	var fetching sync.WaitGroup
	defer fetching.Wait()
	defer cancel()
	fetching.Go(func() { p.fetchAll(ctx, s.Source, &fetching) })

	first, name, err := p.next(ctx)
	if err != nil {
		return p.result, err
	}
	file, err := convert.New(first, name, rules)
	if err != nil {
		return p.result, err
	}
	staged, err := file.Stage(ctx, convert.Target{
		Table: s.Table, ID: id, FileSize: in.Job.FileSize, Memory: in.Memory - p.budget(), Next: p.next, Done: p.done,
	})
	records := p.result.Records
	p.result.ProcessResult = ResultOf(id, file, staged, in.Shape)
	if p.result.Records = records; err == nil && p.result.Schema != nil && p.hasEmptyStranger() {
		_ = s.Table.RemoveAll(ctx, stage.Path(id, "")) // what stays is swept later
		err = errEmpty
	}
	return p.result, err
}

func (p *pack) fetchAll(ctx context.Context, source store.Store, fetching *sync.WaitGroup) {
	slots := semaphore.NewWeighted(int64(store.Width(source, 2)))
	for i := 0; i < len(p.members) && p.room.Acquire(ctx, p.weight(i)) == nil && slots.Acquire(ctx, 1) == nil; i++ {
		m, f := &p.members[i], p.Files[i]
		fetching.Go(func() {
			defer slots.Release(1)
			defer close(m.fetched)
			m.data, m.err = fetch(ctx, source, f)
		})
	}
}

func fetch(ctx context.Context, source store.Store, f ledger.File) ([]byte, error) {
	in, err := discover.Open(ctx, source, f)
	if err != nil {
		return nil, markUnreadable(err)
	}
	defer in.Close()
	data := make([]byte, f.Size)
	_, err = io.ReadFull(io.NewSectionReader(in, 0, f.Size), data)
	return data, markUnreadable(cmp.Or(discover.Unchanged(ctx, source, f), err))
}

func (p *pack) next(ctx context.Context) (input rows.Input, name string, err error) {
	if p.opened == len(p.members) {
		return nil, "", nil
	}
	m, f := &p.members[p.opened], p.Files[p.opened]
	select {
	case <-m.fetched:
	case <-ctx.Done():
		return nil, "", ctx.Err()
	}
	if p.opened++; m.err != nil {
		return nil, "", m.err
	}
	if m.records, err = decode(bytes.NewReader(m.data), f.Size, p.Job, p.Shape); err == nil {
		m.data, m.schema = nil, m.records.Schema()
	}
	return m.records, string(f.Path), err
}

func (p *pack) done(count int64) {
	i, r := len(p.result.FileRows), &p.result
	tally := p.members[i].records.Tally()
	if r.Records.Add(tally); tally.Example != nil && len(r.BadFiles) < protocol.MaxListed {
		r.BadFiles = append(r.BadFiles, protocol.Trouble{Path: p.Files[i].Path, Cause: tally.Example.Error()})
	}
	if flaw := tally.Flaw(); flaw != "" {
		r.Flaws[i] = flaw
	}
	r.FileRows, p.members[i].records = append(r.FileRows, count), nil
	p.room.Release(p.weight(i))
}

// hasEmptyStranger looks for a file with no rows whose schema no file with rows has. By itself it would leave no trace.
func (p *pack) hasEmptyStranger() bool {
	hasRows := map[string]bool{}
	for i, m := range p.members {
		kind := schema.Fingerprint(m.schema)
		hasRows[kind] = hasRows[kind] || p.result.FileRows[i] > 0
	}
	return slices.Contains(slices.Collect(maps.Values(hasRows)), false)
}
