// Package hooks is the registry of users' own code: transforms, handlers, listeners and sources, each under a name that
// settings can give. Packages pipeline and source have the types, and the functions that fill it.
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

// Kind is what a hook is for, in the word that messages use.
type Kind string

// The kinds of hook. Each has names of its own.
const (
	Transform Kind = "transform"
	Handler   Kind = "handler"
	Listener  Kind = "listener"
	Source    Kind = "source"
)

var (
	mu        sync.RWMutex
	byKind    = map[Kind]map[string]any{}
	validName = regexp.MustCompile(`^[\pL\pN._-]{1,100}$`)
)

// Register adds a hook. It panics if the name is taken, or is not a plain word.
func Register(kind Kind, name string, hook any) {
	mu.Lock()
	defer mu.Unlock()
	_, taken := byKind[kind][name]
	if taken || !validName.MatchString(name) {
		panic(fmt.Sprintf("millrace: a %s cannot be registered as %q: the name is taken, or not a plain word", kind, name))
	}
	if byKind[kind] == nil {
		byKind[kind] = map[string]any{}
	}
	byKind[kind][name] = hook
}

// FindOne returns the hook of a kind with a name. A name that this program lacks is a fault of the settings.
func FindOne[Hook any](kind Kind, name string) (Hook, error) {
	mu.RLock()
	defer mu.RUnlock()
	hook, found := byKind[kind][name].(Hook)
	if !found {
		known := slices.Sorted(maps.Keys(byKind[kind]))
		return hook, fault.Settingsf("this program has registered no %s %q; it has: [%s]", kind, name, strings.Join(known, ", "))
	}
	return hook, nil
}

// Find is [FindOne] for any number of names.
func Find[Hook any](kind Kind, names ...string) ([]Hook, error) {
	var all []Hook
	for _, name := range names {
		hook, err := FindOne[Hook](kind, name)
		if err != nil {
			return nil, err
		}
		all = append(all, hook)
	}
	return all, nil
}
