package protocol_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/table/ledger"
)

var sources = []ledger.Source{{ID: "a", Root: "/landing"}, {ID: "b", Root: "/other"}}

func TestWhatSkipsAndRetriesLeaveSkipped(t *testing.T) {
	files := []ledger.Path{"x.avro", "a b.avro", "x[1].avro", "2022/x.avro", "2022/06/y.avro", "20220/z.avro"}
	for signals, want := range map[string]string{
		`skip "x.avro"`:                                       "x.avro,2022/x.avro",
		`skip ["./x.avro", "2022/"]`:                          "x.avro,2022/x.avro,2022/06/y.avro",
		`skip "x.*"`:                                          "x.avro,2022/x.avro",
		`skip "/landing/x.*"`:                                 "x.avro",
		`skip "2022/*"`:                                       "2022/x.avro,2022/06/y.avro",
		`skip "x[1].avro"`:                                    "x[1].avro",
		`skip "file:///landing/a%20b.avro"`:                   "a b.avro",
		`skip "/other/x.avro"`:                                "",
		`skip "2022/**"|retry "2022/x.avro"`:                  "2022/06/y.avro",
		`skip "2022"|retry "y.*"`:                             "2022/x.avro",
		`skip "2022"|skip "2022*"`:                            "2022/x.avro,2022/06/y.avro",
		`skip "x.avro"|retry "*.avro"`:                        "",
		`skip "2022/x.avro"|retry "2022"`:                     "",
		`skip "x.avro"|retry "/landing/x.avro"`:               "2022/x.avro",
		`skip "/landing/x.avro"|retry "x.avro"`:               "",
		`skip "x.avro"|retry "/other/x.avro"`:                 "x.avro,2022/x.avro",
		`skip "2022"|retry "2022/x.avro"|skip "2022/x.avro"`:  "2022/x.avro,2022/06/y.avro",
		`skip ["2022", "*.avro", "/landing/x*"]|retry ["**"]`: "",
	} {
		var controls ledger.Controls
		for text := range strings.SplitSeq(signals, "|") {
			name, input, _ := strings.Cut(text, " ")
			order, err := protocol.Signal{Name: name, Input: []byte(input)}.Order(sources)
			require.NoError(t, err)
			controls = controls.With(order)
			require.Equal(t, controls, controls.With(order), "an order can be repeated")
		}
		var got []string
		for _, f := range files {
			if controls.Skipped(sources[0], f) {
				got = append(got, string(f))
			}
		}
		assert.Equal(t, want, strings.Join(got, ","), signals)
	}
}

func TestMalformedSignals(t *testing.T) {
	for _, text := range []string{
		`skip `, `skip null`, `skip ""`, `skip []`, `skip [""]`, `skip a.avro`, `skip {"path": "a"}`, `skip ["a", 1]`, `skip "../a"`,
		`skip "[a"`, `skip "/landing2/a"`, `retry "file://host/landing/a"`, `retry "s3://b/a"`, `pause "Ingest"`, `pause 1`, `Pause `,
	} {
		name, input, _ := strings.Cut(text, " ")
		_, err := protocol.Signal{Name: name, Input: []byte(input)}.Order(sources)
		assert.Error(t, err, text)
	}
}
