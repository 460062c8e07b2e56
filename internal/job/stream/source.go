// Package stream is the work of a stream's run, apart from Temporal: it asks a source for the next range of records, and
// stages them. It commits nothing.
//
// [Plan] (plan.go) finds the range and cuts it into splits. [Read] (read.go) stages some of those: the source writes to an
// output (output.go, and arrow.go for Arrow batches), which gathers its records into chunks, and package convert takes
// those as it would a file's. Once the table has the rows, [Commit] tells the source. source.go opens the source for each.
package stream

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"

	"go.yaml.in/yaml/v3"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/base/parallel"
	"github.com/millrace-io/millrace/internal/job/hooks"
	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/source"
)

// Check returns what is wrong with a job's source and its options, as far as opening it shows.
func Check(ctx context.Context, job protocol.StreamJob) error {
	err := withSource(ctx, job, func(source.Source) error { return nil })
	if fault.IsSettings(err) {
		return err
	}
	return nil
}

// Commit tells a source that the table has all before an offset.
func Commit(ctx context.Context, in protocol.OffsetInput) error {
	return withSource(ctx, in.Job, func(s source.Source) error { return s.Commit(ctx, source.Offset(in.Offset)) })
}

// withSource opens a job's source for use. A panic of the source is an error like any other of its.
func withSource(ctx context.Context, job protocol.StreamJob, use func(source.Source) error) error {
	open, err := hooks.FindOne[source.Open](hooks.Source, job.Name)
	if err != nil {
		return err
	}
	options := map[string]any{}
	if err := yaml.Unmarshal(job.Options, &options); err != nil { // which, unlike package json, keeps whole numbers so
		return err
	}
	if _, err := expand(options); err != nil {
		return err
	}
	err = parallel.Catch(func() error {
		s, err := open(ctx, source.Config{Table: job.Table.Name, Schema: job.InputOptions().Schema, Options: options})
		if err != nil {
			return err
		}
		defer s.Close()
		return use(s)
	})
	if p, ok := errors.AsType[*parallel.Panic](err); ok {
		err = fmt.Errorf("%s\n%s", p.Error(), p.Stack)
	}
	if err != nil {
		return fmt.Errorf("the source %q: %w", job.Name, err)
	}
	return nil
}

// variable is how an option refers to the worker's environment.
var variable = regexp.MustCompile(`\$\{\w+\}`)

// expand replaces the variables in a value's texts. It changes lists and maps in place.
func expand(value any) (any, error) {
	switch value := value.(type) {
	case string:
		return expandText(value)
	case []any:
		for i, item := range value {
			expanded, err := expand(item)
			if err != nil {
				return nil, err
			}
			value[i] = expanded
		}
	case map[string]any:
		for name, item := range value {
			expanded, err := expand(item)
			if err != nil {
				return nil, err
			}
			value[name] = expanded
		}
	}
	return value, nil
}

func expandText(text string) (string, error) {
	var err error
	expanded := variable.ReplaceAllStringFunc(text, func(reference string) string {
		value, set := os.LookupEnv(reference[len("${") : len(reference)-len("}")])
		if !set {
			err = fault.Settingsf("the stream's options have %s, which is not set in this worker's environment", reference)
		}
		return value
	})
	return expanded, err
}
