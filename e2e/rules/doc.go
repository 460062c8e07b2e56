// Package rules lists the rules that close Millrace's races, each with a test that fails without it.
//
// In the source, a rule is marked by the comment "// Rule: <name>." on the line above the statement or case that keeps
// it. The lists here say how to take that statement away, so the code around a marker can be reworded freely. To make
// each such mutant, which leaves the checkout as it is, and see its test fail:
//
//	go test -tags mutants -timeout 1h ./e2e/rules
package rules
