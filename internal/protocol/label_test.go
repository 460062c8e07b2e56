package protocol_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/table/ledger"
)

func TestANameStaysTextInTheWebUI(t *testing.T) {
	assert.Equal(t, "`a?[link](x)??<b>`", protocol.Label("a`[link](x)\n\n<b>"))

	long := strings.Repeat("é", 500)
	summary := protocol.RunSummary(protocol.Job{Source: ledger.Source{Root: long}, Table: protocol.Table{Name: long}})
	assert.Less(t, len(summary), 400)
}
