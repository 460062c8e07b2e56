package cli

import (
	"context"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/schollz/progressbar/v3"
	"go.temporal.io/sdk/converter"
	"golang.org/x/term"

	"github.com/millrace-io/millrace/internal/protocol"
)

const barSteps = 1000

// measure asks how far the run with an ID has come. It has no text if it cannot tell yet.
type measure func(ctx context.Context, c *connection, id string, elapsed time.Duration) (fraction float64, text string)

// showProgress draws a run's progress on a terminal until stop returns.
func (c *connection) showProgress(id string, measure measure) (stop func()) {
	if !term.IsTerminal(int(os.Stderr.Fd())) {
		return func() {}
	}
	ctx, cancel := context.WithCancel(c.alive)
	var drawing sync.WaitGroup
	drawing.Go(func() { c.drawProgress(ctx, id, measure) })
	return func() {
		cancel()
		drawing.Wait()
	}
}

func (c *connection) drawProgress(ctx context.Context, id string, measure measure) {
	bar := progressbar.NewOptions(barSteps, progressbar.OptionSetWriter(os.Stderr), progressbar.OptionSetWidth(20),
		progressbar.OptionSetPredictTime(false), progressbar.OptionSetElapsedTime(false), progressbar.OptionClearOnFinish())
	defer bar.Clear() //nolint:errcheck // a terminal that is gone needs no clearing
	began := time.Now()
	ticks := time.Tick(400 * time.Millisecond)
	shown := 0
	for {
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
		fraction, text := measure(ctx, c, id, time.Since(began))
		if text == "" {
			continue
		}
		shown = max(shown, min(int(fraction*barSteps), barSteps-1)) // the bar never goes back, and is never full
		bar.Describe(text)
		_ = bar.Set(shown)
	}
}

// queryProgress asks a run for its result so far.
func (c *connection) queryProgress(ctx context.Context, id string, result any) error {
	answer, err := c.QueryWorkflow(ctx, id, "", protocol.ProgressQuery)
	if err != nil {
		return err
	}
	return answer.Get(result)
}

func compactProgress(ctx context.Context, c *connection, id string, _ time.Duration) (float64, string) {
	var r protocol.CompactResult
	err := c.queryProgress(ctx, id, &r)
	if err != nil || r.Planned == 0 {
		return 0, ""
	}
	text := fmt.Sprintf("%d/%d merges, %s fewer", r.Settled, r.Planned, count(r.FilesMerged()-r.Merges, "file"))
	return float64(r.Settled) / float64(r.Planned), text
}

func ingestProgress(maxFiles int) measure {
	return func(ctx context.Context, c *connection, id string, elapsed time.Duration) (float64, string) {
		var r protocol.IngestResult
		err := c.queryProgress(ctx, id, &r)
		if err != nil || r.Found.Pending == 0 {
			return 0, ""
		}
		p := progress{IngestResult: r, rows: r.Rows, bytes: r.BytesRead}
		run, _ := c.DescribeWorkflowExecution(ctx, id, "") // without it the bar moves file by file
		for _, activity := range run.GetPendingActivities() {
			var beat protocol.Heartbeat
			if err := converter.GetDefaultDataConverter().FromPayloads(activity.GetHeartbeatDetails(), &beat); err != nil {
				continue
			}
			p.rows += beat.Rows
			p.bytes += beat.Bytes
		}
		return p.describe(maxFiles, elapsed)
	}
}

// progress is a run's result so far, and what the files being read have added to it.
type progress struct {
	protocol.IngestResult
	rows, bytes int64
}

func (p progress) describe(maxFiles int, elapsed time.Duration) (fraction float64, text string) {
	settled := p.Found.Pending - p.Pending()
	total := p.Found.Pending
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
