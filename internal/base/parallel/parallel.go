// Package parallel runs work on several goroutines, and turns a panic in any of them into an error.
package parallel

import (
	"fmt"
	"runtime/debug"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

// Panic is a recovered panic.
type Panic struct {
	Value any
	Stack []byte
}

func (p *Panic) Error() string { return fmt.Sprintf("panic: %v", p.Value) }

// Catch calls work, and returns its panic as a [*Panic].
func Catch(work func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = &Panic{value, debug.Stack()}
		}
	}()
	return work()
}

// For calls work for 0 to count-1, on at most workers goroutines. After an error it starts no more.
func For(count, workers int, work func(i int) error) error {
	if workers == 1 {
		return Catch(func() (err error) {
			for i := 0; err == nil && i < count; i++ {
				err = work(i)
			}
			return err
		})
	}
	var next atomic.Int64
	var group errgroup.Group
	for range min(count, workers) {
		group.Go(func() error {
			for i := next.Add(1) - 1; i < int64(count); i = next.Add(1) - 1 {
				if err := Catch(func() error { return work(int(i)) }); err != nil {
					next.Store(int64(count))
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}
