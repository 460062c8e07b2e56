package settings

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/store"
	"github.com/millrace-io/millrace/internal/store/location"
	"github.com/millrace-io/millrace/internal/table/receipts"
	"github.com/millrace-io/millrace/pipeline"
)

const (
	maxName = 100

	// maxEscapedName leaves room for the rest of a workflow's ID, of which Temporal's databases keep 255 characters.
	maxEscapedName = 200
)

var (
	notInName = regexp.MustCompile(`[^\pL\pN._-]`)
	hiveName  = regexp.MustCompile(`^([\pL\pN_-]+)\.([\pL\pN_-]+)$`)
)

// Table says which table is meant, by its name and its location.
func Table(ctx context.Context, t pipeline.Table) (table protocol.Table, err error) {
	name := ""
	table.SingleWriter, table.Classic = t.SingleWriter, strings.EqualFold(t.Encodings, "classic")
	if !table.Classic && !strings.EqualFold(cmp.Or(t.Encodings, "auto"), "auto") {
		return table, fmt.Errorf("encodings %q is unknown: it can be auto or classic", t.Encodings)
	}
	table.StopIfMissing = strings.EqualFold(t.OnMissing, "stop")
	if !table.StopIfMissing && !strings.EqualFold(cmp.Or(t.OnMissing, "restart"), "restart") {
		return table, fmt.Errorf("on-missing %q is unknown: it can be restart or stop", t.OnMissing)
	}
	if t.Compact != nil && t.Compact.Warehouse != "" {
		name = strings.ToLower(t.Location)
		table.Location, err = inWarehouse(ctx, t.Compact.Warehouse, t.Location)
	} else if table.Location, err = store.Resolve(t.Location); err == nil {
		name = location.Base(table.Location)
	}
	if err != nil {
		return table, fmt.Errorf("the table's location: %w", err)
	}
	if table.Name = t.Name; t.Name != "" {
		return table, CheckName(t.Name)
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second) // this machine need not reach the store
	defer cancel()
	if first, err := (receipts.Log{Table: store.Open(table.Location)}).Identity(ctx); err == nil && first.Name != "" {
		name = first.Name // the one that it was made under
	}
	table.Name = tidyName(name, maxName)
	return table, nil
}

// inWarehouse finds db.table. Hive puts names in lower case, and the tables of "default" in the warehouse itself.
func inWarehouse(ctx context.Context, warehouse, name string) (string, error) {
	m := hiveName.FindStringSubmatch(name)
	if m == nil {
		return "", fmt.Errorf("with a warehouse it must be db.table, not %q", name)
	}
	root, err := store.Resolve(warehouse)
	if err != nil {
		return "", err
	}
	typed := m[1] + ".db/" + m[2]
	places := []string{typed, strings.ToLower(typed)}
	if strings.EqualFold(m[1], "default") {
		places = append(places, strings.ToLower(m[2]))
	}
	for _, place := range places {
		if there, _ := store.Exists(ctx, store.Open(root), place+"/"); there {
			return store.Resolve(location.Join(root, place))
		}
	}
	return store.Resolve(location.Join(root, places[1]))
}

// IsHiveName reports whether text looks like db.table.
func IsHiveName(text string) bool { return hiveName.MatchString(text) }

// CheckName refuses a name that is not a plain word.
func CheckName(name string) error {
	if notInName.MatchString(name) || len(name) > maxName || len(url.PathEscape(name)) > maxEscapedName {
		return fmt.Errorf("%q cannot be a name: use up to %d letters, digits, dots, dashes and underscores, or fewer if they are not ASCII", name, maxName)
	}
	return nil
}

// OtherName is a name for a table whose default name another table has.
func OtherName(at string) string {
	sum := sha256.Sum256([]byte(at))
	return fmt.Sprintf("%s-%x", tidyName(location.Base(at), maxName-9), sum[:4])
}

func tidyName(name string, limit int) string {
	name = notInName.ReplaceAllString(name, "_")
	for len(name) > limit || len(url.PathEscape(name)) > limit+maxEscapedName-maxName {
		_, last := utf8.DecodeLastRuneInString(name)
		name = name[:len(name)-last]
	}
	return name
}
