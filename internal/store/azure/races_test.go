package azure_test

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/store/azure"
	"github.com/millrace-io/millrace/internal/store/location"
)

// Azure empties a blob as a copy onto it begins, and that copy fails if another mover then deletes the source.
func TestALateCopyLeavesTheBlobThatIsInPlaceAlone(t *testing.T) {
	var emptied atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("x-ms-copy-status", "success")
		switch {
		case r.Method == http.MethodHead:
		case r.Header.Get("If-None-Match") == "*":
			w.Header().Set("x-ms-error-code", "BlobAlreadyExists")
			w.WriteHeader(http.StatusConflict)
		default:
			emptied.Store(true)
			w.WriteHeader(http.StatusAccepted)
		}
	}))
	defer server.Close()
	t.Setenv("AZURE_STORAGE_CONNECTION_STRING", "AccountName=test;AccountKey=a2V5;BlobEndpoint="+server.URL+"/test")
	bucket, err := azure.Open(t.Context(), location.Parts{Host: "lake"})
	require.NoError(t, err)
	require.NoError(t, bucket.Copy(t.Context(), "staged", "placed", 1))
	assert.False(t, emptied.Load())
}
