package merge

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"path"

	"golang.org/x/sync/semaphore"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/base/parallel"
	"github.com/millrace-io/millrace/internal/format/parquet/footer"
	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/store"
	"github.com/millrace-io/millrace/internal/table/fileversion"
	"github.com/millrace-io/millrace/internal/table/ledger"
)

// input is a file that is open, or else the reason why not.
type input struct {
	ledger.FileVersion
	store.Reader
	err error
}

func (in input) close() {
	if in.Reader != nil {
		_ = in.Close() // only read from
	}
}

// preload reads a stretch of the file into memory.
func (in input) preload(offset, length int64) input {
	if in.err != nil {
		return in
	}
	held, err := store.Hold(in.Reader, in.Size, offset, length)
	if err != nil {
		in.err = err
		return in
	}
	in.Reader = held
	return in
}

// wholeSize is that of the largest file that is read at once.
func (m Merger) wholeSize() int64 { return min(m.Memory/16, 16<<20) }

// aheadSize is the memory for what is fetched before its turn.
func (m Merger) aheadSize() int64 {
	if !m.Table.Traits().Remote() {
		return 0
	}
	return m.Memory / 8
}

func (m Merger) openVersion(ctx context.Context, file ledger.FileVersion) input {
	reader, err := fileversion.Open(ctx, m.Table, file)
	if err != nil {
		return input{FileVersion: file, err: err}
	}
	return input{FileVersion: file, Reader: reader}
}

// open makes a file ready to be read to its end.
func (m Merger) open(ctx context.Context, file ledger.FileVersion) input {
	in := m.openVersion(ctx, file)
	switch {
	case in.err != nil:
	case in.Size <= m.wholeSize():
		return in.preload(0, in.Size)
	case m.Job.Format == protocol.Text:
		in.Reader = store.ReadAhead(m.Table, in.Reader, in.Size, m.aheadSize())
	case m.Table.Traits().Remote(): // each column is read at a place of its own, and twice
		defer in.close()
		copied, err := store.Download(m.Table, in.Reader, in.Size, m.aheadSize())
		if err != nil {
			return input{FileVersion: file, err: err}
		}
		return input{FileVersion: file, Reader: copied}
	}
	return in
}

// openEach opens files for take, in order. From a remote store it fetches the next ones meanwhile.
func (m Merger) openEach(ctx context.Context, files []ledger.FileVersion, take func(input) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	budget := max(m.aheadSize(), 1) // with 1, a file is opened only when the one before is done with
	weight := func(f ledger.FileVersion) int64 {
		if f.Size > m.wholeSize() {
			return budget
		}
		return min(f.Size+1, budget)
	}
	room := semaphore.NewWeighted(budget)
	queue := make(chan chan input, store.Width(m.Table, 1))
	go func() {
		defer close(queue)
		for _, f := range files {
			if err := room.Acquire(ctx, weight(f)); err != nil {
				return
			}
			opened := make(chan input, 1)
			queue <- opened
			go func() { opened <- m.open(ctx, f) }()
		}
	}()
	// After an error the queue is still read to its end, or the files that are open already would stay so.
	var err error
	for opened := range queue {
		in := <-opened
		err = cmp.Or(err, ctx.Err())
		if err == nil {
			err = parallel.Catch(func() error { return take(in) })
		} else {
			in.close()
		}
		room.Release(weight(in.FileVersion))
		if err != nil {
			cancel()
		}
	}
	return cmp.Or(err, ctx.Err())
}

// readInput has do read a file, closes it, and says whose fault an error is.
func (m Merger) readInput(ctx context.Context, in input, do func(source) error) error {
	defer in.close()
	switch {
	case errors.Is(in.err, fs.ErrPermission):
		return fault.Filef(fault.Unsupported, "it may not be read: %v", in.err)
	case errors.Is(in.err, io.EOF):
		return cmp.Or(fileversion.Unchanged(ctx, m.Table, in.FileVersion), in.err)
	case in.err != nil:
		return in.err
	}
	watched := &store.Watched{ReaderAt: in}
	err := do(source{ReaderAt: io.NewSectionReader(watched, 0, in.Size), name: path.Base(string(in.Path)), size: in.Size})
	if watched.Err == nil && fault.AsFile(err) == nil {
		return err
	}
	// A file that changed while it was read may have looked damaged.
	return cmp.Or(fileversion.Unchanged(ctx, m.Table, in.FileVersion), watched.Err, err)
}

// maxSniffing bounds the footers and the decoders in memory, however many files are being fetched.
const maxSniffing = 8

var sniffing = make(chan struct{}, maxSniffing)

// Sniff looks at a file. If it cannot be merged the error is a [*fault.File] or [store.ErrChanged].
func (m Merger) Sniff(ctx context.Context, file ledger.FileVersion) (traits Traits, err error) {
	in := m.openVersion(ctx, file)
	if m.Job.Format != protocol.Text {
		in = in.preload(in.Size-footer.TailSize, footer.TailSize)
	} else if in.err == nil {
		in.Reader = store.ReadAhead(m.Table, in.Reader, in.Size, 0)
		in = in.preload(0, headSize)
	}
	sniffing <- struct{}{}
	defer func() { <-sniffing }()
	err = m.readInput(ctx, in, func(in source) (err error) {
		traits, err = m.format("").sniff(in)
		return err
	})
	return traits, err
}
