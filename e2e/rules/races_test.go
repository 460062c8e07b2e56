package rules

var races = []race{
	{"a table is deleted, replaced or copied", []rule{
		{
			"receipt 0 has a UUID of its own",
			"internal/receipts/log.go", "rand.Read(id[:])", "_ = rand.Reader",
			"activities", "TestNoActivityWorksOnATableThatWasReplaced",
		},
		{
			"a run keeps the UUID that it opened",
			"workflows/visit.go", "v.table.UUID = opened.UUID", "",
			"workflows", "TestACommitNamesItsTableItsStagingAndTheHeadAtWhichItsFileWasPending",
		},
		{
			"a run syncs on a difference",
			"activities/table.go", "else if same {", "else if same || true {",
			"workflows", "TestARunFindsTheTableThatIsThereNowAndAnEarlierRunCannotCommitToIt",
		},
		{
			"a sync completes a restored head",
			"activities/table.go", "log.Finish(ctx, *in.Position)", "nil",
			"workflows", "TestARunCompletesACopyThatWasTakenInMidCommit",
		},
		{
			"a receipt that lands in another table is taken back",
			"internal/receipts/publish.go", "errors.Is(err, ErrReplaced) {", "false {",
			"internal/receipts", "TestAReceiptThatLandsInAnotherTableIsTakenBack",
		},
		{
			"but not that table's own",
			"internal/receipts/publish.go", " || there.UUID != r.UUID:", " || there.UUID == \"\":",
			"internal/receipts", "TestTheNewTablesOwnReceiptIsNotTakenBack",
		},
		{
			"RemoveSource checks the UUID",
			"activities/ingest.go", "state.UUID != in.Job.Table.UUID", "false",
			"activities", "TestASourceFileStaysIfTheTableThatDeadLetteredItIsGone",
		},
		{
			"Table checks the UUID",
			"workflows/table.go", "t.State.UUID == meant.UUID", "true",
			"workflows", "TestARunFindsTheTableThatIsThereNowAndAnEarlierRunCannotCommitToIt",
		},
		{
			"Publish checks the ID of the head",
			"internal/receipts/log.go", "head.ID != p.Tip", `head.ID == ""`,
			"internal/receipts", "TestAPositionHoldsOnlyInTheCopyThatItIsFrom",
		},
		{
			"a commit checked past the head is refused",
			"internal/ledger/judge.go", "c.Checked > s.Head", "false",
			"internal/ledger", "TestSchemaLayoutAndSource",
		},
		{
			"ListPending checks the UUID",
			"activities/ask.go", "state.State.UUID != table.UUID", "false",
			"activities", "TestNoActivityWorksOnATableThatWasReplaced",
		},
		{
			"ProcessFile checks the UUID",
			"internal/ingest/process.go", ".UUID); err != nil", ".UUID); false",
			"activities", "TestNoActivityWorksOnATableThatWasReplaced",
		},
		{
			"DeadLetter checks the UUID",
			"activities/ingest.go", ".UUID); err != nil", ".UUID); false",
			"activities", "TestNoActivityWorksOnATableThatWasReplaced",
		},
		{
			"PlanCompaction checks the UUID",
			"internal/compact/compact.go", "err == nil && !p.anyWork", "false",
			"activities", "TestNoActivityWorksOnATableThatWasReplaced",
		},
		{
			"CompactPartition checks the UUID",
			"internal/compact/compact.go", ".UUID); err != nil", ".UUID); false",
			"activities", "TestNoActivityWorksOnATableThatWasReplaced",
		},
		{
			"ReadSplit checks the UUID",
			"internal/stream/read.go", ".UUID); err != nil", ".UUID); false",
			"activities", "TestNoActivityWorksOnATableThatWasReplaced",
		},
		{
			"Revive checks the UUID",
			"activities/operate.go", ".UUID); err != nil", ".UUID); false",
			"activities", "TestNoActivityWorksOnATableThatWasReplaced",
		},
		{
			"TellListeners checks the UUID",
			"internal/ingest/hooks.go", "log.Expect(ctx, in.Table.UUID)", "nil",
			"activities", "TestNoActivityWorksOnATableThatWasReplaced",
		},
		{
			"a name is bound to one location",
			"activities/table.go", `if in.Bound == "" ||`, "if true ||",
			"workflows", "TestANamePassesOnOnlyOnceItsTableIsGone",
		},
		{
			"receipts hold relative paths",
			"internal/receipts/publish.go", "return l.Table.Prepare(",
			"all[i][0].Path = ledger.Path(l.where(string(all[i][0].Path))); return l.Table.Prepare(",
			"internal/receipts", "TestACopyCompletesItsReceiptInItsOwnFolder",
		},
	}},
	{"a table is compacted beside a part of it", []rule{
		{
			"a root named as a partition is refused",
			"internal/foreign/guard.go", "guardPartition(chain[0])", "nil",
			"internal/compact", "TestARunPlansNothingThatAnotherTableCouldMergeToo",
		},
		{
			"a root below a table is refused",
			"internal/foreign/guard.go", "case owner == millrace &&", "case false &&",
			"internal/compact", "TestARunPlansNothingThatAnotherTableCouldMergeToo",
		},
		{
			"a root above a table is refused",
			"internal/foreign/guard.go", "name == receipts.Folder &&", "false &&",
			"internal/compact", "TestARunPlansNothingThatAnotherTableCouldMergeToo",
		},
		{
			"no such root becomes a table",
			"activities/table.go", "foreign.Guard(ctx, log.Table)", "error(nil)",
			"workflows", "TestAPartitionDoesNotBecomeATable",
		},
	}},
	{"a fold frees a number", []rule{
		{
			"the fold is written before any deletion",
			"internal/receipts/fold.go", "if err := l.createJSON(",
			"_ = l.removeBelow(ctx, logFolder, state.Head); if err := l.createJSON(",
			"internal/receipts", "TestANumberIsVoidFromTheMomentThatAFoldFreesIt",
		},
		{
			"the head stays",
			"internal/receipts/fold.go", "logFolder, state.Head)", "logFolder, state.Head+1)",
			"internal/receipts", "TestAfterAFoldTheLogEndsAtItsHeadAndNotAtAFreedNumber",
		},
		{
			"the mark is read between the receipt and the moves",
			"internal/receipts/publish.go", "mark >= r.Number", "mark < 0",
			"internal/receipts", "TestANumberThatAFoldFreedIsVoid",
		},
		{
			"a position includes the mark",
			"internal/receipts/log.go", "mark == p.Folded", "mark >= 0",
			"internal/receipts", "TestAfterAFoldTheLogEndsAtItsHeadAndNotAtAFreedNumber",
		},
		{
			"a load reads the mark again",
			"internal/receipts/log.go", "after == mark", "after >= 0",
			"internal/receipts", "TestALoadThatAFoldOvertakesStartsAgain",
		},
	}},
	{"a sweep meets a slow commit", []rule{
		{
			"sweeps go through Table",
			"activities/table.go", "log.Sweep(ctx, in.Sweep)", "nil",
			"workflows", "TestASweepWaitsForTheCommitThatTheTableHasBeforeIt",
		},
		{
			"no attempt writes its manifest over a sweep's",
			"internal/stage/manifest.go", "table.CreateIfAbsent(ctx, ManifestPath(id), data)", "store.WriteFile(ctx, table, ManifestPath(id), data)",
			"internal/receipts", "TestAnAttemptThatEndsInMidSweepCannotCommit",
		},
		{
			"folders are closed first",
			"internal/receipts/sweep.go", "stage.Close(ctx, l.Table, commits[i].id)", "nil",
			"internal/receipts", "TestNoCommitBeginsOnFilesThatASweepIsAboutToRemove",
		},
		{
			"an empty receipt takes the next number",
			"internal/receipts/sweep.go", "l.fence(ctx)", "error(nil)",
			"internal/receipts", "TestASweepCannotTakeFilesFromUnderACommit",
		},
		{
			"no file goes after the manifest",
			"internal/receipts/sweep.go", "return l.Table.Remove(ctx, folder)", "return l.Table.RemoveAll(ctx, folder)",
			"internal/receipts", "TestASweepRemovesNoFileOnceTheManifestIsGone",
		},
		{
			"staged files are checked before the receipt",
			"internal/receipts/publish.go", "l.Table.Prepare(ctx, stage.Moves(c.ID, all[i]))", "nil",
			"internal/receipts", "TestAStagedFileThatIsGoneGetsNoReceipt",
		},
		{
			"missing is not moved on a disk",
			"internal/store/local_move.go", "l.check(m.To, m.Size)", "nil",
			"internal/receipts", "TestAFileThatIsNeitherStagedNorInPlaceIsNotMoved",
		},
		{
			"missing is not moved in a bucket",
			"internal/store/remote_move.go", "r.Stat(ctx, m.To)", "Info{Size: m.Size}, error(nil)",
			"internal/receipts", "TestAFileThatIsNeitherStagedNorInPlaceIsNotMoved",
		},
	}},
	{"a file is archived after a listing", []rule{
		{
			"a commit carries the head that it was checked at",
			"workflows/file.go", "Checked: f.checked", "Checked: f.Queue.Checked",
			"workflows", "TestACommitNamesItsTableItsStagingAndTheHeadAtWhichItsFileWasPending",
		},
		{
			"a spilled listing is checked as it is read",
			"internal/ingest/queue.go", "e.Settles(f)", "f.Size < 0",
			"internal/ingest", "TestALongListingTravelsInBoundedPages",
		},
		{
			"a commit older than the fold is checked again",
			"internal/ledger/judge.go", "c.Checked < s.Folded", "false",
			"internal/receipts", "TestAFileArchivedSinceTheListingIsNotTakenTwice",
		},
		{
			"Table gives Publish the pages",
			"workflows/table.go", "in.Pages = t.State.Pages", "",
			"workflows", "TestTheTableLooksInItsPagesForAFileThatWasListedBeforeTheFold",
		},
		{
			"Publish looks in the pages",
			"internal/receipts/publish.go", "before != nil", "false",
			"internal/receipts", "TestAFileArchivedSinceTheListingIsNotTakenTwice",
		},
		{
			"a missing page is not an empty one",
			"internal/ledger/page.go", "read(refs[i].ID)", "read(refs[i].ID); if err != nil { return nil }",
			"internal/receipts", "TestFoldsKeepEveryEntryInBoundedPages",
		},
		{
			"a missing page is rebuilt",
			"activities/ask.go", "Rebuild: true", "Rebuild: false",
			"e2e", "TestAPageThatTemporalLostIsRebuilt",
		},
	}},
	{"a commit is repeated", []rule{
		{
			"its ID is its staging ID",
			"workflows/file.go", "ID: staged.ID", "ID: f.ids.next(ctx)",
			"workflows", "TestACommitNamesItsTableItsStagingAndTheHeadAtWhichItsFileWasPending",
		},
		{
			"its entries keep that ID",
			"internal/ledger/state.go", "(c.Source.ID), c.ID", `(c.Source.ID), ""`,
			"workflows", "TestATableThatWasResetKnowsACommitThatItHadPublished",
		},
		{
			"a file is first asked whose it is",
			"internal/ledger/judge.go", "last.Commit == c.ID", "false",
			"internal/ledger", "TestConflictsBetweenEntries",
		},
		{
			"a batch is first asked whose it is",
			"internal/ledger/stream.go", "last.Commit == c.ID", "false",
			"internal/ledger", "TestARepeatedBatchIsKnownAndAnotherOfItsRangeIsNot",
		},
		{
			"a merge is first asked whose it is",
			"internal/receipts/swap.go", "err != nil || mine", "err != nil && mine",
			"internal/receipts", "TestACrashAtAnyStepOfASwap",
		},
		{
			"the position outweighs missing staging",
			"internal/receipts/publish.go", "case !here:", "case !here && len(verdicts) == 0:",
			"internal/receipts", "TestARepeatedPublishDoesNotReportItsFilesLost",
		},
		{
			"a number that is taken moves no file",
			"internal/receipts/publish.go", "r); errors.Is(err, fs.ErrExist) {",
			"r); errors.Is(err, fs.ErrExist) { _, err = l.finish(ctx, r); return nil, err } else if false {",
			"internal/receipts", "TestOfTwoPublishersOnlyOneGetsANumber",
		},
		{
			"Table syncs when it is outrun",
			"workflows/table.go", "behind = result.Outrun", "behind = false",
			"workflows", "TestATableThatWasResetKnowsACommitThatItHadPublished",
		},
		{
			"Table syncs when a run knows more",
			"workflows/table.go", "c.Checked > t.State.Head", "c.Checked < 0",
			"workflows", "TestATableThatWasResetCatchesUpWithARunThatKnowsMore",
		},
	}},
	{"an input changes under a merge", []rule{
		{
			"recovery checks the inputs",
			"internal/receipts/swap.go", "case !needed &&", "case false &&",
			"internal/receipts", "TestRecoveryNeverShowsTheRowsOfAnInputThatWasOverwritten",
		},
		{
			"a change before the first deletion voids it",
			"internal/receipts/swap.go", "return s.checkInputs(ctx)", "return nil",
			"internal/receipts", "TestAnInputThatChangesBeforeTheFirstDeletionVoidsTheMerge",
		},
		{
			"each deletion checks the version",
			"internal/receipts/swap.go", "RemoveVersion(ctx, string(in.Path), in.Size, in.Version)", "Remove(ctx, string(in.Path))",
			"internal/receipts", "TestAnInputThatChangesInMidSwapBlocksTheTable",
		},
		{
			"a later change blocks the table",
			"internal/receipts/swap.go", "if changed[i] {", "if false {",
			"internal/receipts", "TestAnInputThatChangesInMidSwapBlocksTheTable",
		},
	}},
	{"a late move revives a compacted file", []rule{
		{
			"a move on a disk is a rename",
			"internal/store/local_move.go", "os.Rename(", "os.Link(",
			"internal/store", "TestALocalDiskConforms",
		},
		{
			"a move in a bucket deletes its source",
			"internal/store/remote_move.go", "r.Remove(ctx, m.From)", "nil",
			"internal/receipts", "TestALateCopyDoesNotReviveAFileThatWasCompacted",
		},
		{
			"Azure never copies onto a blob",
			"internal/store/azure/azure.go", "URLOptions{AccessConditions: ifAbsent(true)}", "URLOptions{}",
			"internal/store/azure", "TestALateCopyLeavesTheBlobThatIsInPlaceAlone",
		},
	}},
	{"two merges plan one file", []rule{
		{
			"Publish checks the inputs",
			"internal/receipts/swap.go", "len(found.intact) < len(files[0].Replaces)", "false",
			"internal/receipts", "TestMergesThatShareAnInput",
		},
		{
			"no two merges of a receipt share one",
			"internal/receipts/publish.go", "errs[i] = errInputChanged", "",
			"internal/receipts", "TestMergesThatShareAnInput",
		},
		{
			"the last receipt is completed first",
			"internal/receipts/publish.go", "l.Finish(ctx, state.Position)", "nil",
			"internal/receipts", "TestAMergePlannedInMidSwapIsRefused",
		},
	}},
	{"a stale publisher finds the inputs gone", []rule{
		{
			"the first fate holds",
			"internal/receipts/swap.go", "return store.ReadFile(ctx, s.Table, s.fateMark())", "return fate, nil",
			"internal/receipts", "TestAPublisherCannotVoidAMergeThatAnotherHasSwapped",
		},
		{
			"the mark is read after the fate",
			"internal/receipts/swap.go", "mark >= s.receipt", "mark < 0",
			"internal/receipts", "TestAFateThatAFoldDeletedIsNotDecidedAgain",
		},
	}},
	{"the answer to a create is lost", []rule{
		{
			"the repeat takes its own file for success",
			"internal/store/remote_write.go", "r.holds(ctx, name, u.Data)", "false",
			"internal/store", "TestACreateWhoseAnswerIsLostKnowsItsFileByItsBytes",
		},
		{
			"the repeat compares the bytes",
			"internal/store/remote_write.go", "r.holds(ctx, name, u.Data)", "true",
			"internal/store", "TestACreateWhoseAnswerIsLostKnowsItsFileByItsBytes",
		},
	}},
	{"Publish can never succeed", []rule{
		{
			"before the receipt it is a refusal",
			"internal/store/local_move.go", "range targetFolders(moves, false)", "range []string{}",
			"internal/receipts", "TestAMoveThatCannotBeMadeIsRefusedBeforeTheReceipt",
		},
		{
			"after it Table keeps the cause",
			"workflows/sync.go", "t.Blocked = messageOf(err)", "",
			"workflows", "TestABlockedTableSaysWhyTakesSignalsAndGoesOnOnceMended",
		},
		{
			"signals still work",
			"workflows/orders.go", "t.enqueue(ctx, order)", `if t.Blocked == "" { t.enqueue(ctx, order) }`,
			"workflows", "TestABlockedTableSaysWhyTakesSignalsAndGoesOnOnceMended",
		},
		{
			"status says so",
			"cli/status.go", "state.Blocked, state.Notices", `"", state.Notices`,
			"e2e", "TestAPauseHoldsForCompactionABlockedTableAndOneThatIsDeleted",
		},
		{
			"runs exit with 1",
			"cli/oneoff.go", "return errors.New(failure.Message())", "return nil",
			"e2e", "TestAPauseHoldsForCompactionABlockedTableAndOneThatIsDeleted",
		},
	}},
	{"a killed run comes back", []rule{
		{
			"each table has its own queues",
			"internal/protocol/names.go", `"millrace/" + url.PathEscape(name)`, `"millrace/"`,
			"internal/protocol", "TestNoTwoTablesOrOneOffRunsShareATaskQueue",
		},
		{
			"each one-off run has its own queue",
			"cli/oneoff.go", "TaskQueue: id", "TaskQueue: protocol.TableID(name)",
			"e2e", "TestAOneOffRunSharesNoQueueWithOtherRuns",
		},
		{
			"a one-off command polls for no schedule",
			"cli/oneoff.go", "c.poll(protocol.TableID(name), id)", "c.poll(append(protocol.TaskQueues(name), id)...)",
			"e2e", "TestAOneOffRunSharesNoQueueWithOtherRuns",
		},
		{
			"an orphan is terminated",
			"cli/oneoff.go", "c.TerminateWorkflow(", "func(...any) error { return nil }(",
			"e2e", "TestTheNextCommandEndsAKilledRunAndSweepsItsStaging",
		},
		{
			"its staging is swept",
			"cli/oneoff.go", "keys = append(keys, protocol.RunKey(id))", "",
			"e2e", "TestTheNextCommandEndsAKilledRunAndSweepsItsStaging",
		},
		{
			"other staging goes after a day",
			"internal/receipts/sweep.go", "time.Since(f.written) <= abandonedAfter", "true",
			"internal/receipts", "TestASweepLeavesLiveRunsAlone",
		},
		{
			"a host waits for its guests",
			"internal/devserver/share.go", "err = s.guests.Lock()", "",
			"e2e", "TestAHostWaitsForItsGuests",
		},
	}},
	{"Table continues as new", []rule{
		{
			"new updates are refused",
			"workflows/table.go", "if t.draining {", "if false {",
			"workflows", "TestATableThatDrainsAnswersWhatItTookAndRefusesTheRest",
		},
		{
			"those in flight are answered",
			"workflows/table.go", "case len(t.queue) > 0:",
			"case t.draining: return workflow.NewContinueAsNewError(ctx, protocol.TableWorkflow, t.TableInput); case len(t.queue) > 0:",
			"workflows", "TestATableThatDrainsAnswersWhatItTookAndRefusesTheRest",
		},
		{
			"callers ask again",
			"activities/ask.go", "app.Type() == protocol.ErrDraining", "false",
			"activities", "TestACommitIsSentAgainForAsLongAsTheTableDrains",
		},
		{
			"callers start the workflow",
			"activities/ask.go", "c.UpdateWithStartWorkflow(ctx, ",
			"func(o client.UpdateWithStartWorkflowOptions) (client.WorkflowUpdateHandle, error) { return c.UpdateWorkflow(ctx, o.UpdateOptions) }(",
			"activities", "TestACommitIsSentAgainForAsLongAsTheTableDrains",
		},
		{
			"an end before the answer is retried",
			"activities/ask.go", "answered && (app.Type()", "answered || answered && (app.Type()",
			"activities", "TestACommitIsRetriedIfTheTableEndedBeforeItAnswered",
		},
	}},
}
