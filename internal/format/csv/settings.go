package csv

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/base/limits"
	"github.com/millrace-io/millrace/internal/data/partition"
	"github.com/millrace-io/millrace/internal/data/schema"
	"github.com/millrace-io/millrace/internal/format"
	"github.com/millrace-io/millrace/internal/format/record"
)

// settings is a config with its options parsed.
type settings struct {
	format.Config
	limits limits.Limits // filled
	zone   *time.Location

	delimiter byte // 0 if each file must show it
	quote     byte
	mark      convention // of decimals, if the user has said

	dates, timestamps calendar

	columns   []schema.Type          // of the user's schema, or else the known ones
	indexes   map[string]int         // of those columns, by folded name or alias
	overrides map[string]schema.Type // by folded name
}

func newSettings(config format.Config) (*settings, error) {
	s := &settings{Config: config, limits: config.Limits.Filled()}
	for _, parse := range []func() error{s.parseDialect, s.parseConventions, s.parseOverrides, s.parseColumns} {
		if err := parse(); err != nil {
			return nil, err
		}
	}
	return s, record.CheckEncoding(config.Encoding)
}

// infers reports whether the files decide what the columns are.
func (s *settings) infers() bool { return s.Schema == "" }

func (s *settings) hasHeader() bool { return s.Header == nil || *s.Header }

// fold gives one key to names that differ only in letter case.
func fold(name string) string { return strings.ToLower(name) }

var characterNames = map[string]byte{"comma": ',', "semicolon": ';', "tab": '\t', "pipe": '|', "space": ' '}

// parseCharacter takes an ASCII character, its name, or an escape such as \t or \x01.
func parseCharacter(text string) (byte, bool) {
	if named, ok := characterNames[fold(text)]; ok {
		return named, true
	}
	if len(text) > 1 {
		text, _ = strconv.Unquote(`"` + text + `"`) // which is empty if it is no escape
	}
	if len(text) != 1 {
		return 0, false
	}
	c := text[0]
	return c, c > 0 && c <= unicode.MaxASCII && c != '\n' && c != '\r' && !isDigit(c) && !isLetter(c)
}

func (s *settings) parseDialect() error {
	var ok bool
	if s.Delimiter != "" {
		s.delimiter, ok = parseCharacter(s.Delimiter)
		if !ok {
			return fault.Settingsf(`--delimiter is %q, and must be one ASCII character such as ';', tab, or an escape such as '\x01'`, s.Delimiter)
		}
	}
	if fold(s.Quote) == "none" {
		s.quote = noQuote
		return nil
	}
	s.quote, ok = parseCharacter(cmp.Or(s.Quote, `"`))
	if !ok || s.quote == s.delimiter || s.quote == ' ' || slices.Contains(usualDelimiters, s.quote) {
		return fault.Settingsf("--quote is %q, and must be none, or one ASCII character that is no delimiter", cmp.Or(s.Quote, `"`))
	}
	return nil
}

func (s *settings) parseConventions() error {
	switch {
	case s.DecimalComma == nil:
	case *s.DecimalComma:
		s.mark = decimalComma
	default:
		s.mark = decimalPoint
	}
	date, err := parsePattern("--date-format", s.DateFormat)
	if err != nil {
		return err
	}
	timestamp, err := parsePattern("--timestamp-format", s.TimestampFormat)
	if err != nil {
		return err
	}
	s.dates = newCalendar(date, timestamp)
	s.timestamps = newCalendar(timestamp, date)
	s.zone, err = partition.LoadZone(cmp.Or(s.Zone, "UTC"))
	return err
}

func (s *settings) parseOverrides() error {
	overrides, err := schema.ParseOverrides(s.Types)
	if err != nil {
		return fault.Settingsf("--types: %v", err)
	}
	s.overrides = map[string]schema.Type{}
	for _, override := range overrides {
		name := strings.Join(override.Path, ".")
		if override.Type.Nested() {
			return nestedFault("--types", override.Type.Named(name))
		}
		s.overrides[fold(name)] = override.Type
	}
	return nil
}

func nestedFault(flag string, column schema.Type) error {
	return fault.Settingsf("%s: a cell of CSV cannot hold the %s of the column %q: make it a STRING", flag, column.Kind, column.Name)
}

func (s *settings) parseColumns() error {
	if s.Known != nil {
		s.columns = slices.Clone(s.Known.Fields)
	}
	if !s.infers() {
		if err := s.parseSchema(); err != nil {
			return err
		}
	}
	s.indexes = make(map[string]int, len(s.columns))
	for i, column := range s.columns {
		for _, alias := range column.Aliases {
			s.indexes[fold(alias)] = i
		}
	}
	for i, column := range s.columns {
		s.indexes[fold(column.Name)] = i
	}
	return nil
}

func (s *settings) parseSchema() error {
	given, err := record.ParseSchema(s.Schema)
	if err != nil {
		return fault.Settingsf("the schema: %v", err)
	}
	known := schema.Of(schema.Struct, s.columns...)
	s.columns = nil
	for _, column := range given.Fields {
		if override, ok := s.overrides[fold(column.Name)]; ok {
			column = override.Named(column.Name)
		}
		if column.Nested() {
			return nestedFault("--schema", column)
		}
		if i := known.Find(column.Name); i >= 0 && column.Kind == schema.Timestamp {
			column.Epoch = known.Fields[i].Epoch
		}
		if !s.isAdded(column.Name) {
			s.columns = append(s.columns, column)
		}
	}
	return nil
}

// isAdded reports whether a name is kept for a column that Millrace adds. Spark's users have those in their schemas.
func (s *settings) isAdded(name string) bool {
	return fold(name) == format.CorruptColumn || fold(name) == format.RescuedColumn && s.Rescues()
}

// isInferred reports whether a column's type comes from a sample, and not from the user.
func (s *settings) isInferred(name string) bool {
	_, overridden := s.overrides[fold(name)]
	return s.infers() && !overridden
}

// epochOf returns how a timestamp column reads numbers. An Avro schema states their unit.
func (s *settings) epochOf(column schema.Type) record.Epoch {
	if column.Kind != schema.Timestamp {
		return record.Epoch{}
	}
	stated := s.Epoch
	if record.IsAvroSchema(s.Schema) {
		stated = cmp.Or(stated, column.Unit)
	}
	return record.EpochOf(stated, column.Epoch)
}

// isNull reports whether a cell is empty and not in quotes, or has a text of --null.
func (s *settings) isNull(c cell) bool {
	return len(c.text) == 0 && !c.quoted || len(s.Null) > 0 && s.isNullText(c.text)
}

func (s *settings) isNullText(text []byte) bool {
	trimmed := trim(text)
	for _, null := range s.Null {
		if string(trimmed) == null || string(text) == null {
			return true
		}
	}
	return false
}

// value returns a cell's text as a column of any type but a string sees it, which is empty for a null.
func (s *settings) value(c cell) []byte {
	if s.isNull(c) {
		return nil
	}
	return trim(c.text)
}
