package settings

import "fmt"

const (
	maxConcurrency = 32

	// Each file uses every core, so by default only a few are read at once: enough to fill the waits for the disk.
	usualConcurrency = 4

	// A share is the memory of one file that is being read, or of one merge.
	minShare   = 16 << 20
	readShare  = 128 << 20 // by default
	mergeShare = 256 << 20 // by default; a third of it bounds a row group
)

// concurrencyOf returns the concurrency that was given, or else as many as have their usual share of the memory.
func concurrencyOf(given int, memory, usualShare int64) int {
	if given != 0 {
		return given
	}
	return int(min(max(memory/usualShare, 1), usualConcurrency))
}

func checkShares(memory int64, concurrency int) error {
	switch {
	case concurrency < 1 || concurrency > maxConcurrency:
		return fmt.Errorf("concurrency must be between 1 and %d", maxConcurrency)
	case memory/int64(concurrency) < minShare:
		return fmt.Errorf("memory must be at least %dMB for a concurrency of %d", concurrency*minShare>>20, concurrency)
	}
	return nil
}
