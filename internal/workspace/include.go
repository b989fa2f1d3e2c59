package workspace

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/proc"
)

const (
	includeFile = ".worktreeinclude"
	// maxIncluded bounds the files that are copied one by one. A directory that is copied whole counts as one.
	maxIncluded = 1000
)

// copyScript copies paths from the directory $1 to the worktree that it runs in, and prints
// those that it leaves out. It replaces nothing, and follows no link on either side.
const copyScript = `unset $(git rev-parse --local-env-vars) GIT_LITERAL_PATHSPECS
source=$1; shift
for entry; do
	path=${entry%/}
	above=$path
	while [ ! -L "./$above" ] && [ ! -f "./$above" ] && [ "$above" != "${above%/*}" ]; do above=${above%/*}; done
	if [ -L "./$above" ] || [ -f "./$above" ] || [ -e "./$path" ] || ! git check-ignore --quiet --no-index "./$entry"; then
		printf '%s\0' "$entry"
	else
		mkdir -p "$(dirname "./$path")" && cp -RPp "$source/$path" "./$path" || exit
	fi
done`

// include copies to a worktree the ignored files that source's .worktreeinclude names. It returns those that it leaves out.
func include(ctx context.Context, host proc.Host, source, worktree string) (left []string, err error) {
	file := filepath.Join(source, includeFile)
	beginning, present, err := readSmall(ctx, host, file)
	if !present {
		return nil, err
	}
	// Git would read either as patterns that match nothing.
	if strings.ContainsRune(beginning, 0) || strings.Contains(beginning, "\r") && !strings.Contains(beginning, "\n") {
		return nil, fault.Field("worktree", "git cannot read %s: save it as UTF-8, with LF or CRLF at the ends of its lines", file)
	}
	from := git{host: host, dir: source}
	refused, err := from.copyIncluded(ctx, worktree, "--directory")
	if err != nil {
		return nil, err
	}
	// Of a directory that the worktree has too, or that is not ignored as a whole, some files may still be wanted.
	var directories []string
	for _, path := range refused {
		if strings.HasSuffix(path, "/") {
			directories = append(directories, ":(literal)"+path)
		} else {
			left = append(left, path)
		}
	}
	if len(directories) == 0 {
		return left, nil
	}
	refused, err = from.copyIncluded(ctx, worktree, append([]string{"--"}, directories...)...)
	return append(left, refused...), err
}

// copyIncluded copies what ls-files lists with some further arguments, and returns what it leaves out.
func (g git) copyIncluded(ctx context.Context, worktree string, args ...string) (left []string, err error) {
	listed, err := g.run(ctx, append([]string{"ls-files", "-z", "--others", "--ignored", "--exclude-from=" + includeFile}, args...)...)
	if err != nil {
		return nil, err
	}
	paths := slices.DeleteFunc(outermost(records(listed)), func(path string) bool {
		return strings.HasPrefix(worktree+"/", filepath.Join(g.dir, path)+"/") // the data directory may be in the repository
	})
	if len(paths) > maxIncluded {
		return nil, fault.Field("worktree", "%s names %d files, and the limit is %d; name whole directories, or leave them to the set-up",
			filepath.Join(g.dir, includeFile), len(paths), maxIncluded)
	}
	inside, left, err := g.splitByTarget(ctx, paths)
	if err != nil || len(inside) == 0 {
		return left, err
	}
	out, err := g.host.Run(ctx, proc.Command{Path: "sh", Args: append([]string{"-c", copyScript, "sh", g.dir}, inside...), Dir: worktree})
	if err == nil && out.Code != 0 {
		err = fault.New(fault.Conflict, "copy_failed", "a file that %s names could not be copied: %s", includeFile, strings.TrimSpace(string(out.Stderr)))
	}
	return append(left, records(string(out.Stdout))...), err
}

// outermost drops, from sorted paths, those that are in a directory which is listed too.
func outermost(paths []string) (kept []string) {
	directory := "/"
	for _, path := range paths {
		if strings.HasPrefix(path, directory) {
			continue
		}
		kept = append(kept, path)
		if strings.HasSuffix(path, "/") {
			directory = path
		}
	}
	return kept
}

// splitByTarget sets apart the links that lead out of the working tree, or nowhere.
func (g git) splitByTarget(ctx context.Context, paths []string) (inside, outside []string, err error) {
	top, err := g.host.Stat(ctx, g.dir)
	if err != nil {
		return nil, nil, fmt.Errorf("look at %s: %w", g.dir, err)
	}
	for _, path := range paths {
		if target, err := g.host.Stat(ctx, filepath.Join(g.dir, path)); err == nil && strings.HasPrefix(target.Path, top.Path+"/") {
			inside = append(inside, path)
		} else {
			outside = append(outside, path)
		}
	}
	return inside, outside, nil
}
