package protocol_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/ledger"
	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/schema"
)

// A thousand pages hold some millions of files.
func TestATableWithEverythingAtItsLimitFitsAPayload(t *testing.T) {
	text := func(size int) string { return strings.Repeat("x", size) }
	orders := []ledger.Pattern{{Text: ledger.Path(text(40 << 10))}}
	row := schema.Of(schema.Struct, schema.Of(schema.String).Named(text(schema.MaxEncodedSize-100)))
	state := ledger.State{Schema: &row, Controls: ledger.Controls{Skips: orders}, Streams: []ledger.Stream{{Offset: text(42 << 10)}}}
	for i := range 1000 {
		state.Pages = append(state.Pages, ledger.PageRef{ID: ledger.PageID(nil), Last: int64(i) * 10_000})
	}
	for !state.NeedsFold() {
		state.Recent = append(state.Recent, ledger.Entry{Cause: text(1000)})
	}
	state.Recent = append(state.Recent, ledger.Entry{Cause: text(protocol.MaxGroupSize + 15<<10)}) // each entry gains its source and commit
	table := protocol.TableInput{State: &state, Inbox: []ledger.Commit{{Order: &ledger.Order{Files: orders}}}, Blocked: text(4000)}
	for i := range 10 {
		table.Notices = append(table.Notices, protocol.Notice{Signal: text(100), Reason: text(600)})
		table.Runs = append(table.Runs, fmt.Sprint(i, text(200)))
	}
	encoded, err := json.Marshal(table)
	require.NoError(t, err)
	assert.Less(t, len(encoded), 512<<10)
}
