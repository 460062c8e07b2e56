package e2e

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

// starting returns the address of a front end that refuses some calls, as Temporal does between opening its port and
// being ready, and then passes calls on to a real one.
func (w *world) starting(address string, refusals int64) string {
	var plain http.Protocols
	plain.SetUnencryptedHTTP2(true)
	next := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: address})
	next.Transport = &http.Transport{Protocols: &plain}
	var calls atomic.Int64
	front := httptest.NewUnstartedServer(http.HandlerFunc(func(answer http.ResponseWriter, request *http.Request) {
		if calls.Add(1) > refusals {
			next.ServeHTTP(answer, request)
			return
		}
		answer.Header().Set("Content-Type", "application/grpc")
		answer.Header().Set("Grpc-Status", "14") // unavailable
		answer.Header().Set("Grpc-Message", "Frontend is not healthy yet")
	}))
	front.Config.Protocols = &plain
	front.Start()
	w.Cleanup(front.Close)
	return front.Listener.Addr().String()
}

func TestACommandWaitsForATemporalThatIsStarting(t *testing.T) {
	w := newWorld(t)
	host := w.serve(`tables: [{location: idle, ingest: {source: nowhere, cron: "0 0 29 2 *"}}]`)
	w.start("status", "--address", w.starting(host.address(), 3)).exits(0).says("idle")

	info, err := json.Marshal(map[string]string{"address": w.starting(host.address(), 3)})
	require.NoError(t, err)
	w.write(stateDir+"/server.json", string(info))
	w.start("status").exits(0).says("idle")

	w.start("status", "--address", w.starting(host.address(), 1<<62)).exits(1).warns("Frontend is not healthy yet")
}
