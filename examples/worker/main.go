// Worker adds Millrace to a program's own Temporal worker, and runs one ingest. It does not link the Temporal server.
//
//	temporal server start-dev &
//	go run ./examples/worker ./landing ./readings
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"os"

	"go.temporal.io/sdk/client"
	sdklog "go.temporal.io/sdk/log"
	sdkworker "go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/millrace-io/millrace/pipeline"
	"github.com/millrace-io/millrace/starter"
	"github.com/millrace-io/millrace/worker"
)

// Greet stands for the program's own workflows.
func Greet(_ workflow.Context, name string) (string, error) { return "hello, " + name, nil }

func main() {
	if err := run(context.Background(), os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, args []string) error {
	if len(args) != 2 {
		return errors.New("usage: worker SOURCE TABLE")
	}
	quiet := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
	c, err := client.Dial(client.Options{HostPort: os.Getenv("TEMPORAL_ADDRESS"), Logger: sdklog.NewStructuredLogger(quiet)})
	if err != nil {
		return err
	}
	defer c.Close()

	w := sdkworker.New(c, "greetings", sdkworker.Options{
		Plugins: []sdkworker.Plugin{worker.Plugin(worker.Options{Client: c, Tables: []string{"readings"}})},
	})
	w.RegisterWorkflow(Greet)
	if err := w.Start(); err != nil {
		return err
	}
	defer w.Stop()

	result, err := starter.Ingest(ctx, c, pipeline.Table{
		Name: "readings", Location: args[1], PartitionBy: pipeline.List{"dt=day(timestamp)"},
		Ingest: &pipeline.Ingest{Source: args[0]},
	})
	if err != nil {
		return err
	}
	var greeting string
	own, err := c.ExecuteWorkflow(ctx, client.StartWorkflowOptions{TaskQueue: "greetings"}, Greet, "lake")
	if err == nil {
		err = own.Get(ctx, &greeting)
	}
	fmt.Println(result.Summary)
	fmt.Println(greeting)
	return err
}
