package workflows

import (
	"cmp"
	"errors"
	"fmt"
	"math/bits"
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/millrace-io/millrace/internal/data/schema"
	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/table/ledger"
)

// streaming takes a source a batch at a time, for as long as it has a backlog.
type streaming struct {
	visit
	protocol.Streaming
	job *protocol.StreamJob
	ids commitIDs

	setbacks     int    // commits in a row that did not go through; a run that is always second leaves the stream to the other
	acknowledged string // the last offset that the source was told of
	unheard      error  // why it could not be
}

func streamWorkflow(ctx workflow.Context, in protocol.StreamInput) (protocol.StreamResult, error) {
	if err := checkFormat(in.Format); err != nil {
		return protocol.StreamResult{}, err
	}
	s := &streaming{visit: visit{table: &in.Job.Table, listeners: in.Job.Listeners}, job: &in.Job}
	s.controls, s.Streaming = &s.View, *cmp.Or(in.Resume, &protocol.Streaming{Limit: in.Job.MaxRows})
	s.identify(ctx, protocol.StreamJobName, in.Job.Source.ID, in.Resume != nil)
	progress := func() (protocol.StreamResult, error) { return s.Result, nil }
	if err := workflow.SetQueryHandler(ctx, protocol.ProgressQuery, progress); err != nil {
		return s.Result, err
	}
	if s.listen(ctx); in.Resume == nil {
		s.fail(s.open(ctx, true, nil))
	}
	for more := true; more && !s.halted(ctx) && s.setbacks < maxStagings; {
		if s.Result.Paused = s.View.IngestPaused || s.table.UUID == ""; s.Result.Paused {
			break
		}
		if historyFull(ctx, runEvents) {
			if s.leave(ctx); s.halted(ctx) {
				break
			}
			in.Resume = &s.Streaming
			return s.Result, workflow.NewContinueAsNewError(ctx, protocol.StreamWorkflow, in)
		}
		more = s.step(ctx)
	}
	return s.end(ctx)
}

// step takes one batch, and reports whether the run goes on. The range is in the history before any of it is read.
func (s *streaming) step(ctx workflow.Context) bool {
	batch, err := call[protocol.Batch](ctx, brief, protocol.PlanBatch, "", protocol.BatchInput{Job: *s.job, Limit: max(s.Limit, 1)})
	if err != nil {
		s.fail(err)
		return false
	}
	s.standing(ctx, "millrace_mostly_bad_records", int(batch.MostlyBad), protocol.MostlyBadLogMessage,
		protocol.MostlyBadWords(s.job.Source.ID, batch.MostlyBad))
	switch {
	case batch.Gap != "":
		return s.stop(ctx, batch, ledger.Stop{Cause: batch.Gap})
	case batch.From == "":
		s.advance(ctx, s.newCommit(ctx, batch))
		return true
	}
	if s.acknowledged == "" { // the run that committed it may have ended first
		s.acknowledge(ctx, batch.From)
	}
	if s.Stop != nil && s.Limit == 0 {
		return s.stop(ctx, batch, *s.Stop)
	}
	if batch.To == batch.From {
		if batch.Stopped != nil {
			s.advance(ctx, s.newCommit(ctx, batch))
		}
		return false
	}
	reads := s.read(ctx, &batch)
	if i := slices.IndexFunc(reads, func(r protocol.SplitResult) bool { return r.Stop != nil }); i >= 0 {
		return s.narrow(ctx, batch, reads[i])
	}
	if s.halted(ctx) || !s.publish(ctx, batch, reads) {
		return true
	}
	if s.Stop != nil {
		s.Limit /= 2
	}
	if !batch.More {
		s.Stop = nil // it has been passed
	}
	return batch.More
}

