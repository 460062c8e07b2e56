package runs

import (
	"github.com/millrace-io/millrace/internal/protocol"
)

// Adopt marks the files of an ingest as consumed without reading them. It only ever runs as a one-off.
type Adopt struct {
	Ingest
	Adoption *protocol.Adoption
}

// Request implements [Run].
func (r *Adopt) Request(sweep []string) Request {
	return Request{
		Workflow: protocol.AdoptWorkflow,
		Input:    protocol.IngestInput{Format: r.Job.InputVersion(), Job: r.Job, Adoption: r.Adoption, Sweep: sweep},
		Summary:  protocol.RunSummary(r.Job),
		Memory:   r.Job.Memory,
	}
}
