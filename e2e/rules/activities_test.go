//go:build mutants

package rules

var activitiesRules = []rule{
	{
		race: "a table is deleted, replaced or copied", name: "a source file stays if the table that dead-lettered it was replaced",
		without: never,
		pkg:     "activities", test: "TestASourceFileStaysIfTheTableThatDeadLetteredItIsGone",
	},
	{
		race: "a table is deleted, replaced or copied", name: "a ledger is used only if it is of the table that the run began with",
		without: never,
		pkg:     "activities", test: "TestNoActivityWorksOnATableThatWasReplaced",
	},
	{
		race: "a table is deleted, replaced or copied", name: "no file is dead-lettered for a table that was replaced",
		without: never,
		pkg:     "activities", test: "TestNoActivityWorksOnATableThatWasReplaced",
	},
	{
		race: "a table is deleted, replaced or copied", name: "a name stands for one location for as long as a table is there",
		without: skipped,
		pkg:     "workflows", test: "TestANamePassesOnOnlyOnceItsTableIsGone",
	},
	{
		race: "a file is archived after a listing", name: "a page that Temporal has lost is rebuilt",
		without: instead("opened, err := openTable(ctx, protocol.OpenInput{Table: target})"),
		pkg:     "e2e", test: "TestAPageThatTemporalLostIsRebuilt",
	},
	{
		race: "Table continues as new", name: "an update is sent again for as long as Table is about to continue as new",
		without: never,
		pkg:     "activities", test: "TestACommitIsSentAgainForAsLongAsTheTableDrains",
	},
	{
		race: "Table continues as new", name: "an update starts Table if that is not running",
		without: instead("handle, err := c.UpdateWorkflow(ctx, request.UpdateOptions)"),
		pkg:     "activities", test: "TestACommitIsSentAgainForAsLongAsTheTableDrains",
	},
	{
		race: "Table continues as new", name: "only Table's own refusals are final",
		without: when("answered"),
		pkg:     "activities", test: "TestACommitIsRetriedIfTheTableEndedBeforeItAnswered",
	},
}
