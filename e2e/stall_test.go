//go:build integration

package e2e

import (
	"net"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// stalling passes connections on to an address, and holds all their bytes back while its lock is held.
func (w *world) stalling(address string) (string, *sync.RWMutex) {
	listener, err := new(net.ListenConfig).Listen(w.Context(), "tcp", "127.0.0.1:0")
	require.NoError(w, err)
	w.Cleanup(func() { _ = listener.Close() })
	gate := &sync.RWMutex{}
	pass := func(to, from net.Conn) {
		defer to.Close()
		for buffer := make([]byte, 32<<10); ; {
			n, err := from.Read(buffer)
			gate.RLock()
			_, writeErr := to.Write(buffer[:n])
			gate.RUnlock()
			if err != nil || writeErr != nil {
				return
			}
		}
	}
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			if far, err := new(net.Dialer).DialContext(w.Context(), "tcp", address); err == nil {
				go pass(far, near)
				go pass(near, far)
			}
		}
	}()
	return listener.Addr().String(), gate
}

func TestIntegrationAStallOfTheConnectionToTemporalCostsNoAttempt(t *testing.T) {
	w := newWorld(t)
	w.landMany(1, 10)
	w.write("hold-0", "")
	address, gate := w.stalling(w.serve(`tables: [{location: idle, ingest: {source: nowhere, cron: "0 0 29 2 *"}}]`).address())
	p := w.ingest("--transform=gate", "--address", address)
	w.awaitSeen(0)
	for _, stall := range []time.Duration{1500, 1500, 1500, 4000, 8000} {
		time.Sleep(2500 * time.Millisecond)
		gate.Lock()
		time.Sleep(stall * time.Millisecond)
		gate.Unlock()
	}
	time.Sleep(2 * time.Second)
	w.remove("hold-0")
	p.exits(0)
	assert.Len(t, w.lines("seen"), 1)
	assert.Empty(t, w.lines("cancelled"))
	w.holdsOnce(10)
}
