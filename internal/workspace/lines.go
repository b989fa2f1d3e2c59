package workspace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/proc"
)

// Side is one of the two states that a diff compares.
type Side string

// The sides.
const (
	Old Side = "old"
	New Side = "new"
)

// Lines returns a text file's lines, without their endings, on one side of a diff. It is NotFound if that side has no such file.
func (c *Checkout) Lines(ctx context.Context, against Against, side Side, path string) ([]string, error) {
	if err := CheckPaths("path", path); err != nil {
		return nil, err
	}
	files, err := c.Files(ctx, against, side)
	if err != nil {
		return nil, err
	}
	return files.Lines(ctx, path)
}

// Files is one side of a diff, from which many files can be read at little more than the cost of one.
type Files struct {
	repo     repository
	side     Side
	origins  []Origin
	oldNames map[string]string // of renamed files, by their new ones; nil until one is asked for
}

// Files returns one side of a diff.
func (c *Checkout) Files(ctx context.Context, against Against, side Side) (*Files, error) {
	if side != Old {
		against = AgainstStart // the new side is the same, and this costs least
	}
	repo, origins, err := c.origins(ctx, against)
	return &Files{repo: repo, side: side, origins: origins}, err
}

// Lines is Checkout.Lines for a path that has been checked. The old side of a renamed file answers to both its names.
func (f *Files) Lines(ctx context.Context, path string) ([]string, error) {
	read := f.repo.readWorking
	if f.side == Old {
		read = f.readOld
	}
	text, err := read(ctx, path)
	return splitLines(text, err, f.side, path)
}

func (f *Files) readOld(ctx context.Context, path string) (string, error) {
	text, missing := f.repo.readAtFirst(ctx, f.origins, path)
	if !errors.Is(missing, fs.ErrNotExist) {
		return text, missing
	}
	if f.oldNames == nil {
		diff, err := f.repo.diffFromFirst(ctx, f.origins, selection{countsOnly: true})
		if err != nil {
			return "", err
		}
		f.oldNames = map[string]string{}
		for _, file := range diff.Files {
			f.oldNames[file.Path] = file.OldPath
		}
	}
	if f.oldNames[path] == "" {
		return "", missing
	}
	return f.repo.readAtFirst(ctx, f.origins, f.oldNames[path])
}

var errTooLarge = errors.New("the file is too large")

// splitLines makes lines of what reading a file gave.
func splitLines(text string, err error, side Side, path string) ([]string, error) {
	const sniffed = 8000 // as git does
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fault.New(fault.NotFound, "not_found", "the %s side has no file %s", side, path)
	case errors.Is(err, errTooLarge):
		return nil, fault.Field("path", "%s is over 2 MiB", path)
	case err != nil:
		return nil, fmt.Errorf("read %s: %w", path, err)
	case strings.ContainsRune(text[:min(len(text), sniffed)], 0):
		return nil, fault.Field("path", "%s is not text", path)
	}
	lines := []string{}
	for line := range strings.Lines(text) {
		lines = append(lines, strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r"))
	}
	return lines, nil
}

// readWorking follows no link. As for git, the content of one is where it points.
func (r repository) readWorking(ctx context.Context, path string) (string, error) {
	full := filepath.Join(r.dir, path)
	parent, err := r.host.Stat(ctx, filepath.Dir(full))
	if err != nil {
		return "", err
	}
	if parent.Path != filepath.Dir(full) {
		return "", fs.ErrNotExist
	}
	info, err := r.host.Stat(ctx, full)
	switch {
	case errors.Is(err, proc.ErrUnreachable):
		return "", err
	case err != nil || info.Path != full:
		link, err := r.host.Run(ctx, proc.Command{Path: "readlink", Args: []string{full}, Dir: "/"})
		if err == nil && link.Code != 0 {
			err = fs.ErrNotExist
		}
		return string(link.Stdout), err
	case info.IsDir:
		return "", fs.ErrNotExist
	case info.Size > maxFileSize:
		return "", errTooLarge
	}
	data, err := r.host.ReadAt(ctx, full, 0, maxFileSize)
	return string(data), err
}

func (r repository) readAtFirst(ctx context.Context, origins []Origin, path string) (string, error) {
	return fromFirst(origins, func(from Origin) (string, error) { return r.readAt(ctx, from, path) })
}

// readAt returns a file as an origin has it.
func (r repository) readAt(ctx context.Context, from Origin, path string) (string, error) {
	g, err := r.reader(ctx, from)
	if err != nil {
		return "", err
	}
	tree, err := g.treeOf(ctx, from)
	if err != nil {
		return "", err
	}
	submodule, rest, err := r.submoduleOf(ctx, path)
	if err != nil {
		return "", err
	}
	if submodule == "" {
		return g.readBlob(ctx, tree, path)
	}
	pointer, err := g.entry(ctx, tree, submodule)
	if err != nil {
		return "", err
	}
	if pointer.kind == "tree" { // it was a plain directory then
		return g.readBlob(ctx, tree, path)
	}
	sub, err := open(ctx, r.host, filepath.Join(r.dir, submodule))
	if err != nil {
		return "", err
	}
	return sub.readAtFirst(ctx, sub.originsInside(from, submodule, pointer.object), rest)
}

// readBlob returns a file of any tree in the git's object store.
func (g git) readBlob(ctx context.Context, tree, path string) (string, error) {
	entry, err := g.entry(ctx, tree, path)
	switch {
	case err != nil:
		return "", err
	case entry.kind != "blob":
		return "", fs.ErrNotExist
	case entry.size > maxFileSize:
		return "", errTooLarge
	}
	out, err := g.try(ctx, "cat-file", "blob", entry.object)
	if err == nil && out.Code != 0 {
		err = gitFailed(out)
	}
	return string(out.Stdout), err
}

type treeEntry struct {
	kind, object string
	size         int
}

// entry returns what a tree has at a path, or the zero entry.
func (g git) entry(ctx context.Context, tree, path string) (treeEntry, error) {
	out, err := g.run(ctx, "ls-tree", "-z", "--long", tree, "--", ":(literal)"+path)
	fields := strings.Fields(out) // such as "100644 blob 1a2b 12\tpath"
	if err != nil || len(fields) < 4 {
		return treeEntry{}, err
	}
	size, _ := strconv.Atoi(fields[3]) // only a blob has one
	return treeEntry{kind: fields[1], object: fields[2], size: size}, nil
}
