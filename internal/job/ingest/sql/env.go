package sql

import (
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/millrace-io/millrace/internal/data/partition"
	"github.com/millrace-io/millrace/internal/data/schema"
	"github.com/millrace-io/millrace/internal/job/ingest/sql/expr"
)

// Env is what a query sees besides the rows.
type Env struct {
	Zone *time.Location // UTC if nil
	Now  time.Time      // the time of the run
	File *File          // nil for a stream

	// Folders are string columns wherever the query names them, unless the file has a column of that name.
	Folders []Folder
	// AllFolders puts all Folders under *, and StarFolders those with some keys, such as the keys that partitions name.
	AllFolders  bool
	StarFolders []string
	// FoldersFillNulls is for JSON and CSV, whose rows have all the columns of a schema, whether or not the file has them.
	FoldersFillNulls bool

	// Known has the columns of the source so far, before any shaping. One that the file lacks is null. It may be nil.
	Known *schema.Type
	// Filtered counts the rows that the condition drops. It may be nil.
	Filtered *atomic.Int64
}

// File is what _metadata holds.
type File struct {
	Path     string
	Name     string
	Size     int64
	Modified time.Time
}

const metadataColumn = "_metadata"

func (f *File) metadata() *expr.Expr {
	return expr.Struct([]string{"file_path", "file_name", "file_size", "file_modification_time"}, []*expr.Expr{
		text(f.Path),
		text(f.Name),
		expr.Constant(schema.Of(schema.Long), f.Size),
		expr.Constant(schema.Type{Kind: schema.Timestamp, Unit: schema.Micros}, f.Modified.UnixMicro()),
	})
}

func text(value string) *expr.Expr {
	return expr.Constant(schema.Of(schema.String), strings.ToValidUTF8(value, "\uFFFD"))
}

// Folder is a key=value folder in the path of a source file.
type Folder struct {
	Key   string
	Value string // empty for null, as in Hive
}

func (f Folder) value() *expr.Expr {
	if f.Value == "" {
		return expr.Null(schema.Of(schema.String))
	}
	return text(f.Value)
}

// FoldersOf finds the key=value folders in a file's path, which has slashes. Of two with one key, the inner counts.
func FoldersOf(filePath string) []Folder {
	var folders []Folder
	for _, name := range strings.Split(path.Dir(filePath), "/") {
		key, value, found := strings.Cut(name, "=")
		if !found || key == "" {
			continue
		}
		if value == partition.NullValue {
			value = ""
		}
		folder := Folder{Key: partition.Unescape(key), Value: partition.Unescape(value)}
		folders = slices.DeleteFunc(folders, func(outer Folder) bool { return strings.EqualFold(outer.Key, folder.Key) })
		folders = append(folders, folder)
	}
	return folders
}
