//go:build mutants

package rules

var commandsRules = []rule{
	{
		race: "Publish can never succeed", name: "status says that a table is blocked",
		without: skipped,
		pkg:     "e2e", test: "TestAPauseHoldsForCompactionABlockedTableAndOneThatIsDeleted",
	},
	{
		race: "Publish can never succeed", name: "a command whose run could not finish exits with 1",
		without: skipped,
		pkg:     "e2e", test: "TestAPauseHoldsForCompactionABlockedTableAndOneThatIsDeleted",
	},
	{
		race: "a killed run comes back", name: "each one-off run has its own queue",
		without: instead("options.TaskQueue = protocol.TableID(name)"),
		pkg:     "e2e", test: "TestAOneOffRunSharesNoQueueWithOtherRuns",
	},
	{
		race: "a killed run comes back", name: "a one-off command polls for no schedule",
		without: instead("queues := append(protocol.TaskQueues(name), id)"),
		pkg:     "e2e", test: "TestAOneOffRunSharesNoQueueWithOtherRuns",
	},
	{
		race: "a killed run comes back", name: "a one-off run whose process is gone is terminated",
		without: skipped,
		pkg:     "e2e", test: "TestTheNextCommandEndsAKilledRunAndSweepsItsStaging",
	},
	{
		race: "a killed run comes back", name: "the next run sweeps what an orphan has staged",
		without: skipped,
		pkg:     "e2e", test: "TestTheNextCommandEndsAKilledRunAndSweepsItsStaging",
	},
	{
		race: "a killed run comes back", name: "a host waits for its guests",
		without: skipped,
		pkg:     "e2e", test: "TestAHostWaitsForItsGuests",
	},
}
