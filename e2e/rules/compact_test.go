//go:build mutants

package rules

var compactRules = []rule{
	{
		race: "a table is deleted, replaced or copied", name: "PlanCompaction checks the UUID",
		file: "internal/job/compact/compact.go", text: "err == nil && !p.anyWork", legacy: "false",
		pkg: "activities", test: "TestNoActivityWorksOnATableThatWasReplaced",
	},
	{
		race: "a table is deleted, replaced or copied", name: "CompactPartition checks the UUID",
		file: "internal/job/compact/compact.go", text: ".UUID); err != nil", legacy: ".UUID); false",
		pkg: "activities", test: "TestNoActivityWorksOnATableThatWasReplaced",
	},
}
