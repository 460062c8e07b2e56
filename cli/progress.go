package cli

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/schollz/progressbar/v3"
	"go.temporal.io/sdk/converter"
	"golang.org/x/term"

	"github.com/millrace-io/millrace/internal/protocol"
)

const barSteps = 1000

// gauge asks how far the run with an ID has come. It has no text if it cannot tell yet.
type gauge func(ctx context.Context, c *connection, id string, elapsed time.Duration) (fraction float64, text string)

// showProgress draws a run's progress on a terminal until stop returns.
func (c *connection) showProgress(id string, measure gauge) (stop func()) {
	if !term.IsTerminal(int(os.Stderr.Fd())) {
		return func() {}
	}
	ctx, cancel := context.WithCancel(c.alive)
	done := make(chan struct{})
	go func() {
		defer close(done)
		bar := progressbar.NewOptions(barSteps, progressbar.OptionSetWriter(os.Stderr), progressbar.OptionSetWidth(20),
			progressbar.OptionSetPredictTime(false), progressbar.OptionSetElapsedTime(false), progressbar.OptionClearOnFinish())
		defer bar.Clear() //nolint:errcheck // a terminal that is gone needs no clearing
		shown := 0
		for began, ticks := time.Now(), time.Tick(400*time.Millisecond); ctx.Err() == nil; {
			select {
			case <-ticks:
			case <-ctx.Done():
			}
			if fraction, text := measure(ctx, c, id, time.Since(began)); text != "" {
				shown = max(shown, min(int(fraction*barSteps), barSteps-1))
				bar.Describe(text)
				_ = bar.Set(shown)
			}
		}
	}()
	return func() {
		cancel()
		<-done
	}
}

func compactGauge(ctx context.Context, c *connection, id string, _ time.Duration) (float64, string) {
	var r protocol.CompactResult
	if answer, err := c.QueryWorkflow(ctx, id, "", protocol.ProgressQuery); err != nil || answer.Get(&r) != nil || r.Planned == 0 {
		return 0, ""
	}
	return float64(r.Settled) / float64(r.Planned), fmt.Sprintf("%d/%d merges, %s fewer", r.Settled, r.Planned, count(r.FilesMerged()-r.Merges, "file"))
}

func ingestGauge(maxFiles int) gauge {
	return func(ctx context.Context, c *connection, id string, elapsed time.Duration) (float64, string) {
		if p, ok := c.progressOf(ctx, id); ok {
			return p.describe(maxFiles, elapsed)
		}
		return 0, ""
	}
}

// progress is a run's result so far, and what the files being read have added to it.
type progress struct {
	protocol.IngestResult
	rows, bytes int64
}

func (c *connection) progressOf(ctx context.Context, id string) (p progress, ok bool) {
	answer, err := c.QueryWorkflow(ctx, id, "", protocol.ProgressQuery)
	if err != nil || answer.Get(&p.IngestResult) != nil || p.Found.Pending == 0 {
		return p, false
	}
	p.rows, p.bytes = p.Rows, p.BytesRead
	run, _ := c.DescribeWorkflowExecution(ctx, id, "") // without it the bar moves file by file
	for _, a := range run.GetPendingActivities() {
		var beat protocol.Heartbeat
		if converter.GetDefaultDataConverter().FromPayloads(a.GetHeartbeatDetails(), &beat) == nil {
			p.rows, p.bytes = p.rows+beat.Rows, p.bytes+beat.Bytes
		}
	}
	return p, true
}

func (p progress) describe(maxFiles int, elapsed time.Duration) (fraction float64, text string) {
	settled, total := p.Found.Pending-p.Pending(), p.Found.Pending
	if maxFiles > 0 && maxFiles < total {
		total = maxFiles
	}
	fraction = float64(settled) / float64(total)
	if total == p.Found.Pending && p.bytes > 0 {
		fraction = float64(p.bytes) / float64(p.Found.PendingBytes)
	}
	text = fmt.Sprintf("%d/%d files, %s rows/s", settled, total, humanize.Comma(int64(float64(p.rows)/elapsed.Seconds())))
	if fraction > 0 {
		text += fmt.Sprintf(", %s left", time.Duration(float64(elapsed)*max(1-fraction, 0)/fraction).Round(time.Second))
	}
	return fraction, text
}
