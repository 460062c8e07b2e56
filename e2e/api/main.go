// Command api checks that the public packages still offer all that each release did. Run it in the module's root:
//
//	go run ./e2e/api check e2e/api/releases/*.txt
//	go run ./e2e/api list > e2e/api/releases/format2.txt    # at a release
//
// A listing has one fact a line, such as a function's signature or a field's type. New facts are fine, and a fact that
// no longer holds is a break. Listings are text because compiled export data, as apidiff keeps it, takes megabytes and
// has the paths of the machine that made it.
package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(args []string) error {
	listing := len(args) == 1 && args[0] == "list"
	checking := len(args) > 1 && args[0] == "check"
	if !listing && !checking {
		return errors.New("usage: api list, or api check LISTING [LISTING]")
	}
	module, packages, err := loadPublic()
	if err != nil {
		return err
	}
	facts := describe(module, packages)
	if listing {
		_, err := fmt.Println(strings.Join(facts, "\n"))
		return err
	}
	var failures []error
	for _, file := range args[1:] {
		failures = append(failures, check(file, facts))
	}
	return errors.Join(failures...)
}

// check fails unless each line of a release's listing is among the present facts.
func check(file string, facts []string) error {
	text, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	released := strings.Split(strings.TrimSpace(string(text)), "\n")
	broken := missing(released, facts)
	if len(broken) > 0 {
		return fmt.Errorf("%s: the public API no longer has these, so programs that use them break:\n  %s", file, strings.Join(broken, "\n  "))
	}
	return nil
}

func missing(released, facts []string) []string {
	var broken []string
	for _, fact := range released {
		if !slices.Contains(facts, fact) {
			broken = append(broken, fact)
		}
	}
	return broken
}
