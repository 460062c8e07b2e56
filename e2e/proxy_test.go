//go:build integration

package e2e

import (
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/store/driver"
)

// meddler stands between a client and an object store. next passes a request on.
type meddler func(answer http.ResponseWriter, request *http.Request, next http.Handler)

// proxy returns the endpoint of a meddler in front of a server.
func (w *world) proxy(s *server, meddle meddler) string {
	target, err := url.Parse(s.endpoint)
	require.NoError(w, err)
	next := &httputil.ReverseProxy{
		Transport: driver.Client().Transport, ErrorLog: log.New(io.Discard, "", 0),
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme, r.Out.URL.Host, r.Out.URL.RawQuery = target.Scheme, target.Host, r.In.URL.RawQuery // all else is signed
		},
	}
	front := httptest.NewServer(http.HandlerFunc(func(answer http.ResponseWriter, request *http.Request) { meddle(answer, request, next) }))
	w.Cleanup(front.Close)
	return front.URL
}

// through has the world's processes reach an object store through a meddler, and returns a folder there.
func (w *world) through(name string, meddle meddler) string {
	folder, endpoint := w.on(stores[name]), w.proxy(stores[name](w), meddle)
	w.env = append(w.env, map[string]string{
		"s3": "AWS_ENDPOINT_URL_S3=" + endpoint, "gcs": "STORAGE_EMULATOR_HOST=" + endpoint, "azure": azureConnection(endpoint, azureKey),
	}[name])
	return folder
}

func delayed(by *atomic.Int64) meddler {
	return func(answer http.ResponseWriter, request *http.Request, next http.Handler) {
		time.Sleep(time.Duration(by.Load()))
		next.ServeHTTP(answer, request)
	}
}

// flaky fails the first attempt at a third of all requests: it throttles, resets before or after the store has acted,
// or cuts the answer short.
func flaky(faults *atomic.Int64) meddler {
	var count atomic.Int64
	var failed sync.Map
	return func(answer http.ResponseWriter, request *http.Request, next http.Handler) {
		n, key := count.Add(1), request.Method+request.URL.String()
		if _, again := failed.LoadAndDelete(key); again || n%3 != 0 {
			next.ServeHTTP(answer, request)
			return
		}
		failed.Store(key, true)
		faults.Add(1)
		kept := httptest.NewRecorder()
		request.Header.Del("Expect") // or it would keep the interim answer
		switch n / 3 % 5 {
		case 0:
			answer.WriteHeader(http.StatusServiceUnavailable)
			_, _ = fmt.Fprint(answer, "<Error><Code>SlowDown</Code></Error>")
			return
		case 1:
			answer.WriteHeader(http.StatusTooManyRequests)
			return
		case 2:
			next.ServeHTTP(kept, request)
		case 3:
			next.ServeHTTP(kept, request)
			maps.Copy(answer.Header(), kept.Header())
			answer.WriteHeader(kept.Code)
			_, _ = answer.Write(kept.Body.Bytes()[:kept.Body.Len()/2])
			_ = http.NewResponseController(answer).Flush()
		}
		panic(http.ErrAbortHandler)
	}
}

// tally counts S3's requests by kind.
type tally struct {
	mu     sync.Mutex
	counts map[string]int
}

func (t *tally) meddle(answer http.ResponseWriter, request *http.Request, next http.Handler) {
	kind := request.Method
	if request.URL.Query().Has("list-type") {
		kind = "LIST"
	} else if request.Header.Get("X-Amz-Copy-Source") != "" {
		kind = "COPY"
	}
	t.mu.Lock()
	if t.counts == nil {
		t.counts = map[string]int{}
	}
	t.counts[kind]++
	t.mu.Unlock()
	next.ServeHTTP(answer, request)
}

func (t *tally) take() (counts map[string]int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	counts, t.counts = t.counts, nil
	return counts
}
