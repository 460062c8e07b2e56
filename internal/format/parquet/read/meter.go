package read

import (
	"sync"
	"sync/atomic"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/base/limits"
	"github.com/millrace-io/millrace/internal/data/rows"
)

// meter adds up what the columns of a row group take, from any goroutine, and refuses what is past a limit.
type meter struct {
	limits limits.Limits
	room   int64 // for pages
	stored int64 // the size of the row group in its file

	unpacked, held atomic.Int64 // by all pages so far, and by those in memory

	mu     sync.Mutex
	excess int64 // of the present batch, over the budgets of its columns
	turn   rows.Turn
}

// addPage takes a page's size once decompressed, and the memory that its column then holds more.
func (m *meter) addPage(size int, memory int64) error {
	unpacked := m.unpacked.Add(int64(size))
	held := m.held.Add(memory)
	switch {
	case unpacked > m.limits.Decompressed(m.stored):
		return m.limits.PastDecompressed("a row group", m.stored)
	case held > m.room:
		return fault.Filef(fault.Limit, "one page of each column would take more than %d MB; write the file with smaller pages", m.room>>20)
	}
	return nil
}

// checkRow takes the weight of a part of one row.
func (m *meter) checkRow(weight int64) error {
	if weight > m.limits.RowSize {
		return m.limits.Past(limits.RowSize, "a row takes %d bytes or more", weight)
	}
	return nil
}

// addExcess lets a batch outgrow its budgets by one row, and by what the steps of its columns take too many.
func (m *meter) addExcess(weight int64) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.excess += weight
	if m.excess > m.limits.RowSize+4*maxDeltaStep {
		return m.limits.Past(limits.RowSize, "a row, or a few together, take %d bytes or more", m.excess)
	}
	if m.excess > rows.LargeRow {
		m.turn.Take()
	}
	return nil
}

// endBatch is called once no column is at work.
func (m *meter) endBatch() {
	m.excess = 0
	m.turn.End()
}
