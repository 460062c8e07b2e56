// Millrace keeps a data lake fed and tidy, on Temporal. Run it with --help.
package main

import (
	"os"

	"github.com/millrace-io/millrace/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:])) }
