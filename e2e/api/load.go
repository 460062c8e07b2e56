package main

import (
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// loadPublic returns the path of the module in the working folder, and the packages that it offers to other modules.
func loadPublic() (string, []*types.Package, error) {
	modules, err := goList("-m")
	if err != nil {
		return "", nil, err
	}
	module := modules[0]
	paths, err := goList("./...")
	if err != nil {
		return "", nil, err
	}
	paths = slices.DeleteFunc(paths, func(path string) bool { return !isPublic(module, path) })

	// The compiler's export data is in the build cache already, and far quicker to read than the source of every dependency.
	lines, err := goList(append([]string{"-export", "-f", "{{.ImportPath}} {{.Export}}"}, paths...)...)
	if err != nil {
		return "", nil, err
	}
	exports := map[string]string{}
	for _, line := range lines {
		path, file, _ := strings.Cut(line, " ")
		exports[path] = file
	}
	loader := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) })

	var packages []*types.Package
	for _, path := range paths {
		pkg, err := loader.Import(path)
		if err != nil {
			return "", nil, fmt.Errorf("load %s: %w", path, err)
		}
		packages = append(packages, pkg)
	}
	return module, packages, nil
}

func isPublic(module, path string) bool {
	folders := strings.Split(strings.TrimPrefix(path, module+"/"), "/")
	return !slices.Contains(folders, "internal") && !slices.Contains([]string{"cmd", "examples", "e2e"}, folders[0])
}

// goList returns the lines that "go list" prints.
func goList(args ...string) ([]string, error) {
	cmd := exec.Command("go", append([]string{"list"}, args...)...)
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("go list: %w", err)
	}
	return strings.Split(strings.TrimSpace(string(out)), "\n"), nil
}
