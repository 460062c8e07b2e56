//go:build integration

package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	kit "github.com/millrace-io/millrace/internal/testkit"
	"github.com/millrace-io/millrace/pipeline"
	"github.com/millrace-io/millrace/source"
	"github.com/millrace-io/millrace/source/kafka"
	"github.com/millrace-io/millrace/source/sourcetest"
)

func (t *topic) options(more map[string]any) map[string]any {
	options := map[string]any{"brokers": broker(t.TB).root, "topic": t.name, "group": t.name}
	maps.Copy(options, more)
	return options
}

// streamer serves a table that the topic feeds.
func (t *topic) streamer(stream pipeline.Stream) *streamer {
	stream.Source, stream.Options = "kafka", t.options(stream.Options)
	return t.streamerOf(stream)
}

const seqDDL = "seq BIGINT, n BIGINT"

func TestIntegrationKafkaConforms(t *testing.T) {
	t.Parallel()
	sourcetest.Run(t, func(t *testing.T) sourcetest.Subject {
		topic := (&world{TB: t}).newTopic(3)
		return sourcetest.Subject{
			Open: kafka.Open, Config: source.Config{Table: "t", Schema: seqDDL, Options: topic.options(nil)},
			Push: func(numbers ...int64) {
				topic.send(topic.plain, seqs(int(numbers[0]), int(numbers[len(numbers)-1])+1, 3)...)
			},
		}
	})
}

func TestIntegrationKafkaWhileTheWorkerIsKilledAgainAndAgain(t *testing.T) {
	w := newWorld(t)
	topic := w.newTopic(4)
	var sent atomic.Int64
	stop, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for n := 0; topic.plain.ProduceSync(t.Context(), seqs(n, n+50, 4)...).FirstErr() == nil; n += 50 {
			sent.Add(50)
			select {
			case <-stop:
				return
			case <-time.After(20 * time.Millisecond):
			}
		}
	}()
	options, err := json.Marshal(topic.options(nil))
	require.NoError(t, err)
	settings := fmt.Sprintf("tables: [{location: out, stream: {source: kafka, options: %s, schema: '%s', every: 1s, max_rows: 300}}]", options, seqDDL)
	for kill := range 8 {
		before := len(w.dataFiles())
		p := w.serve(settings)
		w.awaitDataFiles(before + 1)
		time.Sleep(rand.N(200 * time.Millisecond))
		if p.kill(); kill%3 != 0 {
			w.remove(stateDir)
		}
	}
	close(stop)
	<-stopped
	w.serve(settings)
	w.await("the group to have no lag", func() bool {
		offsets, _ := topic.admin.FetchOffsets(t.Context(), topic.name)
		total := int64(0)
		offsets.Each(func(o kadm.OffsetResponse) { total += o.At })
		return total == sent.Load()
	})
	w.holdsOnce(int(sent.Load()))
}

func TestIntegrationSmokeKafkaTransactionsAndNewPartitions(t *testing.T) {
	topic := newWorld(t).newTopic(1)
	s := topic.streamer(pipeline.Stream{Schema: seqDDL})
	begin := func(id string, records []*kgo.Record) (end func(kgo.TransactionEndTry)) {
		client := topic.producer(kgo.TransactionalID(topic.name + id))
		require.NoError(t, client.BeginTransaction())
		topic.send(client, records...)
		return func(how kgo.TransactionEndTry) { require.NoError(t, client.EndTransaction(t.Context(), how)) }
	}
	stableAt := func(offset int64) {
		s.await("the markers", func() bool {
			stable, _ := topic.admin.ListCommittedOffsets(t.Context(), topic.name)
			return stable[topic.name][0].Offset == offset
		})
	}
	topic.send(topic.plain, seqs(0, 3, 1)...)
	aborted, open := begin("a", seqs(100, 103, 1)), begin("b", seqs(3, 6, 1))
	aborted(kgo.TryAbort) // so the range ends in aborted records, whose marker lies beyond it
	stableAt(6)
	s.takes("took 3 rows in 1 commit")
	open(kgo.TryCommit)
	stableAt(11)
	s.takes("took 3 rows in 1 commit")

	_, err := topic.admin.UpdatePartitions(t.Context(), 3, topic.name)
	require.NoError(t, err)
	topic.awaitPartitions(3)
	topic.send(topic.producer(), seqs(6, 12, 3)...)
	s.takes("took 6 rows in 1 commit")
	s.holdsOnce(12)
}

