package discover

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/millrace-io/millrace/internal/base/parallel"
	"github.com/millrace-io/millrace/internal/store"
)

// Expand replaces each "*" in the paths of some folders by the names that are there.
func Expand(ctx context.Context, source store.Store, folders []string) ([]string, error) {
	for len(folders) > 0 && slices.Contains(strings.Split(folders[0], "/"), "*") { // all have theirs at the same depth
		rests := map[string][]string{}
		var parents []string
		for _, folder := range folders {
			levels := strings.Split(folder, "/")
			star := slices.Index(levels, "*")
			parent := path.Join(levels[:star]...)
			if rests[parent] == nil {
				parents = append(parents, parent)
			}
			rests[parent] = append(rests[parent], path.Join(levels[star+1:]...))
		}
		found := make([][]string, len(parents))
		err := parallel.For(len(parents), store.Width(source, 1), func(i int) error {
			entries, err := source.List(ctx, parents[i])
			for _, e := range entries {
				if !fitsStar(e) {
					continue
				}
				for _, rest := range rests[parents[i]] {
					found[i] = append(found[i], path.Join(e.Path, rest))
				}
			}
			return err
		})
		if err != nil {
			return nil, err
		}
		folders = slices.Concat(found...)
	}
	return folders, nil
}

// fitsStar reports whether an entry is a folder, or a link, that "*" stands for.
func fitsStar(e store.Info) bool {
	name := path.Base(e.Path)
	return (e.Dir || e.Special) && !store.Hidden(name) && !store.Unfinished(name) && name != "*"
}
