package workspace

import (
	"context"
	"errors"
	"path/filepath"
	"time"

	"github.com/belay/belay/internal/proc"
)

const (
	// maxFileSize is the largest file that is kept in a snapshot or shown as a patch.
	maxFileSize = 2 << 20
	// Past any of these, the work begins at its commit and not at a snapshot.
	maxSnapshotFiles = 5000
	maxSnapshotBytes = 64 << 20
	maxSnapshotTime  = 5 * time.Second
)

var errTooDirty = errors.New("too many uncommitted changes for a snapshot")

// Snapshot adds the uncommitted changes to a workspace's origin, so that a diff leaves
// them out. If they cannot be kept, the commit will do: the diff then shows too much.
func (m *Manager) Snapshot(ctx context.Context, w *Workspace) error {
	host, err := m.hosts.Host(w.Worker)
	if err != nil {
		return err
	}
	bounded, cancel := context.WithTimeout(ctx, maxSnapshotTime)
	defer cancel()
	repo, err := open(bounded, host, w.Path)
	if err != nil {
		return ctx.Err()
	}
	w.Origin = Origin{Commit: repo.head}
	if repo.snapshot(bounded, w.ID, &w.Origin) != nil {
		_ = removeSnapshot(context.WithoutCancel(ctx), host, w.ID) // or else it goes with the workspace
		w.Origin = Origin{Commit: repo.head}
	}
	return ctx.Err()
}

func removeSnapshot(ctx context.Context, host proc.Host, name string) error {
	dir, err := objectDir(ctx, host, name)
	if err != nil {
		return err
	}
	return host.RemoveAll(ctx, dir)
}

// objectDir returns where a host keeps the git objects, or the scratch files, of this name.
func objectDir(ctx context.Context, host proc.Host, name string) (string, error) {
	info, err := host.Info(ctx)
	return filepath.Join(info.DataDir, "snapshots", name), err
}

func (r repository) snapshot(ctx context.Context, name string, origin *Origin) error {
	_, changes, err := r.uncommitted(ctx)
	if err != nil || len(changes) == 0 {
		return err
	}
	if origin.Skipped, err = r.oversized(ctx, changes); err != nil {
		return err
	}
	scratch, done, err := r.scratch(ctx, name)
	if err != nil {
		return err
	}
	defer done()
	if err := scratch.add(ctx, "--all", origin.Skipped); err != nil {
		return err
	}
	origin.Snapshot = name
	if origin.Tree, err = scratch.run(ctx, "write-tree"); err != nil {
		return err
	}
	if err := scratch.keepObjects(ctx, origin.Tree, r.head); err != nil {
		return err
	}
	return r.snapshotSubmodules(ctx, paths(changes, change.isDirtySubmodule), origin)
}

func (r repository) snapshotSubmodules(ctx context.Context, submodules []string, origin *Origin) error {
	for _, path := range submodules {
		sub, err := open(ctx, r.host, filepath.Join(r.dir, path))
		if err != nil {
			return err
		}
		inner := Origin{Commit: sub.head}
		if err := sub.snapshot(ctx, origin.Snapshot, &inner); err != nil {
			return err
		}
		if origin.Submodules == nil {
			origin.Submodules = map[string]Origin{}
		}
		origin.Submodules[path] = inner
	}
	return nil
}

// keepObjects gives a scratch git its own copy of all that a tree has and a commit, if there is one, lacks.
// Git writes no object that the repository has already, such as a staged file's, and the repository may prune that.
func (g git) keepObjects(ctx context.Context, tree, commit string) error {
	const script = `mkdir -p "$GIT_OBJECT_DIRECTORY/pack" &&
		git rev-list --objects "$1" ${2:+--not "$2^{tree}"} | git pack-objects -q --window=0 --non-empty "$GIT_OBJECT_DIRECTORY/pack/pack"`
	out, err := g.host.Run(ctx, proc.Command{Path: "sh", Args: []string{"-c", script, "sh", tree, commit}, Dir: g.dir, Env: g.env, Unset: hookVariables})
	if err == nil && out.Code != 0 {
		return gitFailed(out)
	}
	return err
}

// oversized returns the untracked files, among some changes, that are too large to keep.
func (r repository) oversized(ctx context.Context, changes []change) (paths []string, err error) {
	if len(changes) > maxSnapshotFiles {
		return nil, errTooDirty
	}
	var total int64
	for _, c := range changes {
		info, _ := r.host.Stat(ctx, filepath.Join(r.dir, c.path)) // a deleted file has no size
		if c.kind == '?' && info.Size > maxFileSize {
			paths = append(paths, c.path)
		} else if total += info.Size; total > maxSnapshotBytes {
			return nil, errTooDirty
		}
	}
	return paths, nil
}

// scratch returns a git that has a copy of the index until done is called, and
// writes objects only to the snapshot directory of this name.
func (r repository) scratch(ctx context.Context, name string) (g git, done func(), err error) {
	objects, err := objectDir(ctx, r.host, name)
	if err != nil {
		return git{}, nil, err
	}
	if err := r.host.WriteAt(ctx, filepath.Join(objects, "info", "packs"), 0, nil); err != nil {
		return git{}, nil, err
	}
	index, done, err := r.copyIndex(ctx)
	if err != nil {
		return git{}, nil, err
	}
	return git{host: r.host, dir: r.dir, env: map[string]string{
		"GIT_INDEX_FILE":                   index,
		"GIT_OBJECT_DIRECTORY":             objects,
		"GIT_ALTERNATE_OBJECT_DIRECTORIES": alternates(filepath.Join(r.commonDir, "objects")),
	}}, done, nil
}

// add puts every file in the index, but for those skipped and those that git
// cannot take, such as a nested repository without commits.
func (g git) add(ctx context.Context, how string, skipped []string) error {
	args := []string{"add", how, "--ignore-errors", "--", "."}
	for _, path := range skipped {
		args = append(args, ":(exclude,literal)"+path)
	}
	out, err := g.try(ctx, args...)
	if err == nil && out.Code != 0 && out.Code != 1 {
		return gitFailed(out)
	}
	return err
}