func TestIntegrationKafkaStartsWhereItIsToldAndNamesAGap(t *testing.T) {
	topic := newWorld(t).newTopic(1)
	records := seqs(-2, 2, 1)
	for i, r := range records {
		r.Timestamp = time.Date(2024, 5, 20, i, 0, 0, 0, time.UTC)
	}
	topic.send(topic.plain, records...)
	s := topic.streamer(pipeline.Stream{Schema: seqDDL, Options: map[string]any{"start": "latest"}})
	s.takes("took 0 rows in 0 commits")
	s.remove("out")
	s.table.Stream.Options["start"] = "2024-05-20T03:30:00+02:00"
	s.takes("took 2 rows in 1 commit")

	topic.send(topic.plain, slices.Concat(seqs(100, 102, 1), seqs(2, 4, 1))...)
	lost := kadm.Offsets{}
	lost.AddOffset(topic.name, 0, 6, -1)
	_, err := topic.admin.DeleteRecords(t.Context(), lost)
	require.NoError(t, err)
	s.fails(topic.name + "/0 goes on at 4, and Kafka has 6 to 8")
	s.table.Stream.Options["accept_gaps"] = true
	s.takes("took 2 rows in 1 commit")

	s.table.Stream.Options["accept_gaps"] = false
	_, err = topic.admin.DeleteTopic(t.Context(), topic.name)
	require.NoError(t, err)
	topic.create(1)
	topic.send(topic.producer(), seqs(4, 20, 1)...)
	s.fails("was deleted and made again")
	s.table.Stream.Options["accept_gaps"] = true
	s.takes("took 16 rows in 1 commit")
	s.holdsOnce(20)

	s.table.Stream.Options["topic"] = "absent"
	s.fails(`the topic "absent"`)
}

func TestIntegrationKafkaCompactedTopicsTombstonesAndColumns(t *testing.T) {
	topic := newWorld(t).newTopic(1, "cleanup.policy=compact", "segment.ms=1", "min.cleanable.dirty.ratio=0")
	at := time.Date(2024, 5, 20, 10, 0, 0, 0, time.UTC)
	for i := range 20 {
		r := seqs(i, i+1, 1)[0]
		if r.Key, r.Timestamp = fmt.Append(nil, i%2), at.Add(time.Duration(i)*time.Second); i >= 18 {
			r.Key, r.Value = fmt.Append(nil, "gone", i), nil
		}
		topic.send(topic.plain, r)
	}
	s := topic.streamer(pipeline.Stream{Schema: seqDDL, MaxRows: 7, Columns: pipeline.List{"topic", "partition", "offset", "key", "at=time"}})
	var rows []kit.Row
	s.await("the cleaner", func() bool {
		s.remove("out")
		_, err := s.run()
		require.NoError(t, err)
		rows = kit.ReadTable(t, s.path("out"))
		return len(rows) == 4
	})
	assert.Equal(t, []any{16, 16, topic.name, 0}, []any{rows[0]["seq"], rows[0]["_offset"], rows[0]["_topic"], rows[0]["_partition"]})
	assert.Equal(t, []any{nil, nil}, []any{rows[3]["seq"], rows[3]["_corrupt_record"]})
	assert.Contains(t, fmt.Sprintf("%s", rows[3]["_key"]), "gone19")
	assert.EqualValues(t, at.Add(19*time.Second).UnixMicro(), rows[3]["at"])

	s.remove("out")
	s.table.Stream.Columns = nil
	s.takes("took 2 rows in 3 commits; 2 tombstones passed over")
}

