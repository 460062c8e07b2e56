package ingest

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/data/schema"
	"github.com/millrace-io/millrace/internal/format"
	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/store"
	"github.com/millrace-io/millrace/internal/table/ledger"
)

func datedJob(formatName string) protocol.Job {
	job := protocol.Job{
		Source:  ledger.Source{ID: "default", Root: "/landing"},
		Include: []string{"a-*"},
		Dates:   &protocol.Dates{Pattern: "yyyy/MM/dd", LookBack: time.Hour, FullSweep: time.Hour},
	}
	job.SetInput(formatName, format.Options{Schema: "id BIGINT", Mode: format.Permissive, Epoch: schema.Millis})
	return job
}

func termsOf(job protocol.Job) string {
	var state ledger.State
	state.UUID = "u"
	return sweepTerms(job, state)
}

// The payloads and the fingerprints are those that the first release's code gives for the same jobs.
func TestJobsOfAvroAndJSONAreStoredAsTheReleaseStoresThem(t *testing.T) {
	const common = `{"table":{"name":"","location":""},"source":{"id":"default","root":"/landing"},"include":["a-*"],"minAge":0,` +
		`"concurrency":0,"maxAttempts":0,"stopAfter":0,"deadLetter":"","fileSize":0,"memory":0,` +
		`"dates":{"pattern":"yyyy/MM/dd","lookBack":3600000000000,"fullSweep":3600000000000}`
	for name, release := range map[string]struct{ payload, terms string }{
		format.Avro:      {common + `}`, "a49eb09042e4d737e49f9e98"},
		format.JSONLines: {common + `,"records":{"schema":"id BIGINT","mode":"permissive","epoch":"millis"}}`, "2c22791b8e9448c0142662c2"},
	} {
		payload, err := json.Marshal(datedJob(name))
		require.NoError(t, err)
		assert.Equal(t, release.payload, string(payload))

		var job protocol.Job
		require.NoError(t, json.Unmarshal([]byte(release.payload), &job))
		assert.Equal(t, name, job.InputFormat())
		assert.Equal(t, release.terms, termsOf(job))
	}
}

func TestAJobOfAnyOtherFormatKeepsItsName(t *testing.T) {
	payload, err := json.Marshal(datedJob("other"))
	require.NoError(t, err)
	var job protocol.Job
	require.NoError(t, json.Unmarshal(payload, &job))
	assert.Equal(t, "other", job.InputFormat())
	assert.NotEqual(t, termsOf(datedJob(format.JSONLines)), termsOf(job))

	_, err = recipeOf(t.Context(), store.Open(t.TempDir()), job, protocol.Shape{})
	assert.ErrorContains(t, err, `format "other" is not supported`, "a worker that lacks it reads no file as another format")
}
