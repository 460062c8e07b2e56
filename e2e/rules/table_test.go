//go:build mutants

package rules

var tableRules = []rule{
	{
		race: "a table is deleted, replaced or copied", name: "receipt 0 has a UUID of its own",
		file: "internal/table/receipts/log.go", text: "rand.Read(id[:])", legacy: "_ = rand.Reader",
		pkg: "activities", test: "TestNoActivityWorksOnATableThatWasReplaced",
	},
	{
		race: "a table is deleted, replaced or copied", name: "a receipt that lands in another table is taken back",
		file: "internal/table/receipts/publish.go", text: "errors.Is(err, ErrReplaced) {", legacy: "false {",
		pkg: "internal/table/receipts", test: "TestAReceiptThatLandsInAnotherTableIsTakenBack",
	},
	{
		race: "a table is deleted, replaced or copied", name: "but not that table's own",
		file: "internal/table/receipts/publish.go", text: " || there.UUID != r.UUID:", legacy: " || there.UUID == \"\":",
		pkg: "internal/table/receipts", test: "TestTheNewTablesOwnReceiptIsNotTakenBack",
	},
	{
		race: "a table is deleted, replaced or copied", name: "Publish checks the ID of the head",
		file: "internal/table/receipts/log.go", text: "head.ID != p.Tip", legacy: `head.ID == ""`,
		pkg: "internal/table/receipts", test: "TestAPositionHoldsOnlyInTheCopyThatItIsFrom",
	},
	{
		race: "a table is deleted, replaced or copied", name: "a commit checked past the head is refused",
		file: "internal/table/ledger/judge.go", text: "c.Checked > s.Head", legacy: "false",
		pkg: "internal/table/ledger", test: "TestSchemaLayoutAndSource",
	},
	{
		race: "a table is deleted, replaced or copied", name: "receipts hold relative paths",
		file: "internal/table/receipts/publish.go", text: "return l.Table.Prepare(", legacy: "all[i][0].Path = ledger.Path(l.where(string(all[i][0].Path))); return l.Table.Prepare(",
		pkg: "internal/table/receipts", test: "TestACopyCompletesItsReceiptInItsOwnFolder",
	},
	{
		race: "a table is compacted beside a part of it", name: "a root named as a partition is refused",
		file: "internal/table/foreign/guard.go", text: "guardPartition(chain[0])", legacy: "nil",
		pkg: "internal/job/compact", test: "TestARunPlansNothingThatAnotherTableCouldMergeToo",
	},
	{
		race: "a table is compacted beside a part of it", name: "a root below a table is refused",
		file: "internal/table/foreign/guard.go", text: "case owner == millrace &&", legacy: "case false &&",
		pkg: "internal/job/compact", test: "TestARunPlansNothingThatAnotherTableCouldMergeToo",
	},
	{
		race: "a table is compacted beside a part of it", name: "a root above a table is refused",
		file: "internal/table/foreign/guard.go", text: "name == receipts.Folder &&", legacy: "false &&",
		pkg: "internal/job/compact", test: "TestARunPlansNothingThatAnotherTableCouldMergeToo",
	},
	{
		race: "a fold frees a number", name: "the fold is written before any deletion",
		file: "internal/table/receipts/fold.go", text: "if err := l.createJSON(", legacy: "_ = l.removeBelow(ctx, logFolder, state.Head); if err := l.createJSON(",
		pkg: "internal/table/receipts", test: "TestANumberIsVoidFromTheMomentThatAFoldFreesIt",
	},
	{
		race: "a fold frees a number", name: "the head stays",
		file: "internal/table/receipts/fold.go", text: "logFolder, state.Head)", legacy: "logFolder, state.Head+1)",
		pkg: "internal/table/receipts", test: "TestAfterAFoldTheLogEndsAtItsHeadAndNotAtAFreedNumber",
	},
	{
		race: "a fold frees a number", name: "the mark is read between the receipt and the moves",
		file: "internal/table/receipts/publish.go", text: "mark >= r.Number", legacy: "mark < 0",
		pkg: "internal/table/receipts", test: "TestANumberThatAFoldFreedIsVoid",
	},
	{
		race: "a fold frees a number", name: "a position includes the mark",
		file: "internal/table/receipts/log.go", text: "mark == p.Folded", legacy: "mark >= 0",
		pkg: "internal/table/receipts", test: "TestAfterAFoldTheLogEndsAtItsHeadAndNotAtAFreedNumber",
	},
	{
		race: "a fold frees a number", name: "a load reads the mark again",
		file: "internal/table/receipts/log.go", text: "after == mark", legacy: "after >= 0",
		pkg: "internal/table/receipts", test: "TestALoadThatAFoldOvertakesStartsAgain",
	},
	{
		race: "a sweep meets a slow commit", name: "no attempt writes its manifest over a sweep's",
		file: "internal/table/stage/manifest.go", text: "table.CreateIfAbsent(ctx, ManifestPath(id), data)", legacy: "store.WriteFile(ctx, table, ManifestPath(id), data)",
		pkg: "internal/table/receipts", test: "TestAnAttemptThatEndsInMidSweepCannotCommit",
	},
	{
		race: "a sweep meets a slow commit", name: "folders are closed first",
		file: "internal/table/receipts/sweep.go", text: "stage.Close(ctx, l.Table, commits[i].id)", legacy: "nil",
		pkg: "internal/table/receipts", test: "TestNoCommitBeginsOnFilesThatASweepIsAboutToRemove",
	},
	{
		race: "a sweep meets a slow commit", name: "an empty receipt takes the next number",
		file: "internal/table/receipts/sweep.go", text: "l.fence(ctx)", legacy: "error(nil)",
		pkg: "internal/table/receipts", test: "TestASweepCannotTakeFilesFromUnderACommit",
	},
	{
		race: "a sweep meets a slow commit", name: "no file goes after the manifest",
		file: "internal/table/receipts/sweep.go", text: "return l.Table.Remove(ctx, folder)", legacy: "return l.Table.RemoveAll(ctx, folder)",
		pkg: "internal/table/receipts", test: "TestASweepRemovesNoFileOnceTheManifestIsGone",
	},
	{
		race: "a sweep meets a slow commit", name: "staged files are checked before the receipt",
		file: "internal/table/receipts/publish.go", text: "l.Table.Prepare(ctx, stage.Moves(c.ID, all[i]))", legacy: "nil",
		pkg: "internal/table/receipts", test: "TestAStagedFileThatIsGoneGetsNoReceipt",
	},
	{
		race: "a file is archived after a listing", name: "a commit older than the fold is checked again",
		file: "internal/table/ledger/judge.go", text: "c.Checked < s.Folded", legacy: "false",
		pkg: "internal/table/receipts", test: "TestAFileArchivedSinceTheListingIsNotTakenTwice",
	},
	{
		race: "a file is archived after a listing", name: "Publish looks in the pages",
		file: "internal/table/receipts/publish.go", text: "before != nil", legacy: "false",
		pkg: "internal/table/receipts", test: "TestAFileArchivedSinceTheListingIsNotTakenTwice",
	},
	{
		race: "a file is archived after a listing", name: "a missing page is not an empty one",
		file: "internal/table/ledger/page.go", text: "read(refs[i].ID)", legacy: "read(refs[i].ID); if err != nil { return nil }",
		pkg: "internal/table/receipts", test: "TestFoldsKeepEveryEntryInBoundedPages",
	},
	{
		race: "a commit is repeated", name: "its entries keep that ID",
		file: "internal/table/ledger/state.go", text: "(c.Source.ID), c.ID", legacy: `(c.Source.ID), ""`,
		pkg: "workflows", test: "TestATableThatWasResetKnowsACommitThatItHadPublished",
	},
	{
		race: "a commit is repeated", name: "a file is first asked whose it is",
		file: "internal/table/ledger/judge.go", text: "last.Commit == c.ID", legacy: "false",
		pkg: "internal/table/ledger", test: "TestConflictsBetweenEntries",
	},
	{
		race: "a commit is repeated", name: "a batch is first asked whose it is",
		file: "internal/table/ledger/stream.go", text: "last.Commit == c.ID", legacy: "false",
		pkg: "internal/table/ledger", test: "TestARepeatedBatchIsKnownAndAnotherOfItsRangeIsNot",
	},
	{
		race: "a commit is repeated", name: "a merge is first asked whose it is",
		file: "internal/table/receipts/swap.go", text: "err != nil || mine", legacy: "err != nil && mine",
		pkg: "internal/table/receipts", test: "TestACrashAtAnyStepOfASwap",
	},
	{
		race: "a commit is repeated", name: "the position outweighs missing staging",
		file: "internal/table/receipts/publish.go", text: "case !here:", legacy: "case !here && len(verdicts) == 0:",
		pkg: "internal/table/receipts", test: "TestARepeatedPublishDoesNotReportItsFilesLost",
	},
	{
		race: "a commit is repeated", name: "a number that is taken moves no file",
		file: "internal/table/receipts/publish.go", text: "r); errors.Is(err, fs.ErrExist) {", legacy: "r); errors.Is(err, fs.ErrExist) { _, err = l.finish(ctx, r); return nil, err } else if false {",
		pkg: "internal/table/receipts", test: "TestOfTwoPublishersOnlyOneGetsANumber",
	},
	{
		race: "an input changes under a merge", name: "recovery checks the inputs",
		file: "internal/table/receipts/swap.go", text: "case !needed &&", legacy: "case false &&",
		pkg: "internal/table/receipts", test: "TestRecoveryNeverShowsTheRowsOfAnInputThatWasOverwritten",
	},
	{
		race: "an input changes under a merge", name: "a change before the first deletion voids it",
		file: "internal/table/receipts/swap.go", text: "return s.checkInputs(ctx)", legacy: "return nil",
		pkg: "internal/table/receipts", test: "TestAnInputThatChangesBeforeTheFirstDeletionVoidsTheMerge",
	},
	{
		race: "an input changes under a merge", name: "each deletion checks the version",
		file: "internal/table/receipts/swap.go", text: "RemoveVersion(ctx, string(in.Path), in.Size, in.Version)", legacy: "Remove(ctx, string(in.Path))",
		pkg: "internal/table/receipts", test: "TestAnInputThatChangesInMidSwapBlocksTheTable",
	},
	{
		race: "an input changes under a merge", name: "a later change blocks the table",
		file: "internal/table/receipts/swap.go", text: "if changed[i] {", legacy: "if false {",
		pkg: "internal/table/receipts", test: "TestAnInputThatChangesInMidSwapBlocksTheTable",
	},
	{
		race: "two merges plan one file", name: "Publish checks the inputs",
		file: "internal/table/receipts/swap.go", text: "len(found.intact) < len(files[0].Replaces)", legacy: "false",
		pkg: "internal/table/receipts", test: "TestMergesThatShareAnInput",
	},
	{
		race: "two merges plan one file", name: "no two merges of a receipt share one",
		file: "internal/table/receipts/publish.go", text: "errs[i] = errInputChanged", legacy: "",
		pkg: "internal/table/receipts", test: "TestMergesThatShareAnInput",
	},
	{
		race: "two merges plan one file", name: "the last receipt is completed first",
		file: "internal/table/receipts/publish.go", text: "l.Finish(ctx, state.Position)", legacy: "nil",
		pkg: "internal/table/receipts", test: "TestAMergePlannedInMidSwapIsRefused",
	},
	{
		race: "a stale publisher finds the inputs gone", name: "the first fate holds",
		file: "internal/table/receipts/swap.go", text: "return store.ReadFile(ctx, s.Table, s.fateMark())", legacy: "return fate, nil",
		pkg: "internal/table/receipts", test: "TestAPublisherCannotVoidAMergeThatAnotherHasSwapped",
	},
	{
		race: "a stale publisher finds the inputs gone", name: "the mark is read after the fate",
		file: "internal/table/receipts/swap.go", text: "mark >= s.receipt", legacy: "mark < 0",
		pkg: "internal/table/receipts", test: "TestAFateThatAFoldDeletedIsNotDecidedAgain",
	},
	{
		race: "a killed run comes back", name: "other staging goes after a day",
		file: "internal/table/receipts/sweep.go", text: "time.Since(f.written) <= abandonedAfter", legacy: "true",
		pkg: "internal/table/receipts", test: "TestASweepLeavesLiveRunsAlone",
	},
}
