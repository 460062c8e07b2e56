package e2e

import (
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"syscall"
)

// tellUsage answers SIGUSR1 with what the process holds on to.
func tellUsage() {
	asked := make(chan os.Signal, 1)
	signal.Notify(asked, syscall.SIGUSR1)
	for range asked {
		var memory runtime.MemStats
		runtime.GC()
		runtime.GC() // for what pools held
		runtime.ReadMemStats(&memory)
		files, _ := os.ReadDir("/dev/fd")
		fmt.Printf("usage: %d %d %d\n", memory.HeapAlloc, runtime.NumGoroutine(), len(files))
	}
}
