// Package demo writes sample sensor readings as a device gateway would: Avro files in a date tree.
package demo

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/hamba/avro/v2/ocf"

	"github.com/millrace-io/millrace/internal/store"
)

const readingSchema = `{"type": "record", "name": "Reading", "fields": [
	{"name": "timestamp", "type": {"type": "long", "logicalType": "timestamp-millis"}},
	{"name": "sensor_name", "type": "string"},
	{"name": "value", "type": "double"},
	{"name": "quality", "type": "int"}]}`

const rowsPerFile = 2000

var sensors = []string{"vibration_sensor_01", "temperature_sensor_01", "pressure_sensor_01"}

type reading struct {
	Timestamp time.Time `avro:"timestamp"`
	Sensor    string    `avro:"sensor_name"`
	Value     float64   `avro:"value"`
	Quality   int       `avro:"quality"`
}

// Seed writes the readings of the last three hours, one file of which is corrupt, unless there are files already.
func Seed(ctx context.Context, landing store.Store, now time.Time) error {
	if there, err := landing.List(ctx, ""); err != nil || len(there) > 0 {
		return err
	}
	const files, span = 9, 20 * time.Minute
	for i := range files {
		if err := write(ctx, landing, now.Add(time.Duration(i+1-files)*span), span, i == 4); err != nil {
			return err
		}
	}
	return nil
}

// Feed adds a file at every interval, until ctx ends.
func Feed(ctx context.Context, landing store.Store, interval time.Duration) error {
	for ticks := time.Tick(interval); ; {
		select {
		case now := <-ticks:
			if err := write(ctx, landing, now, interval, false); err != nil {
				return err
			}
		case <-ctx.Done():
			return nil
		}
	}
}

func write(ctx context.Context, landing store.Store, end time.Time, span time.Duration, corrupt bool) error {
	var file bytes.Buffer
	encoder, err := ocf.NewEncoder(readingSchema, &file, ocf.WithCodec(ocf.Snappy), ocf.WithBlockLength(500))
	for i := 0; i < rowsPerFile && err == nil; i++ {
		kind := rand.IntN(len(sensors))
		err = encoder.Encode(reading{
			Timestamp: end.Add(span * time.Duration(i-rowsPerFile) / rowsPerFile), Sensor: sensors[kind],
			Value: math.Round(1000*(float64(20*kind+10)+rand.NormFloat64())) / 1000, Quality: 192,
		})
	}
	if err == nil {
		err = encoder.Close()
	}
	if err != nil {
		return fmt.Errorf("write sample readings: %w", err)
	}
	name := end.UTC().Format("2006/01/02/readings-150405")
	if corrupt {
		name += "-corrupt"
		file.Bytes()[file.Len()*5/8] ^= 0xff
	}
	return store.WriteFile(ctx, landing, name+".avro", file.Bytes())
}
