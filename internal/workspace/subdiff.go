package workspace

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
)

// submoduleOf returns the outermost submodule that a path is inside, and the rest of the path. Outside any, the first is empty.
func (r repository) submoduleOf(ctx context.Context, path string) (submodule, rest string, err error) {
	for i, char := range path {
		if char != '/' {
			continue
		}
		if found, err := exists(ctx, r.host, filepath.Join(r.dir, path[:i], ".git")); found || err != nil {
			return path[:i], path[i+1:], err
		}
	}
	return "", path, nil
}

// splitAtSubmodules returns what is wanted of this repository, and by submodule the paths that are wanted in each.
func (r repository) splitAtSubmodules(ctx context.Context, wanted selection) (outer selection, inner map[string][]string, err error) {
	outer, inner = wanted, map[string][]string{}
	outer.paths = nil
	for _, path := range wanted.paths {
		submodule, rest, err := r.submoduleOf(ctx, path)
		if err != nil {
			return selection{}, nil, err
		}
		if submodule != "" {
			inner[submodule], path = append(inner[submodule], rest), submodule
		}
		outer.paths = append(outer.paths, path)
	}
	return outer, inner, nil
}

// openSubmodule returns false for one that is not checked out.
func (r repository) openSubmodule(ctx context.Context, path string) (repository, bool, error) {
	dir := filepath.Join(r.dir, path)
	if found, err := exists(ctx, r.host, filepath.Join(dir, ".git")); !found {
		return repository{}, false, err
	}
	sub, err := open(ctx, r.host, dir)
	if isNotARepository(err) {
		return repository{}, false, nil
	}
	return sub, err == nil, err
}

// originsInside returns where the diff of a submodule begins, given the commit that it was at, if any.
func (r repository) originsInside(outer Origin, path, commit string) []Origin {
	if snapshot, found := outer.Submodules[path]; found {
		return r.originsSince(&snapshot)
	}
	if strings.Trim(commit, "0") == "" {
		return r.originsSince(nil)
	}
	return r.originsSince(&Origin{Commit: commit})
}

// expandSubmodules adds the files that differ inside submodules. A submodule itself stays only if it is at another commit.
func (r repository) expandSubmodules(ctx context.Context, diff Diff, from Origin, wanted selection, inner map[string][]string) (Diff, error) {
	outer := diff.Files
	diff.Files = make([]FileDiff, 0, len(outer))
	for _, file := range outer {
		var sub repository
		var found bool
		var err error
		if file.NewMode == submoduleMode {
			if sub, found, err = r.openSubmodule(ctx, file.Path); err != nil {
				return Diff{}, err
			}
		}
		if !found || sub.head != file.oldObject && len(inner[file.Path]) == 0 {
			diff.Files = append(diff.Files, file)
		}
		if !found {
			continue
		}
		within := selection{paths: inner[file.Path], countsOnly: wanted.countsOnly, prefix: wanted.prefix + file.Path + "/"}
		inside, err := fromFirst(sub.originsInside(from, file.Path, file.oldObject), func(from Origin) (Diff, error) { return sub.diff(ctx, from, within) })
		if err != nil {
			return Diff{}, fmt.Errorf("look into the submodule %s: %w", file.Path, err)
		}
		diff.Truncated = diff.Truncated || inside.Truncated
		for _, changed := range inside.Files {
			diff.Files = append(diff.Files, changed.inside(file.Path))
		}
	}
	return diff, nil
}

// inside returns a submodule's file as the repository around it names it.
func (f FileDiff) inside(submodule string) FileDiff {
	f.Path, f.Submodule = filepath.Join(submodule, f.Path), filepath.Join(submodule, f.Submodule)
	if f.OldPath != "" {
		f.OldPath = filepath.Join(submodule, f.OldPath)
	}
	return f
}
