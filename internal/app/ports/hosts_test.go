package ports

import (
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyTheHostsThatAreServedGetAnAnswer(t *testing.T) {
	machine, err := os.Hostname()
	require.NoError(t, err)
	for _, c := range []struct {
		listening string
		answered  []string
		refused   []string
	}{
		{"127.0.0.1", []string{"127.0.0.1:8233", "LocalHost.", "[::1]:80", "lake.example:443"}, []string{"evil.example", "192.0.2.1", "", "localhost.evil.example", "127.0.0.1.evil.example"}},
		{"192.0.2.1", []string{"192.0.2.1:8233", machine, "lake.example"}, []string{"192.0.2.2", "evil.example:8233"}},
		{"::", []string{"192.0.2.7:9464", "[2001:db8::1]", machine}, []string{"evil.example"}},
	} {
		handler := OnlyFor(&net.TCPAddr{IP: net.ParseIP(c.listening)}, []string{"Lake.Example:8443"}, http.NotFoundHandler())
		for status, hosts := range map[int][]string{http.StatusNotFound: c.answered, http.StatusForbidden: c.refused} {
			for _, host := range hosts {
				answer := httptest.NewRecorder()
				handler.ServeHTTP(answer, &http.Request{Host: host})
				assert.Equal(t, status, answer.Code, "%s on %s", host, c.listening)
			}
		}
	}
}
