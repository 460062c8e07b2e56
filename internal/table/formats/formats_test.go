package formats

import (
	"testing"

	"github.com/millrace-io/millrace/internal/store"
	"github.com/millrace-io/millrace/internal/store/storetest"
	"github.com/millrace-io/millrace/internal/table/tableformat/formattest"
	kit "github.com/millrace-io/millrace/internal/testkit"
)

func TestEachFormatConforms(t *testing.T) {
	stores := map[string]func(*testing.T) store.Store{
		"disk":   func(t *testing.T) store.Store { return store.Open(kit.TempDir(t)) },
		"bucket": func(t *testing.T) store.Store { return storetest.Bucket{Dir: t.TempDir()}.Store() },
	}
	for name, open := range registry {
		if got := open(store.Open(t.TempDir())).Name(); got != name {
			t.Errorf("the format that is registered as %q calls itself %q", name, got)
		}
		for kind, fresh := range stores {
			t.Run(name+"/"+kind, func(t *testing.T) {
				t.Parallel()
				formattest.Run(t, open, fresh)
			})
		}
	}
}
