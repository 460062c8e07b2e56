// Package adopt picks the source files that an earlier job has loaded.
package adopt

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"net/url"
	"os"
	"path"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/job/ingest/discover"
	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/store"
	"github.com/millrace-io/millrace/internal/store/location"
)

// Line is a line of the list that names no file of the source.
type Line struct {
	Number int    `json:"line"`
	Text   string `json:"text"`
}

// Pick returns the files under root that an adoption names, and the lines of its list that name none.
func Pick(files []discover.Found, root string, a protocol.Adoption) (picked []discover.Found, unmatched []Line, err error) {
	named := make(map[string]bool, len(files))
	for _, f := range files {
		named[string(f.Path)] = f.ModTime.Before(a.Before)
	}
	if a.List != "" {
		list, err := os.Open(a.List)
		if err != nil {
			return nil, nil, fault.Settingsf("read the list of consumed files: %v", err)
		}
		defer list.Close()
		m := matcher{root: location.Split(root).Path, oldRoot: pathOf(a.OldRoot), named: named}
		if unmatched, err = m.read(list); err != nil {
			return nil, nil, fault.Settingsf("read the list of consumed files %s: %v", a.List, err)
		}
	}
	for _, f := range files {
		if named[string(f.Path)] {
			picked = append(picked, f)
		}
	}
	return picked, unmatched, nil
}

type matcher struct {
	root, oldRoot string
	named         map[string]bool
}

func (m matcher) read(list io.Reader) (unmatched []Line, err error) {
	lines := bufio.NewScanner(transform.NewReader(list, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(nil, 1<<30) // a list whose lines end in CR alone is one line here
	number := 0
	for lines.Scan() {
		for text := range strings.SplitSeq(strings.TrimRight(lines.Text(), "\r"), "\r") {
			if number++; strings.TrimSpace(text) != "" && !m.mark(text) && !strings.HasPrefix(text, "#") {
				unmatched = append(unmatched, Line{number, fault.Clip(text, 1000)})
			}
		}
	}
	if err := lines.Err(); err != nil {
		return nil, fmt.Errorf("line %d: %w", number+1, err)
	}
	return unmatched, nil
}

// mark tries a line as it stands first, then as people and Spark spell paths.
func (m matcher) mark(text string) bool {
	tidy := pathOf(strings.Trim(strings.TrimSpace(text), `"'`))
	spellings := []string{text, tidy, strings.ReplaceAll(tidy, `\`, "/")}
	if unescaped, err := url.PathUnescape(tidy); err == nil {
		spellings = append(spellings, unescaped)
	}
	for _, spelling := range spellings {
		if name, ok := m.find(path.Clean(spelling)); ok {
			m.named[name] = true
			return true
		}
	}
	return false
}

// find never matches by a path's end alone: a file of the same name from another folder would never be loaded.
func (m matcher) find(name string) (string, bool) {
	exists := func(name string, ok bool) bool {
		_, listed := m.named[name]
		return ok && listed
	}
	if exists(name, true) {
		return name, true
	}
	for _, root := range []string{m.oldRoot, cmp.Or(m.root, "/"), path.Base(m.root)} {
		if under, ok := location.Within(root, name); root != "" && exists(under, ok) {
			return under, true
		}
	}
	folder, err := store.Resolve(path.Dir(name)) // through a link, or from the working folder
	under, ok := location.Within(m.root, path.Join(folder, path.Base(name)))
	return under, err == nil && exists(under, ok)
}

var urlStart = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9+.-]+:(//[^/]*)?(/|$)`)

// pathOf takes the scheme and the host off a URL.
func pathOf(text string) string { return urlStart.ReplaceAllString(text, "/") }
