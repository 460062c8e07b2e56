package merge_test

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/cespare/xxhash/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/data/column"
	"github.com/millrace-io/millrace/internal/protocol"
	kit "github.com/millrace-io/millrace/internal/testkit"
)

// mergedWithIndexes merges files as the planner would have them merged.
func mergedWithIndexes(t *testing.T, memory int64, files ...[]byte) *file.Reader {
	b := newBench(t, protocol.CompactJob{}, "", files...)
	b.Memory = memory
	for i := range files {
		b.Indexes = b.Indexes.Union(b.traits(i).Indexes)
	}
	r, err := file.NewParquetReader(bytes.NewReader(b.bytes()))
	require.NoError(t, err)
	return r
}

func TestBloomFiltersOfAnyInputHoldEveryValueOfTheirRowGroup(t *testing.T) {
	const rows = 30_000
	bloom := func(name string) []parquet.WriterProperty {
		return []parquet.WriterProperty{parquet.WithBloomFilterEnabledFor(name, true)}
	}
	r := mergedWithIndexes(t, 2<<20, kit.Parquet{Rows: rows}.Bytes(t),
		kit.Parquet{First: rows, Rows: rows, Properties: bloom("seq")}.Bytes(t),
		kit.Parquet{First: 2 * rows, Rows: rows, Properties: bloom("name")}.Bytes(t))
	require.Greater(t, r.NumRowGroups(), 1)

	var seq int64
	var falsePositives int
	for group := range r.NumRowGroups() {
		filters, err := r.GetBloomFilterReader().RowGroup(group)
		require.NoError(t, err)
		var byColumn [3]metadata.BloomFilter
		for i := range byColumn {
			byColumn[i], err = filters.GetColumnBloomFilter(i)
			require.NoError(t, err)
		}
		assert.Nil(t, byColumn[2])
		for range r.RowGroup(group).NumRows() {
			require.True(t, byColumn[0].CheckHash(xxhash.Sum64(column.Bytes([]int64{seq}))), seq)
			require.True(t, seq%11 == 0 || byColumn[1].CheckHash(xxhash.Sum64String(fmt.Sprint("name-", seq*7919%1000))), seq)
			if byColumn[0].CheckHash(xxhash.Sum64(column.Bytes([]int64{-1 - seq}))) {
				falsePositives++
			}
			seq++
		}
	}
	assert.EqualValues(t, 3*rows, seq)
	assert.Less(t, falsePositives, 3*rows/50)
}

func TestThePageIndexBoundsEachPagesRows(t *testing.T) {
	const rows = 45_000
	indexed := []parquet.WriterProperty{parquet.WithPageIndexEnabled(true)}
	for _, memory := range []int64{1 << 20, 64 << 20} {
		r := mergedWithIndexes(t, memory, kit.Parquet{Rows: rows}.Bytes(t), kit.Parquet{First: rows, Rows: rows, Properties: indexed}.Bytes(t))
		var groupStart int64
		var pageCount int
		for group := range r.NumRowGroups() {
			indexes, err := r.GetPageIndexReader().RowGroup(group)
			require.NoError(t, err)
			offsets, err := indexes.GetOffsetIndex(0)
			require.NoError(t, err)
			index, err := indexes.GetColumnIndex(0)
			require.NoError(t, err)
			bounds := index.(*metadata.TypedColumnIndex[int64])
			pages := offsets.GetPageLocations()
			for i, page := range pages {
				end := r.RowGroup(group).NumRows()
				if i+1 < len(pages) {
					end = pages[i+1].FirstRowIndex
				}
				assert.Equal(t, groupStart+page.FirstRowIndex, bounds.MinValues()[i])
				assert.Equal(t, groupStart+end-1, bounds.MaxValues()[i])
			}
			groupStart += r.RowGroup(group).NumRows()
			pageCount += len(pages)
		}
		assert.GreaterOrEqual(t, pageCount, 5)
	}
}

func TestInputsWithNoIndexesGetNone(t *testing.T) {
	r := mergedWithIndexes(t, 64<<20, kit.Parquet{Rows: 10}.Bytes(t), kit.Parquet{First: 10, Rows: 10}.Bytes(t))
	for _, c := range r.MetaData().RowGroups[0].Columns {
		assert.False(t, c.IsSetOffsetIndexOffset() || c.IsSetColumnIndexOffset() || c.MetaData.IsSetBloomFilterOffset())
	}
}
