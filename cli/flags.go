package cli

import (
	"encoding"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/millrace-io/millrace/internal/app/declared"
	"github.com/millrace-io/millrace/internal/base/limits"
	"github.com/millrace-io/millrace/internal/format/registry"
	"github.com/millrace-io/millrace/pipeline"
)

// addFlags gives each of some settings the flag that its declaration describes, if it has one.
// A setting whose flag is not given keeps its zero value, as it does if a settings file lacks its key.
func addFlags(flags *pflag.FlagSet, settings []declared.Setting) {
	for _, s := range settings {
		if s.Help == "" {
			continue
		}
		defineFlag(flags, s)
		flag := flags.Lookup(s.Flag())
		flag.Annotations = map[string][]string{groupAnnotation: {s.Group}}
		if s.Default != "" {
			flag.DefValue = s.Default
		}
		if s.Limit != "" { // the exception: a one-off run's job spells out every limit
			usual := limits.Limits{}.Filled()
			s.Value.SetInt(*s.LimitIn(&usual))
			flag.DefValue = spell(s.Value.Interface())
		}
	}
}

// pick returns the settings of a section that have some keys, for a command that does not take them all.
func pick(section any, keys ...string) []declared.Setting {
	return slices.DeleteFunc(declared.In(section), func(s declared.Setting) bool { return !slices.Contains(keys, s.Key) })
}

// withInputFormats gives the setting format of an ingest the choices and the default that the registry has.
func withInputFormats(settings []declared.Setting) []declared.Setting {
	i := slices.IndexFunc(settings, func(s declared.Setting) bool { return s.Key == "format" })
	settings[i].Choices = registry.Names()
	settings[i].Default = registry.Default().Name()
	return settings
}

func defineFlag(flags *pflag.FlagSet, s declared.Setting) {
	// The flag library takes what is in backquotes, which a tag cannot hold, for the name of the argument.
	usage := strings.NewReplacer("{}", "`"+strings.Join(s.Choices, "|")+"`", "{", "`", "}", "`").Replace(s.Help)
	switch field := s.Value.Addr().Interface().(type) {
	case *bool:
		flags.BoolVar(field, s.Flag(), false, usage)
	case **bool:
		flags.BoolFunc(s.Flag(), usage, func(text string) error {
			set, err := strconv.ParseBool(text)
			*field = &set
			return err
		})
	case *string:
		flags.StringVar(field, s.Flag(), "", usage)
	case *pipeline.List:
		if s.Commas {
			flags.StringSliceVar((*[]string)(field), s.Flag(), nil, usage)
		} else {
			flags.StringArrayVar((*[]string)(field), s.Flag(), nil, usage)
		}
	case *int:
		flags.Func(s.Flag(), usage, func(text string) error { return setCount(s, text) })
	case **int:
		flags.Func(s.Flag(), usage, func(text string) error {
			n, err := strconv.ParseInt(text, 0, 64)
			*field = new(int(n))
			return err
		})
	default:
		flags.Func(s.Flag(), usage, func(text string) error { return setText(s.Value, text) })
	}
}

// setCount refuses 0 unless the setting has a meaning for it. It would be taken for the default, which nobody who types 0 expects.
func setCount(s declared.Setting, text string) error {
	least := 1
	if s.Zero != "" {
		least = 0
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < least {
		return fmt.Errorf("it must be a whole number of at least %d", least)
	}
	if n == 0 {
		s.Value.Set(s.Parse(s.Zero))
	} else {
		s.Value.SetInt(int64(n))
	}
	return nil
}

// setText sets a field whose type parses itself, such as a size or a duration, or a pointer to one.
func setText(field reflect.Value, text string) error {
	if field.Kind() == reflect.Pointer {
		field.Set(reflect.New(field.Type().Elem()))
		field = field.Elem()
	}
	return field.Addr().Interface().(encoding.TextUnmarshaler).UnmarshalText([]byte(text))
}

// spell writes a size, a duration or a count as its flag takes it.
func spell(value any) string {
	if marshaler, ok := value.(encoding.TextMarshaler); ok {
		text, _ := marshaler.MarshalText() // neither a size nor a duration fails
		return string(text)
	}
	return fmt.Sprint(value)
}
