package partition_test

import (
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/data/datetime"
	. "github.com/millrace-io/millrace/internal/data/schema"
)

func adviceOn(t *testing.T, texts ...string) string {
	for i, text := range texts {
		texts[i] = strconv.Quote(text)
	}
	_, err := folders(t, "k=day(c)", "", Of(String), texts...)
	require.Error(t, err)
	return err.Error()
}

func TestTheAdvisedPatternParsesTheText(t *testing.T) {
	advised := regexp.MustCompile(`; parse it with --select "\* EXCEPT \(c\), to_\w+\(c, '(.*)'\) AS c"`)
	for text, want := range map[string]string{
		"5/20/2024 6:18:55 PM":          "2024-05-20T18:18:55Z",
		"5/20/2024, 6:18pm":             "2024-05-20T18:18:00Z",
		"20.05.2024 18:18":              "2024-05-20T18:18:00Z",
		"20-05-24":                      "2024-05-20T00:00:00Z",
		"2024/05/20 18:18:55,25":        "2024-05-20T18:18:55.25Z",
		"2024/5/20T18:18:55+02:00":      "2024-05-20T16:18:55Z",
		"20/Jun/2024:18:18:55 -0100":    "2024-06-20T19:18:55Z",
		"20-JUN-24":                     "2024-06-20T00:00:00Z",
		"June 20, 2024":                 "2024-06-20T00:00:00Z",
		"20 Jun 2024 18:18:55 GMT":      "2024-06-20T18:18:55Z",
		"20.5.2024 18:18 Europe/Berlin": "2024-05-20T16:18:00Z",
		"05/20/2024 18:18:55.1234560 Z": "2024-05-20T18:18:55.123456Z",
	} {
		advice := adviceOn(t, text)
		match := advised.FindStringSubmatch(advice)
		require.NotNil(t, match, advice)
		pattern, err := datetime.CompileParse(strings.ReplaceAll(match[1], `\'`, "'"))
		require.NoError(t, err, advice)
		parsed, err := pattern.Parse(text)
		require.NoError(t, err, advice)
		micros, err := parsed.Instant(time.UTC)
		require.NoError(t, err, advice)
		assert.Equal(t, want, time.UnixMicro(micros).UTC().Format(time.RFC3339Nano), advice)
	}
}

func TestAdviceSaysWhatItCannotTell(t *testing.T) {
	assert.Contains(t, adviceOn(t, "5/6/2024", "5/7/2024"), "ambiguous: write d/M/yyyy in place of M/d/yyyy")
	assert.Contains(t, adviceOn(t, "20-05-24"), "ambiguous: write yy-M-d in place of d-M-yy")
	assert.Regexp(t, `'d/M/yyyy'\) AS c"$`, adviceOn(t, "5/6/2024", "", "13/6/2024"))
	assert.Contains(t, adviceOn(t, "yesterday"), "a pattern of your own")
	assert.Contains(t, adviceOn(t, "2023-02-29"), "a pattern of your own")
	assert.Contains(t, adviceOn(t, "1716202199"), "use the term k=day(c, seconds)")

	_, err := folders(t, "k=day(c.at)", "", Of(Struct, Of(String).Named("at")), `{"at":"5/20/2024"}`)
	assert.ErrorContains(t, err, `--select "*, to_date(c.at, 'M/d/yyyy') AS parsed_time" and the term k=day(parsed_time)`)
}
