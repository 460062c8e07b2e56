package source

import (
	"bytes"
	"reflect"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/millrace-io/millrace/internal/base/fault"
)

// Options are a stream's "options". Each ${NAME} in them has been replaced by that variable of the worker's environment.
type Options map[string]any

// Mistake makes an error that no retry would mend, since the user must change the settings.
func Mistake(format string, args ...any) error { return fault.Settingsf(format, args...) }

var (
	unknownField = regexp.MustCompile(`field (\S+) not found`)
	wrongType    = regexp.MustCompile(`cannot unmarshal .* into (\S+)`)
)

// Decode fills a pointer to a struct, by its yaml tags. An option that it lacks is a [Mistake]. No error quotes a value.
func (o Options) Decode(into any) error {
	for name, value := range o {
		text, err := yaml.Marshal(map[string]any{name: value})
		if err == nil {
			in := yaml.NewDecoder(bytes.NewReader(text))
			in.KnownFields(true)
			err = in.Decode(into)
		}
		if err == nil {
			continue
		}
		if m := unknownField.FindStringSubmatch(err.Error()); m != nil {
			return Mistake("the source has no option %q; it has: %s", m[1], strings.Join(namesOf(reflect.TypeOf(into).Elem(), ""), ", "))
		}
		if m := wrongType.FindStringSubmatch(err.Error()); m != nil {
			return Mistake("the source's option %q has a value where a %s should be", name, m[1])
		}
		return Mistake("the source's option %q has a value that it cannot take", name)
	}
	return nil
}

func namesOf(t reflect.Type, prefix string) (names []string) {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	for i := 0; t.Kind() == reflect.Struct && i < t.NumField(); i++ {
		f := t.Field(i)
		name, _, _ := strings.Cut(f.Tag.Get("yaml"), ",")
		if name == "" {
			name = strings.ToLower(f.Name)
		}
		if !f.IsExported() {
			continue
		}
		var inner []string
		if prefix == "" {
			inner = namesOf(f.Type, name+".")
		}
		if names = append(names, inner...); inner == nil {
			names = append(names, prefix+name)
		}
	}
	return names
}
