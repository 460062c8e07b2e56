package avro_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/format"
	"github.com/millrace-io/millrace/internal/format/avro"
	"github.com/millrace-io/millrace/internal/format/formattest"
	kit "github.com/millrace-io/millrace/internal/testkit"
)

func TestConformance(t *testing.T) {
	for _, codec := range []string{"null", "snappy"} {
		write := func(rows []formattest.Row) []byte {
			file := kit.Header(kit.Record("R", "id:long", `name:["null","string"]`), codec)
			for block := range slices.Chunk(rows, 500) {
				var encoded []kit.Raw
				for _, row := range block {
					if row.Name == nil {
						encoded = append(encoded, kit.Encode(row.ID, 0))
					} else {
						encoded = append(encoded, kit.Encode(row.ID, 1, *row.Name))
					}
				}
				file = append(file, kit.Block(codec, encoded...)...)
			}
			return file
		}
		t.Run(codec, func(t *testing.T) {
			formattest.Run(t, formattest.Subject{Format: avro.Format{}, Ending: ".avro", Write: write})
		})
	}
}

func TestTheOptionsOfOtherFormatsAreRefused(t *testing.T) {
	for _, given := range []format.Options{{Schema: "id INT"}, {Mode: format.FailFast}, {Epoch: "ms"}, {Rescue: true}} {
		assert.True(t, fault.IsSettings(avro.Format{}.Check(given)), given)
	}
	assert.NoError(t, avro.Format{}.Check(format.Options{Types: "id STRING"}))
}
