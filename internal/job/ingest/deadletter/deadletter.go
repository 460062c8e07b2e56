// Package deadletter keeps a copy of each file that was given up on, with a report beside it.
package deadletter

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/job/ingest/discover"
	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/store"
	"github.com/millrace-io/millrace/internal/store/location"
	"github.com/millrace-io/millrace/internal/table/ledger"
)

const (
	reportSuffix = ".error.json"
	maxName      = 230 // leaves room for a number and the report's suffix
	copyMemory   = 8 << 20
)

// report is the JSON beside a copy.
type report struct {
	ledger.File
	Source string `json:"source"`
	Table  string `json:"table"`
	protocol.Failure
	Time time.Time `json:"time"`
}

func (r report) text() []byte {
	text, _ := json.MarshalIndent(r, "", "  ") // it holds nothing that cannot be encoded
	return append(text, '\n')
}

// rewriteReport is for a file that was read from its copy, and has failed again.
func rewriteReport(ctx context.Context, r report) error {
	copied := store.At(string(r.From))
	r.From = ""
	return store.WriteFile(ctx, copied.Store, copied.Path+reportSuffix, r.text())
}

// FindCopy returns an entry's copy. It reports false if that is gone, or if the copy of another version has taken its name.
func FindCopy(ctx context.Context, e ledger.Entry) (_ store.Info, there bool, _ error) {
	if e.Copy == "" {
		return store.Info{}, false, nil
	}
	copied := store.At(string(e.Copy))
	info, err := copied.Stat(ctx, copied.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return info, false, nil
	} else if err != nil {
		return info, false, err
	}
	var theirs report
	text, err := store.ReadFile(ctx, copied.Store, copied.Path+reportSuffix)
	if err != nil || json.Unmarshal(text, &theirs) != nil {
		return info, true, ctx.Err() // nothing speaks against it
	}
	return info, theirs.Size == e.Size && theirs.Version == e.Version, nil
}

// Copy puts a file and its report in the dead-letter folder, and returns the copy's location. It may be repeated.
// If the file is no longer the version that failed, the error is [discover.ErrChanged].
//
// A copy of other bytes is never overwritten, since it may be the only one left.
func Copy(ctx context.Context, source, folder store.Store, in protocol.DeadLetterInput) (string, error) {
	file, err := discover.Open(ctx, source, in.File)
	if err != nil {
		return "", err
	}
	defer file.Close()
	mine := report{in.File, in.Job.Source.Root, in.Job.Table.Location, in.Failure, time.Now().UTC()}
	if in.File.From != "" {
		return string(in.File.From), rewriteReport(ctx, mine)
	}
	name, err := claim(ctx, folder, nameFor(in.Job, in.File.Path), mine)
	if err != nil {
		return "", err
	}
	out, err := folder.Create(ctx, name)
	if err != nil {
		return "", err
	}
	defer out.Abort()
	_, err = io.Copy(out, io.NewSectionReader(store.ReadAhead(source, file, in.File.Size, copyMemory), 0, in.File.Size))
	if err = cmp.Or(discover.Unchanged(ctx, source, in.File), err); err != nil {
		if copied, _ := store.Exists(ctx, folder, name); !copied {
			_ = folder.Remove(ctx, name+reportSuffix) // a report alone misleads, but harms nothing
		}
		return "", err
	}
	return location.Join(folder.Location(), name), out.Commit()
}

// claim takes the first name that is free, or is this version's already, by writing its report.
func claim(ctx context.Context, folder store.Store, base string, mine report) (string, error) {
	text := mine.text()
	for n, name := 2, base; ; n, name = n+1, fmt.Sprintf("%s.%d", base, n) {
		var theirs report
		data, err := store.ReadFile(ctx, folder, name+reportSuffix)
		if err == nil {
			if json.Unmarshal(data, &theirs) == nil && theirs.File == mine.File && theirs.Source == mine.Source {
				return name, store.WriteFile(ctx, folder, name+reportSuffix, text)
			}
			continue
		}
		if !errors.Is(err, fs.ErrNotExist) {
			return "", err
		}
		if taken, err := store.Exists(ctx, folder, name); err != nil {
			return "", err
		} else if taken {
			continue
		}
		if err := folder.CreateIfAbsent(ctx, name+reportSuffix, text); !errors.Is(err, fs.ErrExist) {
			return name, err
		}
	}
}

// insideTable keeps the table's readers off a copy: Spark trips on "=", and DuckDB on the ending.
var insideTable = strings.NewReplacer("=", "%3D", ".parquet", "%2Eparquet")

func nameFor(job protocol.Job, file ledger.Path) string {
	name := string(file)
	if _, inside := location.Within(job.Table.Location, job.DeadLetter); inside {
		name = insideTable.Replace(name)
	}
	switch location.Split(job.DeadLetter).Scheme {
	case "":
	case location.HDFS:
		name = strings.ReplaceAll(name, ":", "%3A")
		fallthrough
	default:
		name = strings.ToValidUTF8(name, "\uFFFD")
	}
	parts := slices.DeleteFunc(strings.Split(name, "/"), func(part string) bool { return part == "" }) // a bucket can hold "a//b"
	for i, part := range parts {
		if len(part) > maxName {
			parts[i] = fmt.Sprintf("%s%.4x", fault.Clip(part, maxName-16), sha256.Sum256([]byte(part)))
		}
	}
	return strings.Join(parts, "/")
}

// RemoveSource completes a move, once the copy is made and the ledger knows of it. A file that has changed stays.
func RemoveSource(ctx context.Context, source store.Store, file ledger.File) error {
	if err := discover.CheckSource(ctx, source); err != nil || file.From != "" {
		return err
	}
	if err := source.RemoveVersion(ctx, string(file.Path), file.Size, file.Version); !errors.Is(err, discover.ErrChanged) {
		return err
	}
	return nil
}
