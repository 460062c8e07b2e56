package merge

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRecordsComeBackInOrderAndEqualOnesAsTheyCame(t *testing.T) {
	for memory, spills := range map[int64]bool{1 << 30: false, 1 << 20: true, 300 << 10: true} {
		random, spilled := rand.New(rand.NewPCG(1, 2)), false
		s := &sorter{memory: memory, scratch: func() (*os.File, error) {
			spilled = true
			return os.CreateTemp(t.TempDir(), "")
		}}
		var want, got []string
		for i := range 50_000 {
			key := strings.Repeat("k", random.IntN(3)) + fmt.Sprint(random.IntN(100))
			value := fmt.Sprint(key, " ", i, strings.Repeat(".", 400_000*(i%20_000/19_999)))
			require.NoError(t, s.add([]byte(key), []byte(value)))
			want = append(want, value)
		}
		require.NoError(t, s.drain(func(value []byte) error {
			got = append(got, string(value))
			return nil
		}))
		s.close()
		slices.SortStableFunc(want, func(a, b string) int { return cmp.Compare(a[:strings.Index(a, " ")], b[:strings.Index(b, " ")]) })
		assert.True(t, slices.Equal(want, got))
		assert.Equal(t, spills, spilled)
	}
}
