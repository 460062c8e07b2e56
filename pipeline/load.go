package pipeline

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/millrace-io/millrace/internal/data/schema"
)

// Load reads a settings file. An error names the line. Relative paths are taken from the file's own folder.
// ${NAME} in a value stands for that environment variable. Whether the settings make sense together is checked when they are used.
func Load(path string) (Settings, error) {
	var s Settings
	text, err := os.ReadFile(path)
	if err != nil {
		return s, fmt.Errorf("read the settings: %w", err)
	}
	if err := s.parse(text); err != nil {
		return s, fmt.Errorf("%s: %s", path, strings.TrimPrefix(err.Error(), "yaml: "))
	}
	paths := []*string{&s.StateDir}
	for i := range s.Tables {
		t := &s.Tables[i]
		if t.Compact != nil && t.Compact.Warehouse != "" {
			paths = append(paths, &t.Compact.Warehouse)
		} else {
			paths = append(paths, &t.Location)
		}
		if t.Ingest != nil {
			paths = append(paths, &t.Ingest.Source, &t.Ingest.DeadLetter)
		}
		for _, given := range []*string{&cmp.Or(t.Ingest, &Ingest{}).Schema, &cmp.Or(t.Stream, &Stream{}).Schema} {
			if schema.NamesFile(*given) {
				paths = append(paths, given)
			}
		}
	}
	for _, p := range paths {
		if *p != "" && !filepath.IsAbs(*p) && !strings.Contains(*p, ":/") && !strings.HasPrefix(*p, "~/") {
			*p = filepath.Join(filepath.Dir(path), *p)
		}
	}
	return s, nil
}

func (s *Settings) parse(text []byte) error {
	documents := yaml.NewDecoder(bytes.NewReader(hideBraces(text)))
	var first, next yaml.Node
	if err := documents.Decode(&first); errors.Is(err, io.EOF) {
		return errors.New("the file is empty: it needs a list of tables")
	} else if err != nil {
		return err
	}
	for err := documents.Decode(&next); !errors.Is(err, io.EOF); err = documents.Decode(&next) {
		if err != nil {
			return err
		}
		if next.Content[0].Tag != "!!null" {
			return fmt.Errorf("line %d: a second document starts here: put all tables in one list", next.Line)
		}
	}
	if err := first.Decode(new(any)); err != nil { // a key given twice, or an anchor that holds itself
		return err
	}
	if err := expand(first.Content[0], "the file"); err != nil {
		return err
	}
	if err := check(first.Content[0], reflect.TypeOf(*s), "the file"); err != nil {
		return err
	}
	if err := first.Decode(s); err != nil {
		return err
	}
	return s.markNoHeader(&first)
}

// check walks a document beside the type that it is for, because the YAML library's own errors name Go types, and
// it cuts a fraction off a count. It also turns a single value for a [List] into a list.
func check(n *yaml.Node, t reflect.Type, key string) error {
	if n.Kind == yaml.AliasNode {
		n = n.Alias
	}
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch {
	case n.Tag == "!!null" && key == "compact":
		return fmt.Errorf("line %d: compact is empty: write compact: {} for the defaults, or leave it out", n.Line)
	case n.Kind == yaml.ScalarNode && (n.Tag == "!!null" || n.Value == "") && slices.Contains([]string{"from", "to", "last_days", "where"}, key):
		return fmt.Errorf("line %d: %s is empty: leave it out to take every partition", n.Line, key)
	case n.Tag == "!!null":
		return nil
	case t.Kind() == reflect.Struct:
		return checkKeys(n, t, key)
	case t.Kind() == reflect.Map && n.Kind != yaml.MappingNode:
		return fmt.Errorf("line %d: %s must hold keys and values", n.Line, key)
	case t.Kind() == reflect.Map:
		return nil
	case t.Kind() != reflect.Slice:
		return checkValue(n, t, key)
	case n.Kind == yaml.ScalarNode && t == reflect.TypeFor[List]():
		single := *n
		*n = yaml.Node{Kind: yaml.SequenceNode, Line: n.Line, Content: []*yaml.Node{&single}}
	case n.Kind != yaml.SequenceNode:
		return fmt.Errorf(`line %d: %s must be a list, each item starting with "- "`, n.Line, key)
	}
	for _, item := range n.Content {
		if err := check(item, t.Elem(), "an item of "+key); err != nil {
			return err
		}
	}
	return nil
}

// tableKeys are those that people look for under a job.
var tableKeys = []string{"timezone", "partition_by", "on_commit", "single_writer", "on_missing"}

func checkKeys(n *yaml.Node, t reflect.Type, key string) error {
	if n.Kind != yaml.MappingNode {
		return fmt.Errorf("line %d: %s must hold keys and values", n.Line, key)
	}
	fields := map[string]reflect.Type{}
	for _, f := range reflect.VisibleFields(t) {
		if !f.Anonymous {
			fields[f.Tag.Get("yaml")] = f.Type
		}
	}
	for i := 0; i < len(n.Content); i += 2 {
		name, values := n.Content[i], n.Content[i+1:i+2]
		field, known := fields[name.Value]
		if name.Tag == "!!merge" {
			if field = t; values[0].Kind == yaml.SequenceNode {
				values = values[0].Content
			}
		} else if !known && (key == "ingest" || key == "compact" || key == "stream") && slices.Contains(tableKeys, name.Value) {
			return fmt.Errorf("line %d: %s belongs to the table: put it beside location", name.Line, name.Value)
		} else if !known {
			return fmt.Errorf("line %d: unknown key %q in %s; the keys there are: %s",
				name.Line, name.Value, key, strings.Join(slices.Sorted(maps.Keys(fields)), ", "))
		}
		for _, value := range values {
			if err := check(value, field, name.Value); err != nil {
				return err
			}
		}
	}
	return nil
}

func checkValue(n *yaml.Node, t reflect.Type, key string) error {
	if n.Kind != yaml.ScalarNode {
		return fmt.Errorf("line %d: %s must be a single value", n.Line, key)
	}
	err := n.Decode(reflect.New(t).Interface())
	switch {
	case t.Kind() == reflect.Int && (err != nil || n.Tag != "!!int"):
		return fmt.Errorf("line %d: %s: %q is not a whole number without quotes", n.Line, key, n.Value)
	case t.Kind() == reflect.Bool && err != nil:
		return fmt.Errorf("line %d: %s: %q is neither true nor false", n.Line, key, n.Value)
	case err != nil:
		return fmt.Errorf("line %d: %s: %w", n.Line, key, err)
	}
	return nil
}
