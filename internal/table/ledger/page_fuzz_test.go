package ledger_test

import (
	"bytes"
	"compress/gzip"
	"io"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/table/ledger"
)

// FuzzPage varies what is inside the gzip, under a name that matches.
func FuzzPage(f *testing.F) {
	page := ledger.Pack([]ledger.Entry{
		{FileVersion: ledger.FileVersion{Path: "a/1.avro", Size: 7}, Status: ledger.Consumed, Rows: 3}, {FileVersion: ledger.FileVersion{Path: "a/2.avro"}, Status: ledger.Dead, Cause: "why"},
	})[0]
	in, err := gzip.NewReader(bytes.NewReader(page[1:]))
	require.NoError(f, err)
	raw, err := io.ReadAll(in)
	require.NoError(f, err)
	f.Add(raw)
	f.Fuzz(func(t *testing.T, raw []byte) {
		page := bytes.NewBuffer([]byte{ledger.Format})
		z, _ := gzip.NewWriterLevel(page, gzip.NoCompression)
		_, _ = z.Write(raw)
		require.NoError(t, z.Close())
		entries, err := ledger.Unpack(ledger.PageID(page.Bytes()), page.Bytes())
		if err != nil {
			require.ErrorContains(t, err, "is damaged")
			return
		}
		want, got := map[any]ledger.Entry{}, map[any]ledger.Entry{}
		for _, e := range entries {
			want[e.Key()] = e
		}
		for _, packed := range ledger.Pack(entries) {
			again, err := ledger.Unpack(ledger.PageID(packed), packed)
			require.NoError(t, err)
			for _, e := range again {
				got[e.Key()] = e
			}
		}
		require.Equal(t, want, got)
	})
}
