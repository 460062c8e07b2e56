package ports

import (
	"net"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAReservedPortGoesOnlyToWhoeverNamesIt(t *testing.T) {
	addresses, err := Reserve("", 0, 64)
	require.NoError(t, err)
	reserved := map[string]bool{}
	for _, address := range addresses {
		reserved[address.String()] = true
	}
	require.Len(t, reserved, len(addresses))

	listen := func(address string) string {
		listener, err := net.Listen("tcp", address)
		require.NoError(t, err)
		require.NoError(t, listener.Close())
		return listener.Addr().String()
	}
	for range 2000 {
		require.NotContains(t, reserved, listen(Loopback+":0"))
	}
	for address := range reserved {
		listen(address)
	}
}
