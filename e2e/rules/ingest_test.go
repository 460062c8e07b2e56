//go:build mutants

package rules

var ingestRules = []rule{
	{
		race: "a table is deleted, replaced or copied", name: "ProcessFile checks the UUID",
		file: "internal/job/ingest/process.go", text: ".UUID); err != nil", legacy: ".UUID); false",
		pkg: "activities", test: "TestNoActivityWorksOnATableThatWasReplaced",
	},
	{
		race: "a table is deleted, replaced or copied", name: "ReadSplit checks the UUID",
		file: "internal/job/stream/read.go", text: ".UUID); err != nil", legacy: ".UUID); false",
		pkg: "activities", test: "TestNoActivityWorksOnATableThatWasReplaced",
	},
	{
		race: "a table is deleted, replaced or copied", name: "TellListeners checks the UUID",
		file: "internal/job/ingest/hooks.go", text: "log.Expect(ctx, in.Table.UUID)", legacy: "nil",
		pkg: "activities", test: "TestNoActivityWorksOnATableThatWasReplaced",
	},
	{
		race: "a file is archived after a listing", name: "a spilled listing is checked as it is read",
		file: "internal/job/ingest/queue.go", text: "e.Settles(f)", legacy: "f.Size < 0",
		pkg: "internal/job/ingest", test: "TestALongListingTravelsInBoundedPages",
	},
}
