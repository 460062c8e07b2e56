package ledger

// Kind says what a commit is for. It is not stored: [Commit.Kind] derives it from the fields that are.
type Kind string

// The kinds of commit. Only the first three can add or remove data files.
const (
	KindIngest  Kind = "ingest"  // adds the rows of source files
	KindStream  Kind = "stream"  // moves a stream's offset, and adds the rows before it if there are any
	KindMerge   Kind = "merge"   // replaces some data files by one with the same rows
	KindOrder   Kind = "order"   // records an operator's order
	KindAccept  Kind = "accept"  // accepts data files that differ from the receipts
	KindEntries Kind = "entries" // changes only what the ledger says of a source or its files, as a dead letter does
)

// Kind returns what the commit is for.
func (c Commit) Kind() Kind {
	switch {
	case c.Stream != nil:
		return KindStream
	case c.Rows != nil:
		return KindIngest
	case c.Merged != "":
		return KindMerge
	case c.Order != nil:
		return KindOrder
	case len(c.Accepts) > 0:
		return KindAccept
	default:
		return KindEntries
	}
}
