// Package source is how a program feeds a table from a queue, a log or anything else that has offsets.
//
// Millrace reads a source in micro-batches. It fixes a range of offsets, reads that range's splits in parallel, and
// commits their rows together with the range's end. So each record is in the table once, provided that a range gives
// the same records whenever it is read. Package sourcetest checks a source against this page.
package source

import (
	"context"
	"errors"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/millrace-io/millrace/internal/job/hooks"
)

// Offset is a point between two records: UTF-8 text of at most 32 KB, not empty, that only its source understands. It
// is stored with the table, so later versions of the source must understand it too.
type Offset string

// Split is a part of a range of offsets, as UTF-8 text. All those of one range take at most 128 KB.
type Split string

// ErrGap says that records are needed that the source no longer has. A source wraps it, and never leaves them out.
var ErrGap = errors.New("the source no longer has records that the table has not taken")

// Source is opened for one step, on whichever worker takes that, and then closed. One goroutine uses it, though others
// may be open at the same time. An error or a panic is taken for an outage, and the step is tried again.
type Source interface {
	// Initial is where a new table starts. It is stored before anything is read, and then not asked for again.
	Initial(ctx context.Context) (Offset, error)

	// Latest returns the end of the next batch, which has at most limit records, and whether more are waiting after that.
	// It returns from itself if there is nothing new.
	Latest(ctx context.Context, from Offset, limit int64) (to Offset, more bool, err error)

	// Plan divides a range into splits that can be read at once.
	Plan(ctx context.Context, from, to Offset) ([]Split, error)

	// Read gives all of a split to out, and returns any error that out does.
	Read(ctx context.Context, split Split, out Output) error

	// Commit says that the table has all before an offset, which the source may now drop. It may be told of an offset
	// again, and of an older one.
	Commit(ctx context.Context, end Offset) error

	Close() error
}

// Output takes rows in either form. It keeps nothing that it is given, and is for one goroutine.
type Output interface {
	// Batch takes rows of the Arrow types that a transform may give. They are cast to the user's schema, if there is one.
	Batch(rows arrow.RecordBatch) error

	// Record takes one row to be decoded. The stream's mode says what becomes of a bad one.
	Record(r Record) error
}

// Record is a message of JSON, which is read with the user's schema, or of Avro.
type Record struct {
	Value []byte // nil for a tombstone
	Avro  string // the writer's schema, if Value is one binary Avro value

	// These three name the record in messages, and for skip. With Key and Time they can be columns.
	Topic     string
	Partition int32
	Offset    int64
	Key       []byte
	Time      time.Time

	// Err makes it a bad record. With Halt, the stream stops at it in any mode.
	Err  error
	Halt bool
}

// Config is what the settings say about a stream.
type Config struct {
	Table   string // its name
	Schema  string // the user's, as Avro's JSON or as DDL; may be empty
	Options Options
}

// Open makes a [Source]. It is called for every step, so it should be cheap.
type Open func(ctx context.Context, c Config) (Source, error)

// Register makes a source known to the setting "source" of a stream. It is called before any worker starts, and panics
// if the name is taken or is not made of letters, digits, dots, dashes and underscores.
func Register(name string, open Open) { hooks.Register(hooks.Source, name, open) }
