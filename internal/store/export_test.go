package store

import (
	"testing"
	"time"
)

// Hasten shortens a remote store's waits and time-outs.
func Hasten(s Store, timeout time.Duration) Store {
	s.(remote).wait, s.(remote).timeout = time.Microsecond, timeout
	return s
}

// RefuseLinks has the local disk fail each hard link.
func RefuseLinks(t *testing.T, err error) {
	usual := link
	link = func(string, string) error { return err }
	t.Cleanup(func() { link = usual })
}