// narrow goes on towards what stopped a batch, with smaller ones. An earlier run that stopped has done so already.
func (s *streaming) narrow(ctx workflow.Context, batch protocol.Batch, read protocol.SplitResult) bool {
	stop := *read.Stop
	if batch.Stopped != nil && s.Stop == nil && stop.Record == batch.Stopped.Record && (stop.Record != "" || stop.Cause == batch.Stopped.Cause) {
		return s.stop(ctx, batch, *batch.Stopped)
	}
	if read.Gap || s.Limit <= 1 {
		return s.stop(ctx, batch, stop)
	}
	s.Stop, s.Limit = &stop, 1<<(bits.Len64(uint64(s.Limit-1))-1)
	return true
}

// stop ends the run, and has the ledger say why, for status.
func (s *streaming) stop(ctx workflow.Context, batch protocol.Batch, why ledger.Stop) bool {
	if batch.To = batch.From; batch.From != "" && (batch.Stopped == nil || *batch.Stopped != why) {
		c := s.newCommit(ctx, batch)
		c.Stream.Stopped = &why
		if !s.advance(ctx, c) && s.failure == nil {
			s.Stop, s.Limit = nil, s.job.MaxRows // another run got further, which may be all that the gap was
			return true
		}
	}
	s.fail(errors.New(protocol.StopWords(s.table.Name, why)))
	return false
}

func (s *streaming) newCommit(ctx workflow.Context, batch protocol.Batch) ledger.Commit {
	return ledger.Commit{ID: s.ids.next(ctx), Stream: &ledger.Advance{
		Stream: ledger.Stream{ID: s.job.Source.ID, Source: s.job.Name, Offset: batch.To, Time: workflow.Now(ctx).UTC()},
		From:   ledger.Stream{Offset: batch.From}.Mark(),
	}}
}

// advance reports whether a commit went through. If not, the batch is planned again.
func (s *streaming) advance(ctx workflow.Context, c ledger.Commit) bool {
	verdict, err := s.commit(ctx, c)
	if s.fail(err); verdict.Outcome == ledger.Committed {
		s.setbacks = 0
		return true
	}
	if s.Untidy, s.setbacks = true, s.setbacks+1; s.setbacks >= maxStagings && verdict.Outcome != ledger.Taken {
		s.fail(fmt.Errorf("%d batches in a row could not be committed: %s", s.setbacks, verdict.Reason))
	}
	return false
}

// read stages all of a batch with one schema, which it leaves in the batch's shape. A split that adds to that has the others read again.
func (s *streaming) read(ctx workflow.Context, batch *protocol.Batch) []protocol.SplitResult {
	reads, todo := make([]protocol.SplitResult, len(batch.Splits)), make([]int, len(batch.Splits))
	for i := range todo {
		todo[i] = i
	}
	for round := 0; len(todo) > 0; round++ {
		if round > maxStagings {
			s.fail(errors.New("the splits of one batch keep adding columns: lower the stream's max_rows"))
		}
		if s.halted(ctx) || !s.readAll(ctx, *batch, todo, reads) {
			s.Untidy = true
			break
		}
		for _, i := range todo {
			if grown := reads[i].Schema; grown != nil {
				batch.Shape.Schema = new(schema.Evolve(*cmp.Or(batch.Shape.Schema, grown), *grown, s.job.Widen))
			}
		}
		writes := schema.Fingerprint(batch.Shape.Schema)
		todo = todo[:0]
		for i, r := range reads {
			if r.Files > 0 && r.Writes != writes {
				todo, s.Untidy = append(todo, i), true
			}
		}
	}
	return reads
}

// readAll reports false if one read fails or stops. It starts no more then.
func (s *streaming) readAll(ctx workflow.Context, batch protocol.Batch, todo []int, reads []protocol.SplitResult) bool {
	active, sound := 0, true
	for _, i := range todo {
		if await(ctx, func() bool { return active < s.job.Concurrency }); !sound || s.halted(ctx) {
			sound = false
			break
		}
		active++
		workflow.Go(ctx, func(ctx workflow.Context) {
			in := protocol.SplitInput{
				Job: *s.job, Splits: batch.Splits[i], Shape: batch.Shape, Skips: s.View.Skips, Named: batch.Named,
				Memory: s.job.Memory / int64(min(s.job.Concurrency, len(todo))),
			}
			var err error
			reads[i], err = call[protocol.SplitResult](ctx, perMerge, protocol.ReadSplit, in.Splits[0], in)
			s.fail(err)
			active, sound = active-1, sound && err == nil && reads[i].Stop == nil
		})
	}
	await(ctx, func() bool { return active == 0 })
	return sound
}

