package settings

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/store"
	"github.com/millrace-io/millrace/internal/store/location"
	"github.com/millrace-io/millrace/internal/table/receipts"
	"github.com/millrace-io/millrace/pipeline"
)

// resolvePlaces gives a job, which has its table, the full locations of its source and its dead-letter folder.
func resolvePlaces(job *protocol.Job, in pipeline.Ingest) error {
	var err error
	job.Source.Root, err = store.Resolve(in.Source)
	if err != nil {
		return fmt.Errorf("the source: %w", err)
	}
	usual := location.Join(job.Table.Location, receipts.Folder+"/dead-letter")
	job.DeadLetter, err = store.Resolve(cmp.Or(in.DeadLetter, usual))
	if err != nil {
		return fmt.Errorf("the dead-letter folder: %w", err)
	}
	return nil
}

// checkPlaces refuses a source, a table and a dead-letter folder that would take each other's files for their own.
func checkPlaces(job protocol.Job) error {
	if under, inside := location.Within(job.Table.Location, job.Source.Root); inside && !store.Hidden(under) {
		return fmt.Errorf("the source %s lies in the table %s: keep the two apart", job.Source.Root, job.Table.Location)
	}
	if _, inside := location.Within(job.DeadLetter, job.Source.Root); inside {
		return fmt.Errorf("the source lies in the dead-letter folder %s: keep the two apart", job.DeadLetter)
	}
	if _, inside := location.Within(job.DeadLetter, job.Table.Location); inside {
		return fmt.Errorf("the table lies in the dead-letter folder %s: keep the two apart", job.DeadLetter)
	}
	under, inside := location.Within(job.Table.Location, job.DeadLetter)
	own, isOwn := location.Within(receipts.Folder, under)
	switch {
	case !inside:
		return nil
	case !store.Hidden(under) || strings.Contains(under, "="):
		return fmt.Errorf(`the table's readers would trip on the dead-letter folder %s: put it outside the table, `+
			`or start its name with "_"`, job.DeadLetter)
	case isOwn && !strings.HasPrefix(own, "dead-letter"):
		return fmt.Errorf("%s is for Millrace's own files: put the dead-letter folder elsewhere", job.DeadLetter)
	case job.DeadLetterMove:
		return fmt.Errorf("dead-letter-move needs a dead-letter folder outside the table, " +
			"or deleting the table would delete the only copy")
	}
	return nil
}
