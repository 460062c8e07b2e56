package protocol_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/table/ledger"
)

// FuzzSignal checks that an order is the same after its way through a history.
func FuzzSignal(f *testing.F) {
	for _, seed := range []string{`"ingest"`, `"2022/06/*.avro"`, `["/landing/a.avro","file:///landing/%ff"]`, `"s3://b/in/{a,b}?.avro?region=x"`, "null"} {
		f.Add([]byte(seed))
	}
	sources := []ledger.Source{{ID: "a", Root: "/landing"}, {ID: "b", Root: "s3://b/in?region=x"}, {ID: "c", Root: "hdfs://nn:8020/in"}}
	f.Fuzz(func(t *testing.T, input []byte) {
		for _, name := range []string{ledger.Pause, ledger.Skip} {
			order, err := protocol.Signal{Name: name, Input: input}.Order(sources)
			if err != nil {
				continue
			}
			require.Equal(t, name == ledger.Skip, len(order.Files) > 0)
			for _, pattern := range order.Files {
				require.NotEmpty(t, pattern.Text)
			}
			text, err := json.Marshal(order)
			require.NoError(t, err)
			var again ledger.Order
			require.NoError(t, json.Unmarshal(text, &again))
			require.Equal(t, order, again)
		}
	})
}
