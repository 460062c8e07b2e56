//go:build mutants

package rules

var workflowsRules = []rule{
	{
		race: "a table is deleted, replaced or copied", name: "a run keeps the UUID that it opened",
		file: "workflows/visit.go", text: "v.table.UUID = opened.UUID", legacy: "",
		pkg: "workflows", test: "TestACommitNamesItsTableItsStagingAndTheHeadAtWhichItsFileWasPending",
	},
	{
		race: "a table is deleted, replaced or copied", name: "Table checks the UUID",
		file: "workflows/table.go", text: "t.State.UUID == meant.UUID", legacy: "true",
		pkg: "workflows", test: "TestARunFindsTheTableThatIsThereNowAndAnEarlierRunCannotCommitToIt",
	},
	{
		race: "a file is archived after a listing", name: "a commit carries the head that it was checked at",
		file: "workflows/file.go", text: "Checked: f.checked", legacy: "Checked: f.Queue.Checked",
		pkg: "workflows", test: "TestACommitNamesItsTableItsStagingAndTheHeadAtWhichItsFileWasPending",
	},
	{
		race: "a file is archived after a listing", name: "Table gives Publish the pages",
		file: "workflows/table.go", text: "in.Pages = t.State.Pages", legacy: "",
		pkg: "workflows", test: "TestTheTableLooksInItsPagesForAFileThatWasListedBeforeTheFold",
	},
	{
		race: "a commit is repeated", name: "its ID is its staging ID",
		file: "workflows/file.go", text: "ID: staged.ID", legacy: "ID: f.ids.next(ctx)",
		pkg: "workflows", test: "TestACommitNamesItsTableItsStagingAndTheHeadAtWhichItsFileWasPending",
	},
	{
		race: "a commit is repeated", name: "Table syncs when it is outrun",
		file: "workflows/table.go", text: "behind = result.Outrun", legacy: "behind = false",
		pkg: "workflows", test: "TestATableThatWasResetKnowsACommitThatItHadPublished",
	},
	{
		race: "a commit is repeated", name: "Table syncs when a run knows more",
		file: "workflows/table.go", text: "c.Checked > t.State.Head", legacy: "c.Checked < 0",
		pkg: "workflows", test: "TestATableThatWasResetCatchesUpWithARunThatKnowsMore",
	},
	{
		race: "Publish can never succeed", name: "after it Table keeps the cause",
		file: "workflows/sync.go", text: "t.Blocked = messageOf(err)", legacy: "",
		pkg: "workflows", test: "TestABlockedTableSaysWhyTakesSignalsAndGoesOnOnceMended",
	},
	{
		race: "Publish can never succeed", name: "signals still work",
		file: "workflows/orders.go", text: "t.enqueue(ctx, order)", legacy: `if t.Blocked == "" { t.enqueue(ctx, order) }`,
		pkg: "workflows", test: "TestABlockedTableSaysWhyTakesSignalsAndGoesOnOnceMended",
	},
	{
		race: "a killed run comes back", name: "each table has its own queues",
		file: "internal/protocol/names.go", text: `"millrace/" + url.PathEscape(name)`, legacy: `"millrace/"`,
		pkg: "internal/protocol", test: "TestNoTwoTablesOrOneOffRunsShareATaskQueue",
	},
	{
		race: "Table continues as new", name: "new updates are refused",
		file: "workflows/table.go", text: "if t.draining {", legacy: "if false {",
		pkg: "workflows", test: "TestATableThatDrainsAnswersWhatItTookAndRefusesTheRest",
	},
	{
		race: "Table continues as new", name: "those in flight are answered",
		file: "workflows/table.go", text: "case len(t.queue) > 0:", legacy: "case t.draining: return workflow.NewContinueAsNewError(ctx, protocol.TableWorkflow, t.TableInput); case len(t.queue) > 0:",
		pkg: "workflows", test: "TestATableThatDrainsAnswersWhatItTookAndRefusesTheRest",
	},
}
