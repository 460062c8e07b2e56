// Package hooks is the registry of users' own logic. Package pipeline has the types, and the functions that fill it.
package hooks

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/millrace-io/millrace/internal/base/fault"
)

var (
	mu        sync.RWMutex
	byKind    = map[string]map[string]any{}
	validName = regexp.MustCompile(`^[\pL\pN._-]{1,100}$`)
)

// Register adds a hook of a kind.
func Register(kind, name string, hook any) {
	mu.Lock()
	defer mu.Unlock()
	if _, taken := byKind[kind][name]; taken || !validName.MatchString(name) {
		panic(fmt.Sprintf("millrace: a %s cannot be registered as %q: the name is taken, or not a plain word", kind, name))
	}
	if byKind[kind] == nil {
		byKind[kind] = map[string]any{}
	}
	byKind[kind][name] = hook
}

// Find returns the hooks of a kind with some names. A name that this program lacks is a fault of the settings.
func Find[Hook any](kind string, names ...string) ([]Hook, error) {
	mu.RLock()
	defer mu.RUnlock()
	found := make([]Hook, len(names))
	for i, name := range names {
		var ok bool
		if found[i], ok = byKind[kind][name].(Hook); !ok {
			return nil, fault.Settingsf("this program has registered no %s %q; it has: [%s]",
				kind, name, strings.Join(slices.Sorted(maps.Keys(byKind[kind])), ", "))
		}
	}
	return found, nil
}
