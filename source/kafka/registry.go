package kafka

import (
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/millrace-io/millrace/source"
)

const maxAnswer = 16 << 20

var (
	errUnframed = errors.New("the value does not start with a zero byte and a schema's ID, as Confluent's serializer writes it")
	errNoSchema = errors.New("the registry has no such Avro schema")
)

type schemaKey struct {
	registry string
	id       uint32
}

// schemas keeps what an ID stands for, which never changes.
var schemas, _ = lru.New[schemaKey, string](1000) // fails only for a size below 1

// unframe takes Confluent's header off a value. A schema that is unknown halts the stream, because the likely cause is
// the wrong registry, for which every record would count as bad.
func (r *reader) unframe(ctx context.Context, record *source.Record) error {
	if len(record.Value) < 5 || record.Value[0] != 0 {
		if record.Value != nil {
			record.Err = errUnframed
		}
		return r.guess(ctx, record)
	}
	key := schemaKey{r.Registry.URL, binary.BigEndian.Uint32(record.Value[1:])}
	if key.id != r.lastID || r.lastSchema == "" {
		text, known := schemas.Get(key)
		if !known {
			var err error
			if text, err = r.resolve(ctx, fmt.Sprint("schemas/ids/", key.id), map[string]bool{}); errors.Is(err, errNoSchema) {
				record.Err, record.Halt = fmt.Errorf("schema %d: %w", key.id, err), true
				return nil
			} else if err != nil {
				return fmt.Errorf("ask the schema registry for schema %d: %w", key.id, err)
			}
			schemas.Add(key, text)
		}
		r.lastID, r.lastSchema = key.id, text
	}
	record.Value, record.Avro = record.Value[5:], r.lastSchema
	return nil
}

// guess gives a record that names no schema one, so that its row of nulls has the columns to be partitioned by.
func (r *reader) guess(ctx context.Context, record *source.Record) (err error) {
	if r.lastSchema == "" && !r.guessed {
		r.guessed = true
		r.usual, err = r.resolve(ctx, "subjects/"+url.PathEscape(record.Topic)+"-value/versions/latest", map[string]bool{})
	}
	if record.Avro = cmp.Or(r.lastSchema, r.usual); err == nil || errors.Is(err, errNoSchema) {
		return nil
	}
	return fmt.Errorf("ask the schema registry for the topic's schema: %w", err)
}

type registered struct {
	Schema, SchemaType string
	References         []struct {
		Name, Subject string
		Version       int
	}
}

// resolve returns a schema with those that it refers to written in, where each is first used.
func (r *reader) resolve(ctx context.Context, path string, defined map[string]bool) (string, error) {
	found, err := r.ask(ctx, path)
	if err != nil || len(found.References) == 0 {
		return found.Schema, err
	}
	var tree any
	in := json.NewDecoder(strings.NewReader(found.Schema))
	if in.UseNumber(); in.Decode(&tree) != nil {
		return "", errNoSchema
	}
	tree = replaceNames(tree, "", func(name string) any {
		for _, ref := range found.References {
			if ref.Name == name && !defined[name] && err == nil {
				var text string
				defined[name] = true
				text, err = r.resolve(ctx, fmt.Sprintf("subjects/%s/versions/%d?deleted=true", url.PathEscape(ref.Subject), ref.Version), defined)
				return json.RawMessage(text)
			}
		}
		return nil
	})
	if err != nil {
		return "", err
	}
	text, err := json.Marshal(tree)
	return string(text), err
}

// replaceNames gives each use of a type's full name to definition, in the order in which a schema is read.
func replaceNames(node any, namespace string, definition func(name string) any) any {
	switch node := node.(type) {
	case string:
		name := node
		if !strings.Contains(name, ".") && namespace != "" {
			name = namespace + "." + name
		}
		if found := definition(name); found != nil {
			return found
		}
	case []any:
		for i := range node {
			node[i] = replaceNames(node[i], namespace, definition)
		}
	case map[string]any:
		if own, has := node["namespace"].(string); has {
			namespace = own
		}
		if name, _ := node["name"].(string); node["fields"] != nil && strings.Contains(name, ".") {
			namespace = name[:strings.LastIndex(name, ".")]
		}
		for _, key := range []string{"type", "fields", "items", "values"} {
			if inner, has := node[key]; has {
				node[key] = replaceNames(inner, namespace, definition)
			}
		}
	}
	return node
}

func (r *reader) ask(ctx context.Context, path string) (found registered, _ error) {
	config, err := secure{CAFile: r.Registry.CAFile}.config()
	if err != nil {
		return found, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimRight(r.Registry.URL, "/")+"/"+path, nil)
	if err != nil || request.URL.Host == "" {
		return found, source.Mistake("the registry's url is one such as http://registry:8081")
	}
	if r.Registry.User != "" {
		request.SetBasicAuth(r.Registry.User, r.Registry.Password)
	}
	client := http.Client{Timeout: 30 * time.Second, Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: config, DisableKeepAlives: true}}
	answer, err := client.Do(request)
	if err != nil {
		return found, err
	}
	defer answer.Body.Close()
	switch answer.StatusCode {
	case http.StatusNotFound:
		return found, errNoSchema
	case http.StatusOK:
	default:
		return found, errors.New(answer.Status)
	}
	if err := json.NewDecoder(io.LimitReader(answer.Body, maxAnswer)).Decode(&found); err != nil {
		return found, err
	}
	if found.Schema == "" || found.SchemaType != "" && found.SchemaType != "AVRO" {
		return found, errNoSchema
	}
	return found, nil
}
