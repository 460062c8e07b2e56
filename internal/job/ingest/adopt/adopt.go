// Package adopt picks the source files that an earlier job has loaded, by their age or from a list of paths, so that
// a new table can record them as consumed without reading them.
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
		unmatched, err = m.read(list)
		if err != nil {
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
			number++
			if strings.TrimSpace(text) == "" {
				continue
			}
			name, found := m.match(text)
			if found {
				m.named[name] = true
			} else if !strings.HasPrefix(text, "#") { // a comment, unless a file has that name
				unmatched = append(unmatched, Line{Number: number, Text: fault.Clip(text, 1000)})
			}
		}
	}
	if err := lines.Err(); err != nil {
		return nil, fmt.Errorf("line %d: %w", number+1, err)
	}
	return unmatched, nil
}

// match returns the file that a line names. It tries the line as it stands first, then as people and Spark spell paths.
func (m matcher) match(text string) (string, bool) {
	tidy := pathOf(strings.Trim(strings.TrimSpace(text), `"'`))
	spellings := []string{text, tidy, strings.ReplaceAll(tidy, `\`, "/")}
	if unescaped, err := url.PathUnescape(tidy); err == nil {
		spellings = append(spellings, unescaped)
	}
	for _, spelling := range spellings {
		if name, ok := m.find(path.Clean(spelling)); ok {
			return name, true
		}
	}
	return "", false
}

func (m matcher) isListed(name string) bool {
	_, listed := m.named[name]
	return listed
}

// find never matches by a path's end alone: a file of the same name from another folder would never be loaded.
func (m matcher) find(name string) (string, bool) {
	if m.isListed(name) {
		return name, true
	}
	for _, root := range []string{m.oldRoot, cmp.Or(m.root, "/"), path.Base(m.root)} {
		under, inside := location.Within(root, name)
		if root != "" && inside && m.isListed(under) {
			return under, true
		}
	}
	folder, err := store.Resolve(path.Dir(name)) // through a link, or from the working folder
	if err != nil {
		return "", false
	}
	under, inside := location.Within(m.root, path.Join(folder, path.Base(name)))
	return under, inside && m.isListed(under)
}

var urlStart = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9+.-]+:(//[^/]*)?(/|$)`)

// pathOf takes the scheme and the host off a URL.
func pathOf(text string) string { return urlStart.ReplaceAllString(text, "/") }
