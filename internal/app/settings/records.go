package settings

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/millrace-io/millrace/internal/data/schema"
	"github.com/millrace-io/millrace/internal/format/record"
	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/store"
	"github.com/millrace-io/millrace/internal/store/location"
)

// maxSchemaText bounds a schema that travels with every activity of a job.
const maxSchemaText = 64 << 10

var epochUnits = map[string]schema.Unit{"": "", "s": schema.Seconds, "ms": schema.Millis, "us": schema.Micros, "ns": schema.Nanos}

// recordsOf reads the schema now, so that workers need not see its file.
func recordsOf(ctx context.Context, given, mode, epoch string) (*protocol.Records, error) {
	r := &protocol.Records{Mode: strings.ToLower(cmp.Or(mode, protocol.Permissive))}
	if r.Mode != protocol.Permissive && r.Mode != protocol.DropMalformed && r.Mode != protocol.FailFast {
		return nil, fmt.Errorf("mode %q is unknown: it can be permissive, dropmalformed or failfast", mode)
	}
	var known bool
	if r.Epoch, known = epochUnits[epoch]; !known {
		return nil, fmt.Errorf("epoch-unit %q is unknown: it can be s, ms, us or ns", epoch)
	}
	if given == "" {
		return r, nil
	}
	what, text := "the schema", []byte(given)
	if schema.NamesFile(given) {
		at, err := store.Resolve(given)
		if err == nil {
			folder, _ := location.Parent(at)
			text, err = store.ReadFile(ctx, store.Open(folder), location.Base(at))
		}
		if err != nil {
			return nil, fmt.Errorf("read the schema: %w", err)
		}
		what = "the schema in " + at
		text, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), text) // what it cannot decode does not parse
	}
	if tight := new(bytes.Buffer); json.Compact(tight, text) == nil {
		text = tight.Bytes()
	}
	r.Schema = strings.TrimSpace(string(text))
	if _, err := record.ParseSchema(r.Schema); err != nil {
		return nil, fmt.Errorf("%s: %w", what, err)
	}
	if len(r.Schema) > maxSchemaText {
		return nil, fmt.Errorf("%s has %d KB, and the limit is %d: take its doc texts out", what, len(r.Schema)>>10, maxSchemaText>>10)
	}
	return r, nil
}
