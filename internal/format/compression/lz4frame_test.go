package compression_test

import (
	"bytes"
	"io"
	"strings"
	"testing"

	"github.com/pierrec/lz4/v4"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/base/limits"
	"github.com/millrace-io/millrace/internal/format/compression"
)

func TestARunOfEmptyLegacyFramesIsRefused(t *testing.T) {
	var file bytes.Buffer
	frame := lz4.NewWriter(&file)
	_, err := frame.Write([]byte(strings.Repeat("text\n", 1000)))
	require.NoError(t, err)
	require.NoError(t, frame.Close())
	file.WriteString(strings.Repeat("\x02\x21\x4c\x18", 1000))

	content, err := compression.Open(io.NewSectionReader(bytes.NewReader(file.Bytes()), 0, int64(file.Len())), limits.Limits{}.Filled())
	if err == nil {
		_, err = io.ReadAll(content)
	}
	require.ErrorContains(t, err, "legacy frame is empty")
}
