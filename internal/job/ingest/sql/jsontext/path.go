package jsontext

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// Path is a compiled path of get_json_object, such as $.items[0].id.
type Path []pathStep

type pathStep struct {
	name  string
	index int // if there is no name
}

const everyItem = -1

var stepPattern = regexp.MustCompile(`^(?:\.([^.\[]+)|\['([^'?]+)'\]|\[(\d{1,9}|\*)\])`)

// CompilePath compiles a path. It gives nil for one that is malformed, which finds nothing.
func CompilePath(text string) (Path, error) {
	rest, rooted := strings.CutPrefix(text, "$")
	if !rooted {
		return nil, nil
	}
	if strings.Count(text, "[*]") > 1 {
		return nil, fmt.Errorf("the path %.100q has more than one [*], which is not supported", text)
	}
	path := Path{}
	for rest != "" {
		parts := stepPattern.FindStringSubmatch(rest)
		if parts == nil || parts[1]+parts[2] == "*" {
			return nil, nil
		}
		index, err := strconv.Atoi(parts[3])
		if err != nil {
			index = everyItem
		}
		path = append(path, pathStep{name: strings.TrimLeft(parts[1]+parts[2], " "), index: index})
		rest = rest[len(parts[0]):]
	}
	return path, nil
}

func (p Path) startsWithEveryItem() bool {
	return len(p) > 0 && p[0].name == "" && p[0].index == everyItem
}

// Find returns what a path leads to in a text: a string as it is, and anything else as JSON.
func (d *Document) Find(text string, path Path) (string, bool) {
	if path == nil || !d.parse(text, dialect{controlCharacters: true}) {
		return "", false
	}
	found := d.follow(0, path, false)
	if len(found) == 0 {
		return "", false
	}
	return found[0], true
}

// follow returns the matches under a node. If they are nested in a result, strings keep their quotes, and a [*] its brackets.
func (d *Document) follow(at int, path Path, nested bool) []string {
	n := d.nodes[at]
	switch {
	case len(path) == 0 && n.kind == stringNode && !nested:
		return []string{n.text}
	case len(path) == 0:
		return []string{string(d.appendNode(nil, at))}
	case n.kind == objectNode && path[0].name != "":
		return d.followName(at, path, nested)
	case n.kind != arrayNode || path[0].name != "":
		return nil
	case path.startsWithEveryItem():
		return d.followAll(at, path[1:], nested)
	}
	index := 0
	for child := range d.children(at) {
		if index == path[0].index {
			return d.follow(child, path[1:], nested || path[1:].startsWithEveryItem())
		}
		index++
	}
	return nil
}

func (d *Document) followName(object int, path Path, nested bool) []string {
	for child := range d.children(object) {
		if d.nodes[child].key != path[0].name || d.nodes[child].kind == nullNode {
			continue
		}
		if found := d.follow(child, path[1:], nested); found != nil {
			return found
		}
	}
	return nil
}

func (d *Document) followAll(array int, path Path, nested bool) []string {
	var all []string
	for child := range d.children(array) {
		all = append(all, d.follow(child, path, true)...)
	}
	if len(all) == 0 || len(all) == 1 && !nested {
		return all
	}
	return []string{"[" + strings.Join(all, ",") + "]"}
}
