package csv

import (
	"errors"

	"github.com/millrace-io/millrace/internal/data/isotime"
	"github.com/millrace-io/millrace/internal/data/schema"
	"github.com/millrace-io/millrace/internal/format/record"
)

var (
	errMisfit       = errors.New("the value is not of its column's type")
	errSurveyFailed = errors.New("the column's convention is not known")
)

// appendValue appends a text that is not empty to a column of any type but a string, and does not count it.
func (d *decoder) appendValue(f *field, text []byte) error {
	switch f.Kind {
	case schema.Long, schema.Int:
		return d.appendInteger(f, text)
	case schema.Double, schema.Float:
		return d.appendFloat(f, text)
	case schema.Timestamp:
		return d.appendTimestamp(f, text)
	case schema.Date:
		return d.appendDate(f, text)
	case schema.Decimal:
		return d.appendDecimal(f, text)
	case schema.Boolean:
		return appendBoolean(f, text)
	case schema.Time:
		return appendTimeOfDay(f, text)
	}
	return errMisfit
}

// settle finds a column's convention, if it has none and a value needs one.
func (d *decoder) settle(f *field, text []byte) error {
	if f.convention != unsettled {
		return nil
	}
	inFirst, inSecond := d.settings.readable(text, f.Kind, &d.numeral)
	if !inFirst && !inSecond {
		return nil
	}
	f.convention = d.survey.conventionOf(f.position)
	if f.convention == unsettled {
		return errSurveyFailed
	}
	return nil
}

// readNumber leaves a number in the decoder's numeral.
func (d *decoder) readNumber(f *field, text []byte) error {
	if err := d.settle(f, text); err != nil {
		return err
	}
	if !d.numeral.parse(text, f.convention) || f.inferred && d.numeral.isCode() {
		return errMisfit
	}
	return nil
}

func (d *decoder) appendInteger(f *field, text []byte) error {
	value, ok := parseWhole(text)
	if !ok {
		if err := d.readNumber(f, text); err != nil {
			return err
		}
		value, ok = d.numeral.Int(64)
	}
	if ok && f.Kind == schema.Long {
		f.builder.I64 = append(f.builder.I64, value)
		return nil
	}
	size := 32
	if f.Storage == schema.Narrow {
		size = 8 * f.Size
	}
	if !ok || value<<(64-size)>>(64-size) != value {
		return errMisfit
	}
	f.builder.I32 = append(f.builder.I32, int32(value))
	return nil
}

func (d *decoder) appendFloat(f *field, text []byte) error {
	size := 64
	if f.Kind == schema.Float {
		size = 32
	}
	var value float64
	var ok bool
	err := d.readNumber(f, text)
	switch {
	case err == nil:
		value, ok = d.numeral.Float(size)
		ok = ok && (!f.inferred || d.numeral.isKeptBy(value, size))
	case errors.Is(err, errMisfit):
		value, ok = parseNotFinite(text)
	default:
		return err
	}
	switch {
	case !ok:
		return errMisfit
	case size == 32:
		f.builder.F32 = append(f.builder.F32, float32(value))
	default:
		f.builder.F64 = append(f.builder.F64, value)
	}
	return nil
}

func (d *decoder) appendDecimal(f *field, text []byte) error {
	if err := d.readNumber(f, text); err != nil {
		return err
	}
	value, ok := d.numeral.Decimal(f.Precision, f.Scale)
	if !ok {
		return errMisfit
	}
	f.builder.Dec = append(f.builder.Dec, value)
	return nil
}

func appendBoolean(f *field, text []byte) error {
	value, ok := parseBoolean(text)
	if !ok && !f.inferred {
		value, ok = parseYesOrNo(text)
	}
	if !ok {
		return errMisfit
	}
	f.builder.AppendBit(value)
	return nil
}

func (d *decoder) readMoment(f *field, text []byte) (moment, error) {
	dates := d.settings.calendarOf(f.Kind)
	m, ok := dates.parse(text, f.convention)
	if !ok && f.convention == unsettled {
		if err := d.settle(f, text); err != nil {
			return m, err
		}
		m, ok = dates.parse(text, f.convention)
	}
	if !ok && dates.takesCompact(f.epoch) {
		m, ok = parseCompact(text)
	}
	if !ok {
		return m, errMisfit
	}
	return m, nil
}

// takesCompact reports whether digits such as 20240131 are a date in a column, and not a time since 1970.
func (c *calendar) takesCompact(epoch record.Epoch) bool {
	return !c.patternsOnly && epoch.Kept() == ""
}

func (d *decoder) appendDate(f *field, text []byte) error {
	m, err := d.readMoment(f, text)
	if err != nil {
		return err
	}
	if !m.isMidnight() || f.inferred && m.Offset != 0 {
		return errMisfit
	}
	f.builder.I32 = append(f.builder.I32, int32(m.Wall/secondsPerDay))
	return nil
}

// appendTimestamp drops what is finer than the column's unit, if the user chose that.
func (d *decoder) appendTimestamp(f *field, text []byte) error {
	if f.epoch.Kept() != "" && len(d.settings.timestamps.patterns) == 0 && d.numeral.parsePlain(text) {
		return d.appendEpoch(f)
	}
	m, err := d.readMoment(f, text)
	if errors.Is(err, errMisfit) && d.numeral.parsePlain(text) {
		return d.appendEpoch(f)
	}
	if err != nil {
		return err
	}
	value, ok := record.Timestamp(m.Time, &f.Type, d.settings.zone)
	if !ok || f.inferred && m.Nanos%(1e9/f.Unit.PerSecond()) != 0 {
		return errMisfit
	}
	d.notes.UsedZone = d.notes.UsedZone || f.Local == m.Zoned
	f.builder.I64 = append(f.builder.I64, value)
	return nil
}

// appendEpoch appends the decoder's numeral as a time since 1970.
func (d *decoder) appendEpoch(f *field) error {
	value, err := f.epoch.Timestamp(&d.numeral.Number, f.Unit)
	if err != nil {
		return err
	}
	f.builder.I64 = append(f.builder.I64, value)
	return nil
}

func appendTimeOfDay(f *field, text []byte) error {
	t, ok := isotime.ParseTimeOfDay(text)
	if !ok {
		return errMisfit
	}
	perSecond := f.Unit.PerSecond()
	value := t.Wall*perSecond + t.Nanos/(1e9/perSecond)
	if f.Width() == 4 {
		f.builder.I32 = append(f.builder.I32, int32(value))
	} else {
		f.builder.I64 = append(f.builder.I64, value)
	}
	return nil
}
