// List pushes JSON into a queue in memory, and streams that into a table. It needs a Temporal server:
//
//	temporal server start-dev &
//	go run ./examples/list ./clicks
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"
	sdkworker "go.temporal.io/sdk/worker"

	"github.com/millrace-io/millrace/pipeline"
	"github.com/millrace-io/millrace/source/list"
	"github.com/millrace-io/millrace/starter"
	"github.com/millrace-io/millrace/worker"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: list TABLE")
	}
	if err := run(context.Background(), os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, location string) error {
	c, err := client.Dial(envconfig.MustLoadDefaultClientOptions())
	if err != nil {
		return err
	}
	defer c.Close()
	w := sdkworker.New(c, "my-queue", sdkworker.Options{
		Plugins: []sdkworker.Plugin{worker.Plugin(worker.Options{Client: c, Tables: []string{"clicks"}})},
	})
	if err := w.Start(); err != nil {
		return err
	}
	defer w.Stop()

	err = list.Named("clicks").Push(ctx, `{"ts": "2024-05-20T10:00:00Z", "page": "/"}`, `{"ts": 1716285600000, "page": "/pricing"}`)
	if err != nil {
		return err
	}
	result, err := starter.Stream(ctx, c, pipeline.Table{
		Name: "clicks", Location: location, PartitionBy: pipeline.List{"dt=day(ts)"},
		Stream: &pipeline.Stream{Source: "list", Schema: "ts TIMESTAMP, page STRING"},
	})
	fmt.Println(result.Summary)
	return err
}
