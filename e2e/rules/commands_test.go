//go:build mutants

package rules

var commandsRules = []rule{
	{
		race: "Publish can never succeed", name: "status says so",
		file: "cli/status.go", text: "state.Blocked, state.Notices", legacy: `"", state.Notices`,
		pkg: "e2e", test: "TestAPauseHoldsForCompactionABlockedTableAndOneThatIsDeleted",
	},
	{
		race: "Publish can never succeed", name: "runs exit with 1",
		file: "cli/oneoff.go", text: "return errors.New(failure.Message())", legacy: "return nil",
		pkg: "e2e", test: "TestAPauseHoldsForCompactionABlockedTableAndOneThatIsDeleted",
	},
	{
		race: "a killed run comes back", name: "each one-off run has its own queue",
		file: "cli/oneoff.go", text: "TaskQueue: id", legacy: "TaskQueue: protocol.TableID(name)",
		pkg: "e2e", test: "TestAOneOffRunSharesNoQueueWithOtherRuns",
	},
	{
		race: "a killed run comes back", name: "a one-off command polls for no schedule",
		file: "cli/oneoff.go", text: "c.poll(protocol.TableID(name), id)", legacy: "c.poll(append(protocol.TaskQueues(name), id)...)",
		pkg: "e2e", test: "TestAOneOffRunSharesNoQueueWithOtherRuns",
	},
	{
		race: "a killed run comes back", name: "an orphan is terminated",
		file: "cli/oneoff.go", text: "c.TerminateWorkflow(", legacy: "func(...any) error { return nil }(",
		pkg: "e2e", test: "TestTheNextCommandEndsAKilledRunAndSweepsItsStaging",
	},
	{
		race: "a killed run comes back", name: "its staging is swept",
		file: "cli/oneoff.go", text: "keys = append(keys, protocol.RunKey(id))", legacy: "",
		pkg: "e2e", test: "TestTheNextCommandEndsAKilledRunAndSweepsItsStaging",
	},
	{
		race: "a killed run comes back", name: "a host waits for its guests",
		file: "internal/app/devserver/share.go", text: "err = s.guests.Lock()", legacy: "",
		pkg: "e2e", test: "TestAHostWaitsForItsGuests",
	},
}
