package workspace

import (
	"context"
	"slices"
	"strings"

	"github.com/belay/belay/internal/proc"
)

// Trees is two states of some files, as git trees in a bare repository of Belay's own.
type Trees struct {
	Host     proc.Host
	Dir      string
	Old, New string
	// LeftOut are files that differ too, and are in neither tree. Each has only a path and a status.
	LeftOut []FileDiff
}

func (t Trees) comparison() comparison {
	return comparison{git: git{host: t.Host, dir: t.Dir, env: map[string]string{"GIT_DIR": "."}}, from: t.Old, to: t.New}
}

// Diff returns how the two differ: in some paths or, with none, in all.
func (t Trees) Diff(ctx context.Context, only ...string) (Diff, error) {
	if err := CheckPaths("path", only...); err != nil {
		return Diff{}, err
	}
	diff, err := t.comparison().files(ctx, selection{paths: only})
	for _, file := range t.LeftOut {
		if len(only) == 0 || slices.Contains(only, file.Path) {
			file.Binary = true
			diff.Files = append(diff.Files, file)
		}
	}
	slices.SortStableFunc(diff.Files, func(a, b FileDiff) int { return strings.Compare(a.Path, b.Path) })
	return diff.bounded(), err
}

// Lines is Checkout.Lines. It finds the old side of a renamed file by either name.
func (t Trees) Lines(ctx context.Context, side Side, path string) ([]string, error) {
	if err := CheckPaths("path", path); err != nil {
		return nil, err
	}
	c := t.comparison()
	tree := t.New
	if side == Old {
		diff, err := c.list(ctx, selection{countsOnly: true}, maxFileSize)
		if err != nil {
			return nil, err
		}
		if i := slices.IndexFunc(diff.Files, func(f FileDiff) bool { return f.Path == path && f.OldPath != "" }); i >= 0 {
			path = diff.Files[i].OldPath
		}
		tree = t.Old
	}
	text, err := c.readBlob(ctx, tree, path)
	return splitLines(text, err, side, path)
}
