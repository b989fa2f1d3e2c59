package workspace

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/proc"
)

const (
	maxCompletions = 50
	// maxWalkedDirs bounds the search for files outside a repository.
	maxWalkedDirs = 200
)

// Listing is a directory and the directories in it.
type Listing struct {
	Path        string   `json:"path"`
	Parent      string   `json:"parent" doc:"Empty at the root."`
	Directories []string `json:"directories" nullable:"false"`
}

// Directories lists path, which may begin with ~ or be relative to the host's working directory.
func Directories(ctx context.Context, host proc.Host, path string) (Listing, error) {
	info, err := host.Info(ctx)
	if err != nil {
		return Listing{}, err
	}
	if path == "~" || strings.HasPrefix(path, "~/") {
		path = info.Home + path[1:]
	}
	listing := Listing{Path: within(info.WorkDir, path), Directories: []string{}}
	entries, err := host.List(ctx, listing.Path)
	switch {
	case errors.Is(err, proc.ErrUnreachable):
		return Listing{}, err
	case errors.Is(err, fs.ErrNotExist):
		return Listing{}, fault.Field("path", "%s does not exist", listing.Path)
	case err != nil:
		return Listing{}, fault.Field("path", "cannot be listed: %v", err)
	}
	if parent := filepath.Dir(listing.Path); parent != listing.Path {
		listing.Parent = parent
	}
	for _, entry := range entries {
		if entry.IsDir {
			listing.Directories = append(listing.Directories, filepath.Base(entry.Path))
		}
	}
	return listing, nil
}

// Complete returns the files below dir that best match what a person has
// typed, relative to dir. In a repository it leaves out what git ignores.
func Complete(ctx context.Context, host proc.Host, dir, typed string) ([]string, error) {
	paths, err := listFiles(ctx, host, dir)
	if err != nil {
		return nil, err
	}
	type match struct {
		path string
		rank int
	}
	var matches []match
	typed = strings.ToLower(typed)
	for _, path := range paths {
		if rank, ok := rank(strings.ToLower(path), typed); ok {
			matches = append(matches, match{path, rank})
		}
	}
	slices.SortFunc(matches, func(a, b match) int {
		return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(len(a.path), len(b.path)), cmp.Compare(a.path, b.path))
	})
	matches = slices.Compact(matches) // git lists a file in conflict once for each side
	best := []string{}
	for _, m := range matches[:min(len(matches), maxCompletions)] {
		best = append(best, m.path)
	}
	return best, nil
}

// rank is lower for a better match.
func rank(path, typed string) (int, bool) {
	switch name := filepath.Base(path); {
	case strings.HasPrefix(name, typed):
		return 0, true
	case strings.Contains(name, typed):
		return 1, true
	case strings.Contains(path, typed):
		return 2, true
	}
	for _, letter := range typed {
		var found bool
		if _, path, found = strings.Cut(path, string(letter)); !found {
			return 0, false
		}
	}
	return 3, true
}

func listFiles(ctx context.Context, host proc.Host, dir string) ([]string, error) {
	out, err := git{host: host, dir: dir}.try(ctx, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
	if err == nil && len(out.Stdout) > 0 {
		return records(string(out.Stdout)), nil
	}
	return walk(ctx, host, dir)
}

// walk lists the files nearest to root, passing over hidden directories and npm's.
func walk(ctx context.Context, host proc.Host, root string) ([]string, error) {
	var paths []string
	dirs := []string{""}
	for i := 0; i < len(dirs) && i < maxWalkedDirs; i++ {
		entries, err := host.List(ctx, filepath.Join(root, dirs[i]))
		if errors.Is(err, proc.ErrUnreachable) || ctx.Err() != nil {
			return nil, cmp.Or(err, ctx.Err())
		}
		for _, entry := range entries {
			switch name := filepath.Base(entry.Path); {
			case !entry.IsDir:
				paths = append(paths, filepath.Join(dirs[i], name))
			case !strings.HasPrefix(name, ".") && name != "node_modules":
				dirs = append(dirs, filepath.Join(dirs[i], name))
			}
		}
	}
	return paths, nil
}
