//go:build mutants

package rules

var workflowsRules = []rule{
	{
		race: "a table is deleted, replaced or copied", name: "a run keeps the UUID that it opened",
		without: skipped,
		pkg:     "workflows", test: "TestACommitNamesItsTableItsStagingAndTheHeadAtWhichItsFileWasPending",
	},
	{
		race: "a table is deleted, replaced or copied", name: "Table checks the UUID",
		without: instead("return true"),
		pkg:     "workflows", test: "TestARunFindsTheTableThatIsThereNowAndAnEarlierRunCannotCommitToIt",
	},
	{
		race: "a file is archived after a listing", name: "a commit carries the head at which its own files were pending",
		without: instead("commit.Checked = t.run.progress.Queue.Checked"),
		pkg:     "workflows", test: "TestACommitNamesItsTableItsStagingAndTheHeadAtWhichItsFileWasPending",
	},
	{
		race: "a file is archived after a listing", name: "Table gives Publish the pages to look in",
		without: skipped,
		pkg:     "workflows", test: "TestTheTableLooksInItsPagesForAFileThatWasListedBeforeTheFold",
	},
	{
		race: "a commit is repeated", name: "a commit's ID is its staging ID, so a repeat is known as one",
		without: instead("commit.ID = t.run.session.ids.next(ctx)"),
		pkg:     "workflows", test: "TestACommitNamesItsTableItsStagingAndTheHeadAtWhichItsFileWasPending",
	},
	{
		race: "a commit is repeated", name: "Table syncs when another writer has taken the receipt's number",
		without: skipped,
		pkg:     "workflows", test: "TestATableThatWasResetKnowsACommitThatItHadPublished",
	},
	{
		race: "a commit is repeated", name: "Table syncs when a run has seen a later receipt, as after a reset",
		without: never,
		pkg:     "workflows", test: "TestATableThatWasResetCatchesUpWithARunThatKnowsMore",
	},
	{
		race: "Publish can never succeed", name: "Table keeps the cause that blocks it",
		without: skipped,
		pkg:     "workflows", test: "TestABlockedTableSaysWhyTakesSignalsAndGoesOnOnceMended",
	},
	{
		race: "Publish can never succeed", name: "a table that is blocked still takes signals",
		without: before(`if t.Blocked != "" { return }`),
		pkg:     "workflows", test: "TestABlockedTableSaysWhyTakesSignalsAndGoesOnOnceMended",
	},
	{
		race: "a killed run comes back", name: "each table has its own queues",
		without: instead(`return "millrace/"`),
		pkg:     "internal/protocol", test: "TestNoTwoTablesOrOneOffRunsShareATaskQueue",
	},
	{
		race: "Table continues as new", name: "new updates are refused while Table drains",
		without: never,
		pkg:     "workflows", test: "TestATableThatDrainsAnswersWhatItTookAndRefusesTheRest",
	},
	{
		race: "Table continues as new", name: "the requests in flight are answered before Table continues as new",
		without: before("case t.draining: return workflow.NewContinueAsNewError(ctx, protocol.TableWorkflow, t.TableInput)"),
		pkg:     "workflows", test: "TestATableThatDrainsAnswersWhatItTookAndRefusesTheRest",
	},
}
