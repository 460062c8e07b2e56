package store_test

import (
	"io/fs"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/millrace-io/millrace/internal/store"
	"github.com/millrace-io/millrace/internal/store/driver"
	"github.com/millrace-io/millrace/internal/store/storetest"
	kit "github.com/millrace-io/millrace/internal/testkit"
)

func TestACreateWhoseAnswerIsLostKnowsItsFileByItsBytes(t *testing.T) {
	for written, want := range map[string]error{"mine": nil, "ours": fs.ErrExist} {
		dir := kit.TempDir(t)
		bucket := storetest.Bucket{Dir: dir, Around: func(request string, send func() error) error {
			if !strings.HasPrefix(request, "write") {
				return send()
			}
			kit.Put(t, filepath.Join(dir, "f"), 0, []byte(written))
			return driver.ErrPassing
		}}
		assert.ErrorIs(t, store.Hasten(bucket.Store(), time.Minute).CreateIfAbsent(t.Context(), "f", []byte("mine")), want, written)
	}
}
