package format

import (
	"cmp"
	"errors"
	"io"

	"github.com/millrace-io/millrace/internal/data/schema"
)

// ErrMustInfer says that input has something which [Config.Known] does not settle: a field that is no column yet, or a
// timestamp that is a number of no known unit. It is no fault of the input, and comes from Open or from a chunk's Decode.
// The job then takes a [Sample] of all that input, and reads it again.
var ErrMustInfer = errors.New("the input has columns whose types are not known yet")

// Inferrer is a [Format] whose files do not say what their columns are.
type Inferrer interface {
	// NewSample starts from config.Known.
	NewSample(config Config) (Sample, error)
}

// Sample works out columns from the values that it is shown, on one goroutine and in bounded memory.
type Sample interface {
	// AddFile looks at a file's records, up to about maxBytes of its text. It passes over bad records. Its errors are
	// as those of [Format], and what it saw before one still counts.
	AddFile(file io.ReaderAt, size, maxBytes int64) error

	// Columns returns the known columns, with the types that they had, and then the new ones. With that as [Config.Known],
	// no input that the sample has seen whole gives [ErrMustInfer].
	Columns() *schema.Type
}

// NewSample returns a sample for files of any format. Where they say what their columns are, it is the union of those.
func NewSample(f Format, config Config) (Sample, error) {
	if inferrer, infers := f.(Inferrer); infers {
		return inferrer.NewSample(config)
	}
	return &union{format: f, config: config, columns: config.Known}, nil
}

type union struct {
	format  Format
	config  Config
	columns *schema.Type
}

func (u *union) AddFile(file io.ReaderAt, size, _ int64) error {
	own, err := u.format.Infer(file, size, u.config)
	if err != nil {
		return err
	}
	u.columns = new(schema.Evolve(*cmp.Or(u.columns, own), *own, false))
	return nil
}

func (u *union) Columns() *schema.Type { return u.columns }
