package cli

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

// This file writes the demo's sensor readings as a device gateway would: Avro files in a date tree.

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

// seedReadings writes the readings of the last three hours, one file of which is corrupt, unless there are files already.
func seedReadings(ctx context.Context, landing store.Store, now time.Time) error {
	there, err := landing.List(ctx, "")
	if err != nil || len(there) > 0 {
		return err
	}
	const (
		files       = 9
		corruptFile = 4
		span        = 20 * time.Minute
	)
	for i := range files {
		end := now.Add(time.Duration(i+1-files) * span)
		if err := writeReadings(ctx, landing, end, span, i == corruptFile); err != nil {
			return err
		}
	}
	return nil
}

// feedReadings adds a file at every interval, until ctx ends.
func feedReadings(ctx context.Context, landing store.Store, interval time.Duration) error {
	ticks := time.Tick(interval)
	for {
		select {
		case now := <-ticks:
			if err := writeReadings(ctx, landing, now, interval, false); err != nil {
				return err
			}
		case <-ctx.Done():
			return nil
		}
	}
}

func writeReadings(ctx context.Context, landing store.Store, end time.Time, span time.Duration, corrupt bool) error {
	file, err := encodeReadings(end, span)
	if err != nil {
		return fmt.Errorf("write sample readings: %w", err)
	}
	name := end.UTC().Format("2006/01/02/readings-150405")
	if corrupt {
		name += "-corrupt"
		file[len(file)*5/8] ^= 0xff
	}
	return store.WriteFile(ctx, landing, name+".avro", file)
}

// encodeReadings returns an Avro file of readings that are spread evenly over a span of time.
func encodeReadings(end time.Time, span time.Duration) ([]byte, error) {
	var file bytes.Buffer
	encoder, err := ocf.NewEncoder(readingSchema, &file, ocf.WithCodec(ocf.Snappy), ocf.WithBlockLength(500))
	if err != nil {
		return nil, err
	}
	for i := range rowsPerFile {
		sensor := rand.IntN(len(sensors))
		value := float64(20*sensor+10) + rand.NormFloat64()
		err := encoder.Encode(reading{
			Timestamp: end.Add(span * time.Duration(i-rowsPerFile) / rowsPerFile),
			Sensor:    sensors[sensor],
			Value:     math.Round(1000*value) / 1000,
			Quality:   192,
		})
		if err != nil {
			return nil, err
		}
	}
	if err := encoder.Close(); err != nil {
		return nil, err
	}
	return file.Bytes(), nil
}
