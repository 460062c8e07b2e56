// Package stream is the work of a stream's run, apart from Temporal: it asks a source for the next range, and stages splits.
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

// reference is how an option refers to the worker's environment.
var reference = regexp.MustCompile(`\$\{\w+\}`)

// expand replaces the variables in a value's texts.
func expand(value any) (_ any, err error) {
	switch value := value.(type) {
	case string:
		text := reference.ReplaceAllStringFunc(value, func(variable string) string {
			text, set := os.LookupEnv(variable[2 : len(variable)-1])
			if !set {
				err = fault.Settingsf("the stream's options have %s, which is not set in this worker's environment", variable)
			}
			return text
		})
		return text, err
	case []any:
		for i := 0; err == nil && i < len(value); i++ {
			value[i], err = expand(value[i])
		}
	case map[string]any:
		for name := range value {
			if value[name], err = expand(value[name]); err != nil {
				break
			}
		}
	}
	return value, err
}

// with opens a job's source for use. A panic of the source is an error like any other of its.
func with(ctx context.Context, job protocol.StreamJob, use func(source.Source) error) error {
	found, err := hooks.Find[source.Open]("source", job.Name)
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
		s, err := found[0](ctx, source.Config{Table: job.Table.Name, Schema: job.Records.Schema, Options: options})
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

// Check returns what is wrong with a job's source and its options, as far as opening it shows.
func Check(ctx context.Context, job protocol.StreamJob) error {
	if err := with(ctx, job, func(source.Source) error { return nil }); fault.IsSettings(err) {
		return err
	}
	return nil
}

// Commit tells a source that the table has all before an offset.
func Commit(ctx context.Context, in protocol.OffsetInput) error {
	return with(ctx, in.Job, func(s source.Source) error { return s.Commit(ctx, source.Offset(in.Offset)) })
}
