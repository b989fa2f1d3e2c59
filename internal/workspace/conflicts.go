package workspace

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// markerPattern matches the lines that git puts around a conflict.
const markerPattern = `^(<{7,}|>{7,})( |$)`

// unresolved returns the files that a merge has left in conflict, less those that have been put right since.
// An agent in a sandbox may be unable to tell git so, and so the files themselves are looked at.
func (r repository) unresolved(ctx context.Context) ([]string, error) {
	out, err := r.run(ctx, "ls-files", "-z", "--unmerged")
	if err != nil {
		return nil, fmt.Errorf("list the conflicts: %w", err)
	}
	var unmerged, onBothSides []string
	sides := map[string]int{}
	for _, record := range records(out) { // such as "100644 1a2b 2\tpath", where 1 is the ancestor
		entry, path, _ := strings.Cut(record, "\t")
		unmerged = append(unmerged, path)
		if !strings.HasSuffix(entry, " 1") {
			sides[path]++
		}
		if sides[path] == 2 {
			onBothSides = append(onBothSides, path)
		}
	}
	cleared, err := r.searchMarkers(ctx, "--files-without-match", onBothSides)
	if err != nil {
		return nil, err
	}
	conflicts := []string{}
	for _, path := range slices.Compact(unmerged) {
		remains := !slices.Contains(cleared, path)
		if sides[path] < 2 { // one side has deleted it, and doing the same settles that
			if remains, err = exists(ctx, r.host, filepath.Join(r.dir, path)); err != nil {
				return nil, err
			}
		}
		if remains {
			conflicts = append(conflicts, path)
		}
	}
	return conflicts, nil
}

// searchMarkers returns the files, among some, with or without conflict markers.
// It leaves out those that git never puts any in, such as images.
func (r repository) searchMarkers(ctx context.Context, which string, files []string) ([]string, error) {
	if len(files) == 0 {
		return nil, nil
	}
	args := []string{
		"grep", "-z", "-I", "--no-color", "--no-recurse-submodules", "--extended-regexp", which, "-e", markerPattern,
		"--", ":(exclude,attr:-merge)", ":(exclude,attr:merge=binary)",
	}
	out, err := r.answer(ctx, append(args, literally(files)...)...)
	if err != nil {
		return nil, fmt.Errorf("look for conflict markers: %w", err)
	}
	return records(out), nil
}
