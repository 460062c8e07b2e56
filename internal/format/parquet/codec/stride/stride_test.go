package stride_test

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/format/parquet/codec/stride"
)

var decoder, _ = zstd.NewReader(nil)

// walk makes numbers that step by up to some bits, and now and then stand still or jump.
func walk(r *rand.Rand, count, stepBits, oddity int) (data []byte) {
	for number, jumped := r.Uint64(), false; count > 0; count-- {
		switch odd := r.IntN(100) < oddity; {
		case odd && !jumped && r.IntN(2) == 0:
			number, jumped = number^r.Uint64()>>r.IntN(64), true
		case !odd:
			number, jumped = number+1+r.Uint64N(1<<stepBits), false
		}
		data = binary.LittleEndian.AppendUint64(data, number)
	}
	return data
}

func roundTrip(t *testing.T, data []byte, start int) (size int) {
	frame, ok := stride.Append([]byte("kept"), data, start)
	if !ok {
		return 0
	}
	require.Equal(t, "kept", string(frame[:4]))
	got, err := decoder.DecodeAll(frame[4:], nil)
	require.NoError(t, err)
	require.True(t, bytes.Equal(data, got))
	return len(frame)
}

func TestALibraryReadsWhatItWrites(t *testing.T) {
	written := 0
	for seed := range uint64(1000) {
		r := rand.New(rand.NewPCG(seed, 0))
		before := walk(r, 1+r.IntN(1<<r.IntN(16)), 60, 0)[seed%8:]
		if roundTrip(t, append(before, walk(r, 2+r.IntN(1<<r.IntN(17)), r.IntN(30), r.IntN(3)*r.IntN(50))...), len(before)) > 0 {
			written++
		}
	}
	assert.Greater(t, written, 950)
}

func TestItIsAsSmallAsALibrarysWhereItSuits(t *testing.T) {
	library, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest))
	require.NoError(t, err)
	r := rand.New(rand.NewPCG(1, 0))
	for stepBits := range 13 {
		data := walk(r, 100_000, stepBits, 1)
		require.True(t, stride.Suits(data))
		assert.InDelta(t, 0.75, float64(roundTrip(t, data, 0))/float64(len(library.EncodeAll(data, nil))), 0.35, stepBits)
	}
	assert.False(t, stride.Suits(walk(r, 1000, 40, 0)))
	assert.False(t, stride.Suits(make([]byte, 8000)))
}

func FuzzFrame(f *testing.F) {
	f.Add(walk(rand.New(rand.NewPCG(1, 0)), 40, 9, 30))
	f.Fuzz(func(t *testing.T, data []byte) {
		if len(data) >= 16 {
			roundTrip(t, data, len(data)%8)
		}
	})
}
