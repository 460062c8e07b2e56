package store

import (
	"os"

	"golang.org/x/sys/unix"
)

// startWriting has the disk begin on a stretch of a file. It waits for nothing, so a failure is left for the sync to report.
func startWriting(f *os.File, offset, length int64) {
	_ = unix.SyncFileRange(int(f.Fd()), offset, length, unix.SYNC_FILE_RANGE_WRITE)
}
