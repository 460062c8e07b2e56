package avro_test

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/data/rows"
	"github.com/millrace-io/millrace/internal/format"
	"github.com/millrace-io/millrace/internal/format/avro"
	kit "github.com/millrace-io/millrace/internal/testkit"
)

func TestSparksLegacyCalendarIsRebased(t *testing.T) {
	const day, micros = -719164, -30000000000123456
	row := kit.Record("R", "d:"+kit.Array(kit.Logical("int", "date")),
		`at:["null",`+kit.Logical("long", "timestamp-micros")+"]", "local:"+kit.Logical("long", "local-timestamp-micros"))
	const version, legacy, zone = "org.apache.spark.version", "org.apache.spark.legacyDateTime", "org.apache.spark.timeZone"
	for _, c := range []struct {
		metadata []any
		day, at  int
	}{
		{[]any{version, "3.5.1"}, day, micros},
		{[]any{version, "2.4.8"}, -719162, -30000515361123456},
		{[]any{version, "3.5.1", legacy, "", zone, "America/Los_Angeles"}, -719162, -30000518822123456},
	} {
		plain := kit.Header(row, "null")
		header := kit.Encode(plain[:4], len(c.metadata)/2, kit.Encode(c.metadata...), plain[4:])
		data := kit.Encode(header, kit.Block("null", kit.Encode(1, day, 0, 1, micros, micros)))
		file, err := avro.Format{}.Open(bytes.NewReader(data), int64(len(data)), format.Config{Zone: "Europe/Paris"})
		require.NoError(t, err)
		chunk, _ := file.Chunk()
		var got []any
		require.NoError(t, chunk.Decode(1<<10, func(b rows.Batch) error {
			got = kit.Values(b.Rows)
			return nil
		}))
		assert.Equal(t, []any{kit.Row{"d": []any{c.day}, "at": c.at, "local": micros}}, got)
	}
}
