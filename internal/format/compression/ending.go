package compression

import "strings"

// endings are the usual ones of compressed files. They decide which files are listed, but never how one is read.
var endings = []string{".gz", ".gzip", ".zst", ".zstd", ".bz2", ".xz", ".lz4", ".snappy", ".sz"}

// TrimEnding returns a path without its compression's ending, in any letter case. A path that has none is unchanged.
func TrimEnding(path string) string {
	for _, ending := range endings {
		start := len(path) - len(ending)
		if start >= 0 && strings.EqualFold(path[start:], ending) {
			return path[:start]
		}
	}
	return path
}
