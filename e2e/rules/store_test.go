//go:build mutants

package rules

var storeRules = []rule{
	{
		race: "a sweep meets a slow commit", name: "missing is not moved on a disk",
		file: "internal/store/local_move.go", text: "l.check(m.To, m.Size)", legacy: "nil",
		pkg: "internal/table/receipts", test: "TestAFileThatIsNeitherStagedNorInPlaceIsNotMoved",
	},
	{
		race: "a sweep meets a slow commit", name: "missing is not moved in a bucket",
		file: "internal/store/remote_move.go", text: "r.Stat(ctx, m.To)", legacy: "Info{Size: m.Size}, error(nil)",
		pkg: "internal/table/receipts", test: "TestAFileThatIsNeitherStagedNorInPlaceIsNotMoved",
	},
	{
		race: "a late move revives a compacted file", name: "a move on a disk is a rename",
		file: "internal/store/local_move.go", text: "os.Rename(", legacy: "os.Link(",
		pkg: "internal/store", test: "TestALocalDiskConforms",
	},
	{
		race: "a late move revives a compacted file", name: "a move in a bucket deletes its source",
		file: "internal/store/remote_move.go", text: "r.Remove(ctx, m.From)", legacy: "nil",
		pkg: "internal/table/receipts", test: "TestALateCopyDoesNotReviveAFileThatWasCompacted",
	},
	{
		race: "a late move revives a compacted file", name: "Azure never copies onto a blob",
		file: "internal/store/azure/azure.go", text: "URLOptions{AccessConditions: ifAbsent(true)}", legacy: "URLOptions{}",
		pkg: "internal/store/azure", test: "TestALateCopyLeavesTheBlobThatIsInPlaceAlone",
	},
	{
		race: "the answer to a create is lost", name: "the repeat takes its own file for success",
		file: "internal/store/remote_write.go", text: "r.holds(ctx, name, u.Data)", legacy: "false",
		pkg: "internal/store", test: "TestACreateWhoseAnswerIsLostKnowsItsFileByItsBytes",
	},
	{
		race: "the answer to a create is lost", name: "the repeat compares the bytes",
		file: "internal/store/remote_write.go", text: "r.holds(ctx, name, u.Data)", legacy: "true",
		pkg: "internal/store", test: "TestACreateWhoseAnswerIsLostKnowsItsFileByItsBytes",
	},
	{
		race: "Publish can never succeed", name: "before the receipt it is a refusal",
		file: "internal/store/local_move.go", text: "range targetFolders(moves, false)", legacy: "range []string{}",
		pkg: "internal/table/receipts", test: "TestAMoveThatCannotBeMadeIsRefusedBeforeTheReceipt",
	},
}