func TestIntegrationKafkaAvro(t *testing.T) {
	topic := newWorld(t).newTopic(2)
	first := kit.Record("Reading", "seq:long", "k:string")
	second := `{"type":"record","name":"Reading","namespace":"acme","fields":[{"name":"seq","type":"long"},{"name":"k","type":"string"},
		{"name":"from","type":"Place"},{"name":"to","type":["null","acme.Place"]}]}`
	answers := map[string]any{
		"/schemas/ids/1": map[string]any{"schema": first}, "/subjects/" + topic.name + "-value/versions/latest": map[string]any{"schema": first},
		"/schemas/ids/2":             map[string]any{"schema": second, "references": []any{map[string]any{"name": "acme.Place", "subject": "place", "version": 3}}},
		"/subjects/place/versions/3": map[string]any{"schema": `{"type":"record","name":"acme.Place","fields":[{"name":"city","type":"string"}]}`},
	}
	registry := httptest.NewServer(http.HandlerFunc(func(answer http.ResponseWriter, request *http.Request) {
		if _, password, _ := request.BasicAuth(); password != "hunter2" {
			answer.WriteHeader(http.StatusUnauthorized)
		} else if found := answers[request.URL.Path]; found == nil || json.NewEncoder(answer).Encode(found) != nil {
			answer.WriteHeader(http.StatusNotFound)
		}
	}))
	defer registry.Close()
	framed := func(partition int32, id byte, values ...any) *kgo.Record {
		return &kgo.Record{Partition: partition, Value: append([]byte{0, 0, 0, 0, id}, kit.Encode(values...)...)}
	}
	topic.send(topic.plain, &kgo.Record{Value: []byte("plain")}, framed(0, 1, 0, "a"), framed(0, 2, 1, "a", "Oslo", 0), framed(0, 1, 2, "a"),
		framed(1, 1, 3, "a"), framed(1, 1, 99), framed(1, 9, 4, "a"))
	topic.env = []string{"PASSWORD=hunter2"}
	login := map[string]any{"url": registry.URL, "user": "etl"}
	s := topic.streamer(pipeline.Stream{Options: map[string]any{"registry": login}})
	s.table.PartitionBy = pipeline.List{"k"}
	s.fails("401 Unauthorized")
	login["password"] = "${PASSWORD}"
	s.fails("schema 9: the registry has no such Avro schema")
	s.do("skip", "out", topic.name+"/1/2")
	s.takes("took 0 rows in 1 commit; 1 record skipped")
	var good, bad []any
	for _, row := range kit.ReadTable(t, s.path("out")) {
		if row["seq"] == nil {
			bad = append(bad, row["_corrupt_record"])
		} else if good = append(good, row["seq"]); row["seq"] == 1 {
			assert.Contains(t, fmt.Sprint(row["from"]), "Oslo")
		}
	}
	assert.ElementsMatch(t, []any{0, 1, 2, 3}, good)
	assert.ElementsMatch(t, []any{"plain", `\xc6` + "\x01"}, bad)

	delete(answers, "/subjects/"+topic.name+"-value/versions/latest")
	topic.send(topic.plain, &kgo.Record{Value: []byte{}})
	s.takes("took 1 row in 1 commit; 1 bad record kept in _corrupt_record")

	bare := topic.newTopic(1)
	bare.send(bare.plain, &kgo.Record{Value: kit.Encode(0, "a")}, &kgo.Record{Value: kit.Encode(1, "b")})
	s.remove("out")
	s.write("reading.avsc", first)
	s.table.Stream.Schema, s.table.Stream.Options = s.path("reading.avsc"), bare.options(map[string]any{"format": "avro"})
	s.takes("took 2 rows in 1 commit")
	s.holdsOnce(2)
}

func TestIntegrationKafkaTLSAndSASL(t *testing.T) {
	topic := newWorld(t).newTopic(1)
	topic.env = []string{"GOOD=hunter2", "BAD=hunter3"}
	login := map[string]any{"user": "etl", "password": "${BAD}"}
	s := topic.streamer(pipeline.Stream{Schema: seqDDL, Options: map[string]any{"brokers": broker(t).endpoint, "tls": true, "sasl": login}})
	s.fails("certificate")
	s.table.Stream.Options["tls"] = map[string]any{"ca_file": filepath.Join(broker(t).dir, "ca.pem")}
	s.fails("SASL_AUTHENTICATION_FAILED")
	for i, mechanism := range []string{"plain", "scram-sha-512"} {
		login["mechanism"], login["password"] = mechanism, "${GOOD}"
		topic.send(topic.plain, seqs(i, i+1, 1)...)
		s.takes("took 1 row in 1 commit")
	}
	for _, name := range kit.Tree(t, s.dir) {
		assert.False(t, strings.Contains(strings.Join(s.lines(name), ""), "hunter"), name)
	}
}

// BenchmarkKafka times one run that takes the rows of iot as JSON from four partitions. The broker shares the cores.
func BenchmarkKafka(b *testing.B) {
	const rows = 12_000_000
	topic := newWorld(b).newTopic(4)
	readingsAsJSON(rows, func(seq int, line []byte) {
		topic.plain.Produce(b.Context(), &kgo.Record{Partition: int32(seq % 4), Value: bytes.Clone(line)}, nil)
	})
	require.NoError(b, topic.plain.Flush(b.Context()))
	s := topic.streamer(pipeline.Stream{Schema: readingsDDL})
	s.table.PartitionBy = byHourAndName
	for b.Loop() {
		result, err := s.run()
		b.StopTimer()
		require.NoError(b, err)
		require.EqualValues(b, rows, result.Rows)
		s.remove("out")
		b.StartTimer()
	}
	b.ReportMetric(float64(b.N*rows)/b.Elapsed().Seconds(), "rows/s")
}
