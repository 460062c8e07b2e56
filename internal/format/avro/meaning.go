package avro

import (
	"cmp"

	"github.com/millrace-io/millrace/internal/data/schema"
)

// connectType is what Kafka Connect's converters add to a type.
type connectType struct {
	name             string
	precision, scale int // of a decimal; 0 and -1 if they are not given
}

const (
	connectDecimal       = "org.apache.kafka.connect.data.Decimal"
	variableScaleDecimal = "io.debezium.data.VariableScaleDecimal"
)

func connectTypeOf(object map[string]any) connectType {
	name, _ := object["connect.name"].(string)
	parameters, _ := object["connect.parameters"].(map[string]any)
	return connectType{
		name:      name,
		precision: number(parameters["connect.decimal.precision"], number(object["precision"], 0)),
		scale:     number(parameters["scale"], number(object["scale"], -1)),
	}
}

// connectTimes is keyed by an Avro type and a connect.name. Debezium's timestamps that are numbers come from columns with
// no time zone. Its other types, such as Year, MicroDuration and ZonedTime, are best kept as the numbers and texts they are.
var connectTimes = map[string]schema.Type{
	"int org.apache.kafka.connect.data.Date":       {Kind: schema.Date},
	"int org.apache.kafka.connect.data.Time":       {Kind: schema.Time, Unit: schema.Millis},
	"long org.apache.kafka.connect.data.Timestamp": {Kind: schema.Timestamp, Unit: schema.Millis},
	"int io.debezium.time.Date":                    {Kind: schema.Date},
	"int io.debezium.time.Time":                    {Kind: schema.Time, Unit: schema.Millis},
	"long io.debezium.time.MicroTime":              {Kind: schema.Time, Unit: schema.Micros},
	"long io.debezium.time.NanoTime":               {Kind: schema.Time, Unit: schema.Nanos},
	"long io.debezium.time.Timestamp":              {Kind: schema.Timestamp, Unit: schema.Millis, Local: true},
	"long io.debezium.time.MicroTimestamp":         {Kind: schema.Timestamp, Unit: schema.Micros, Local: true},
	"long io.debezium.time.NanoTimestamp":          {Kind: schema.Timestamp, Unit: schema.Nanos, Local: true},
	"string io.debezium.time.ZonedTimestamp":       {Kind: schema.Timestamp, Unit: schema.Micros},
}

// meaningOfLeaf returns the [schema.Type.Means] of a type that is read with an op, or nil. Avro's own logical type comes first.
func meaningOfLeaf(n *node, kind op, read schema.Type) *schema.Type {
	switch {
	case kind == opDecimalText:
		return &schema.Type{Kind: schema.Decimal, Precision: n.precision, Scale: n.scale}
	case kind == opBigDecimal:
		return &schema.Type{Kind: schema.Decimal, Scale: -1}
	case read.Kind == schema.Bytes && n.connect.name == connectDecimal:
		precision := cmp.Or(max(n.connect.precision, 0), schema.MaxPrecision)
		return &schema.Type{Kind: schema.Decimal, Precision: max(precision, n.connect.scale), Scale: n.connect.scale}
	case read.Kind == schema.Bytes && n.logical == "decimal": // which is not valid
		return &schema.Type{Kind: schema.Decimal, Scale: n.scale}
	}
	if meaning, ok := connectTimes[string(read.Kind)+" "+n.connect.name]; ok {
		return &meaning
	}
	return nil
}

func meaningOfRecord(n *node) *schema.Type {
	if n.connect.name != variableScaleDecimal && n.name != variableScaleDecimal || len(n.fields) != 2 {
		return nil
	}
	_, scale := leaf(n.fields[0].typ)
	_, unscaled := leaf(n.fields[1].typ)
	if scale.Kind != schema.Int || unscaled.Kind != schema.Bytes {
		return nil
	}
	return &schema.Type{Kind: schema.Decimal, Scale: -1}
}
