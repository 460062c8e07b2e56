package json

import (
	"errors"

	"github.com/millrace-io/millrace/internal/data/isotime"
	"github.com/millrace-io/millrace/internal/data/schema"
	"github.com/millrace-io/millrace/internal/format"
	"github.com/millrace-io/millrace/internal/format/record"
)

const (
	day = 24 * 60 * 60

	// The first day of the year 1 and the last of 9999, in days since 1970.
	firstDate = -719_162
	lastDate  = 2_932_896
)

// parseTime reads a date, or a date with a time.
func (d *Decoder) parseTime(f *field, text []byte) (isotime.Time, bool) {
	if f.inferred {
		return isotime.ParsePlain(text)
	}
	t, ok := isotime.Parse(text)
	if ok || d.native || spellsEpoch(text, f.epoch) {
		return t, ok
	}
	return isotime.ParseLoose(text)
}

// spellsEpoch reports whether a string is an epoch number, and not a date such as 20240520 or a year.
func spellsEpoch(text []byte, epoch record.Epoch) bool {
	if _, isNumber := record.ParseNumber(text); !isNumber || len(text) == len("2024") && !epoch.Stated {
		return false
	}
	_, isDate := isotime.Parse(text)
	return !isDate
}

// readDate takes the date of a text that has a time too, as Spark does, unless the column is inferred.
func (d *Decoder) readDate(f *field, c byte) bool {
	if !isQuote(c) {
		days, ok := d.whole(f)
		if !ok || f.inferred || days < firstDate || days > lastDate {
			return false
		}
		f.I32 = append(f.I32, int32(days))
		return true
	}
	t, ok := d.parseTime(f, d.text("", refuseFaults))
	timeOfDay := (t.Wall%day + day) % day
	if !ok || (f.inferred || d.native) && (timeOfDay != 0 || t.Nanos != 0) || f.inferred && t.Zoned {
		return false
	}
	f.I32 = append(f.I32, int32((t.Wall-timeOfDay)/day))
	return true
}

func (d *Decoder) readTimeOfDay(f *field, c byte) bool {
	perSecond := f.typ.Unit.PerSecond()
	var v int64
	var ok bool
	if isQuote(c) {
		var t isotime.Time
		t, ok = isotime.ParseTimeOfDay(d.text("", refuseFaults))
		ok = ok && !isCut(f, t.Nanos)
		v = t.Wall*perSecond + t.Nanos/(1e9/perSecond)
	} else {
		v, ok = d.whole(f)
		ok = ok && !f.inferred // nothing says what its unit is
	}
	switch {
	case !ok || v < 0 || v >= day*perSecond:
		return false
	case f.typ.Unit == schema.Millis:
		f.I32 = append(f.I32, int32(v))
	default:
		f.I64 = append(f.I64, v)
	}
	return true
}

// isCut reports whether an inferred column would drop digits of a time. Other columns are meant to.
func isCut(f *field, nanos int64) bool { return f.inferred && nanos%(1e9/f.typ.Unit.PerSecond()) != 0 }

func (d *Decoder) readTimestamp(f *field, c byte) bool {
	var v int64
	var ok bool
	if isQuote(c) {
		v, ok = d.timestampOfText(f, d.text("", refuseFaults))
	} else {
		v, ok = d.timestampOfNumber(f)
	}
	if ok {
		f.I64 = append(f.I64, v)
	}
	return ok
}

func (d *Decoder) timestampOfText(f *field, text []byte) (int64, bool) {
	t, ok := d.parseTime(f, text)
	if !ok {
		if d.native || !spellsEpoch(text, f.epoch) || !d.parseNumber(f, text) {
			return 0, false
		}
		return d.convertEpoch(f)
	}
	if isCut(f, t.Nanos) || f.inferred && f.typ.Local && t.Zoned {
		return 0, false
	}
	d.notes.UsedZone = d.notes.UsedZone || f.typ.Local == t.Zoned
	return record.Timestamp(t, &f.typ, d.rules.Zone)
}

func (d *Decoder) timestampOfNumber(f *field) (int64, bool) {
	start := d.pos
	if n, ok := d.natural(); ok && !d.fallback {
		if v, ok := f.epoch.Whole(n, f.typ.Unit); ok {
			return v, true
		}
	}
	d.pos = start
	if !d.readNumber(f) {
		return 0, false
	}
	return d.convertEpoch(f)
}

// convertEpoch takes d.number for a time.
func (d *Decoder) convertEpoch(f *field) (int64, bool) {
	epoch := f.epoch
	if d.fallback {
		epoch = record.EpochOf(f.typ.Unit, "")
	}
	v, err := epoch.Timestamp(&d.number, f.typ.Unit)
	switch {
	case errors.Is(err, format.ErrMustInfer):
		d.mustInfer = true
	case err != nil:
		d.why = err.Error()
		if d.rescued != nil {
			d.notice(f, "has numbers that were rescued, since they are no likely times or their unit is unclear: --epoch-unit gives the unit")
		}
		return 0, false
	case f.inferred:
		nanos, err := epoch.Timestamp(&d.number, schema.Nanos)
		return v, err != nil || !isCut(f, nanos)
	}
	return v, true
}
