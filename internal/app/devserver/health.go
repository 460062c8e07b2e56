package devserver

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"sync"
	"time"
)

// The server hides what SQLite says behind time-outs and retries, so the state folder's health is found out here.

const (
	// failureLasts is how long a failed write counts, since nothing says that a later one has worked.
	failureLasts = 10 * time.Second

	probeSize = 256 << 10
)

var (
	damageWords  = regexp.MustCompile(`database disk image is malformed|file is not a database|malformed database schema|no such table`)
	noWriteWords = regexp.MustCompile(`database or disk is full|disk I/O error|attempt to write a readonly database`)
)

// health is what is known to be wrong with a state folder.
type health struct {
	folder string

	mu      sync.Mutex
	damage  string
	failure string // of the last write that failed
	failed  time.Time
}

// observe takes what the server has to say, and keeps what is about its database.
func (h *health) observe(text string) {
	damage := damageWords.FindString(text)
	failure := noWriteWords.FindString(text)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.damage = cmp.Or(h.damage, damage)
	if failure != "" {
		h.failure = failure
		h.failed = time.Now()
	}
}

// check names what is wrong, and the way out.
func (h *health) check() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.damage != "" {
		return fmt.Errorf("the state folder %s is damaged (%s): stop Millrace and delete temporal.db there; "+
			"tables are rebuilt from their receipts, and no row is lost", h.folder, h.damage)
	}
	if err := h.probe(); err != nil {
		return unwritable(h.folder, withoutPath(err))
	}
	if time.Since(h.failed) < failureLasts {
		return unwritable(h.folder, errors.New(h.failure))
	}
	return nil
}

func unwritable(folder string, cause error) error {
	return fmt.Errorf("the state folder %s is full or cannot be written (%w): free space on its disk, or give another "+
		"--state-dir; no row is lost", folder, cause)
}

// probe writes a file that has no name, so that a kill leaves nothing behind.
func (h *health) probe() error {
	file, err := os.CreateTemp(h.folder, "probe")
	if err != nil {
		return err
	}
	removeErr := os.Remove(file.Name())
	_, writeErr := file.Write(make([]byte, probeSize))
	closeErr := file.Close()
	return cmp.Or(removeErr, writeErr, closeErr)
}

// withoutPath takes the probe's name, which means nothing to a user, out of an error.
func withoutPath(err error) error {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return failed.Err
	}
	return err
}

// CheckStateFolder says what is wrong with the state folder, if anything is.
func (s *Server) CheckStateFolder() error { return s.health.check() }
