//go:build mutants

package rules

var activitiesRules = []rule{
	{
		race: "a table is deleted, replaced or copied", name: "a run syncs on a difference",
		file: "activities/table.go", text: "else if same {", legacy: "else if same || true {",
		pkg: "workflows", test: "TestARunFindsTheTableThatIsThereNowAndAnEarlierRunCannotCommitToIt",
	},
	{
		race: "a table is deleted, replaced or copied", name: "a sync completes a restored head",
		file: "activities/table.go", text: "log.Finish(ctx, *in.Position)", legacy: "nil",
		pkg: "workflows", test: "TestARunCompletesACopyThatWasTakenInMidCommit",
	},
	{
		race: "a table is deleted, replaced or copied", name: "RemoveSource checks the UUID",
		file: "activities/ingest.go", text: "state.UUID != in.Job.Table.UUID", legacy: "false",
		pkg: "activities", test: "TestASourceFileStaysIfTheTableThatDeadLetteredItIsGone",
	},
	{
		race: "a table is deleted, replaced or copied", name: "ListPending checks the UUID",
		file: "activities/ask.go", text: "state.State.UUID != table.UUID", legacy: "false",
		pkg: "activities", test: "TestNoActivityWorksOnATableThatWasReplaced",
	},
	{
		race: "a table is deleted, replaced or copied", name: "DeadLetter checks the UUID",
		file: "activities/ingest.go", text: ".UUID); err != nil", legacy: ".UUID); false",
		pkg: "activities", test: "TestNoActivityWorksOnATableThatWasReplaced",
	},
	{
		race: "a table is deleted, replaced or copied", name: "Revive checks the UUID",
		file: "activities/operate.go", text: ".UUID); err != nil", legacy: ".UUID); false",
		pkg: "activities", test: "TestNoActivityWorksOnATableThatWasReplaced",
	},
	{
		race: "a table is deleted, replaced or copied", name: "a name is bound to one location",
		file: "activities/table.go", text: `if in.Bound == "" ||`, legacy: "if true ||",
		pkg: "workflows", test: "TestANamePassesOnOnlyOnceItsTableIsGone",
	},
	{
		race: "a table is compacted beside a part of it", name: "no such root becomes a table",
		file: "activities/table.go", text: "foreign.Guard(ctx, log.Table)", legacy: "error(nil)",
		pkg: "workflows", test: "TestAPartitionDoesNotBecomeATable",
	},
	{
		race: "a sweep meets a slow commit", name: "sweeps go through Table",
		file: "activities/table.go", text: "log.Sweep(ctx, in.Sweep)", legacy: "nil",
		pkg: "workflows", test: "TestASweepWaitsForTheCommitThatTheTableHasBeforeIt",
	},
	{
		race: "a file is archived after a listing", name: "a missing page is rebuilt",
		file: "activities/ask.go", text: "Rebuild: true", legacy: "Rebuild: false",
		pkg: "e2e", test: "TestAPageThatTemporalLostIsRebuilt",
	},
	{
		race: "Table continues as new", name: "callers ask again",
		file: "activities/ask.go", text: "app.Type() == protocol.ErrDraining", legacy: "false",
		pkg: "activities", test: "TestACommitIsSentAgainForAsLongAsTheTableDrains",
	},
	{
		race: "Table continues as new", name: "callers start the workflow",
		file: "activities/ask.go", text: "c.UpdateWithStartWorkflow(ctx, ", legacy: "func(o client.UpdateWithStartWorkflowOptions) (client.WorkflowUpdateHandle, error) { return c.UpdateWorkflow(ctx, o.UpdateOptions) }(",
		pkg: "activities", test: "TestACommitIsSentAgainForAsLongAsTheTableDrains",
	},
	{
		race: "Table continues as new", name: "an end before the answer is retried",
		file: "activities/ask.go", text: "answered && (app.Type()", legacy: "answered || answered && (app.Type()",
		pkg: "activities", test: "TestACommitIsRetriedIfTheTableEndedBeforeItAnswered",
	},
}
