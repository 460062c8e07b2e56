//go:build mutants

package rules

var compactRules = []rule{
	{
		race: "a table is deleted, replaced or copied", name: "a compaction plans only in the table that its run began with",
		without: never,
		pkg:     "activities", test: "TestNoActivityWorksOnATableThatWasReplaced",
	},
	{
		race: "a table is deleted, replaced or copied", name: "a merge is staged only in the table that its run began with",
		without: instead("t, err := table.In(files), error(nil)"),
		pkg:     "activities", test: "TestNoActivityWorksOnATableThatWasReplaced",
	},
}