// publish commits a batch's rows with its end, and only then tells the source.
func (s *streaming) publish(ctx workflow.Context, batch protocol.Batch, reads []protocol.SplitResult) bool {
	c, sum := s.newCommit(ctx, batch), protocol.StreamResult{}
	for _, r := range reads {
		sum.Rows, sum.FilesWritten, sum.BytesWritten = sum.Rows+r.Rows, sum.FilesWritten+r.Files, sum.BytesWritten+r.Bytes
		c.Stream.Passed = append(c.Stream.Passed, r.Passed...)
		if sum.Records.Add(r.Records); r.Files > 0 {
			c.Parts, c.Rows = append(c.Parts, r.ID), &ledger.Rows{Layout: batch.Shape.Layout, Base: batch.Shape.Base, Writes: r.Writes}
		}
	}
	if c.Rows != nil && c.Rows.Writes != c.Rows.Base {
		c.Rows.Schema = batch.Shape.Schema
	}
	c.Stream.Rows, c.Stream.Bad = sum.Rows, sum.Records.Corrupt+sum.Records.Dropped+sum.Records.Passed
	if sum.Records.Flaw() != "" {
		c.Stream.BadInARow = sum.Records.Bad()
	}
	if sum.Records.UsedZone {
		c.Zone = batch.Shape.Zone
	}
	if !s.advance(ctx, c) {
		return false
	}
	r, m := &s.Result, s.metrics(ctx)
	r.Batches, r.Rows, r.FilesWritten, r.BytesWritten = r.Batches+1, r.Rows+sum.Rows, r.FilesWritten+sum.FilesWritten, r.BytesWritten+sum.BytesWritten
	r.Records.Add(sum.Records)
	m.Counter("millrace_rows").Inc(sum.Rows)
	m.Counter("millrace_written_bytes").Inc(sum.BytesWritten)
	m.Counter("millrace_bad_records").Inc(c.Stream.Bad)
	workflow.SetCurrentDetails(ctx, "So far: "+r.Line())
	s.report(ctx, sum)
	s.acknowledge(ctx, batch.To)
	return true
}

// report logs each batch, since a run may last for as long as its backlog does.
func (s *streaming) report(ctx workflow.Context, batch protocol.StreamResult) {
	workflow.GetLogger(ctx).Info(protocol.IngestLogMessage, "table", s.table.Name, "stream", s.job.Source.ID, "rows", batch.Rows)
	s.reportRecords(ctx, batch.Records)
}

// acknowledge does not hold the rows up if it fails, but the run then ends with that.
func (s *streaming) acknowledge(ctx workflow.Context, offset string) {
	if s.acknowledged = offset; s.unheard == nil {
		_, s.unheard = call[any](ctx, brief, protocol.CommitOffset, "", protocol.OffsetInput{Job: *s.job, Offset: offset})
	}
}

func (s *streaming) end(ctx workflow.Context) (protocol.StreamResult, error) {
	if s.Untidy {
		s.sweep(ctx)
	}
	s.fail(s.unheard)
	s.fail(s.tell(ctx))
	s.reportEnd(ctx, s.Result.Paused)
	s.reportTable(ctx)
	s.Result.Summary = s.Result.Line()
	workflow.SetCurrentDetails(ctx, s.Result.Summary)
	s.measureEnd(ctx, s.Result.Paused)
	err := s.verdict(ctx, &s.Result, &s.Result.Stopped)
	return s.Result, err
}
