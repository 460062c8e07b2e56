// Source is the millrace command with a source of its own: the lines of a log file that is only ever appended to.
//
//	go run ./examples/source serve -c examples/source/millrace.yaml
package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"

	"github.com/millrace-io/millrace/cli"
	"github.com/millrace-io/millrace/source"
)

func main() {
	source.Register("tail", open)
	os.Exit(cli.Main(os.Args[1:]))
}

// tail has byte positions for offsets.
type tail struct{ *os.File }

func open(_ context.Context, c source.Config) (source.Source, error) {
	var options struct{ Path string }
	if err := c.Options.Decode(&options); err != nil {
		return nil, err
	}
	file, err := os.Open(options.Path)
	return tail{file}, err
}

// lines gives take each whole line from a position on, until it says to stop.
func (t tail) lines(at int64, take func(at int64, line []byte) bool) error {
	if info, err := t.Stat(); err == nil && info.Size() < at {
		return fmt.Errorf("%w: %s was cut short", source.ErrGap, t.Name())
	}
	for in := bufio.NewReader(io.NewSectionReader(t, at, 1<<62)); ; {
		line, err := in.ReadBytes('\n')
		if errors.Is(err, io.EOF) || err == nil && !take(at, line) {
			return nil
		} else if err != nil {
			return err
		}
		at += int64(len(line))
	}
}

func (tail) Initial(context.Context) (source.Offset, error) { return "0", nil }

func (t tail) Latest(_ context.Context, from source.Offset, limit int64) (_ source.Offset, more bool, _ error) {
	end, err := strconv.ParseInt(string(from), 10, 64)
	err = errors.Join(err, t.lines(end, func(at int64, line []byte) bool {
		if more = limit == 0; !more {
			end, limit = at+int64(len(line)), limit-1
		}
		return !more
	}))
	return source.Offset(fmt.Sprint(end)), more, err
}

func (tail) Plan(_ context.Context, from, to source.Offset) ([]source.Split, error) {
	return []source.Split{source.Split(from + " " + to)}, nil
}

func (t tail) Read(_ context.Context, split source.Split, out source.Output) (failed error) {
	var next, end int64
	if _, err := fmt.Sscan(string(split), &next, &end); err != nil {
		return err
	}
	err := t.lines(next, func(at int64, line []byte) bool {
		next, failed = at+int64(len(line)), out.Record(source.Record{Value: line, Offset: at})
		return failed == nil && next < end
	})
	if err = errors.Join(err, failed); err == nil && next != end {
		return fmt.Errorf("%w: %s has changed", source.ErrGap, t.Name())
	}
	return err
}

// Commit has nothing to drop.
func (tail) Commit(context.Context, source.Offset) error { return nil }
