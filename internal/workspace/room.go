package workspace

import (
	"context"
	"errors"
	"path/filepath"
	"slices"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/proc"
)

// checkRoomFor refuses a move that would touch the person's uncommitted work, ignored files included.
func (r repository) checkRoomFor(ctx context.Context, move Advance) error {
	if operation, err := r.unfinished(ctx); err != nil {
		return err
	} else if operation != "" {
		return baseBusy(operation, r.dir)
	}
	moving, err := r.pathsBetween(ctx, move.Old, move.New)
	if err != nil {
		return err
	}
	_, changes, err := r.uncommitted(ctx)
	if err != nil {
		return err
	}
	inTheWay := paths(changes, func(c change) bool { return moving[c.path] && (c.isStaged() || !c.isSubmodule()) })
	added, err := r.pathsBetween(ctx, move.Old, move.New, "--diff-filter=A")
	if err != nil {
		return err
	}
	for path := range added {
		displaced, err := r.displacedBy(ctx, path, moving)
		if err != nil {
			return err
		}
		inTheWay = append(inTheWay, displaced...)
	}
	if len(inTheWay) == 0 {
		return nil
	}
	slices.Sort(inTheWay)
	return fault.New(fault.Conflict, "conflict", "nothing was merged, as that would overwrite your uncommitted changes to %s in %s: commit or move them first",
		nameSome(slices.Compact(inTheWay)), r.dir)
}

// displacedBy returns what is untracked and must go to make room for a new file: a file or a link
// at its path or above it, or what a directory of its name holds. Git removes ignored ones unasked.
func (r repository) displacedBy(ctx context.Context, path string, moving map[string]bool) ([]string, error) {
	for end, char := range path + "/" {
		if char != '/' {
			continue
		}
		part := path[:end]
		if part != path && moving[part] {
			return nil, nil // a tracked file, which becomes a directory
		}
		full := filepath.Join(r.dir, part)
		switch info, err := r.host.Stat(ctx, full); {
		case errors.Is(err, proc.ErrUnreachable):
			return nil, err
		case err != nil:
			return nil, ctx.Err()
		case !info.IsDir || info.Path != full:
			return []string{part}, nil
		}
	}
	inside, err := r.run(ctx, "ls-files", "-z", "--others", "--directory", "--no-empty-directory", "--", ":(literal)"+path)
	return records(inside), err
}

func baseBusy(operation, dir string) error {
	return fault.New(fault.Conflict, "base_busy", "nothing was merged, as git %s has stopped half-way in %s: finish or abort that first", operation, dir)
}
