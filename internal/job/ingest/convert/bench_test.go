package convert_test

import (
	"fmt"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/base/limits"
)

const benchRows = 300_000

func BenchmarkAvro(b *testing.B) {
	data := keyedFile(benchRows, func(seq int) int { return seq % 4 })
	unchanged := func(batch arrow.RecordBatch) (arrow.RecordBatch, error) { return batch, nil }
	for name, j := range map[string]*job{"plain": {}, "transformed": transforming(unchanged)} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(data)))
			j.terms = []string{"k"}
			for b.Loop() {
				_, err := j.stage(b.Context(), b, data)
				require.NoError(b, err)
			}
		})
	}
}

func BenchmarkJSON(b *testing.B) {
	file := limited{ddl: "k INT, seq BIGINT, tags ARRAY<STRING>", terms: []string{"k"}}
	for seq := range benchRows {
		file.data = fmt.Appendf(file.data, `{"k":%d,"seq":%d,"tags":["tag"]}`+"\n", seq%4, seq)
	}
	b.SetBytes(int64(len(file.data)))
	for b.Loop() {
		_, err := file.stage(b, limits.Limits{})
		require.NoError(b, err)
	}
}
