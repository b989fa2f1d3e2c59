package workspace

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"path/filepath"
	"strings"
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
	if _, err := host.Stat(ctx, dir); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return utility(ctx, host, "rm", "-rf", dir)
}

func objectDir(ctx context.Context, host proc.Host, name string) (string, error) {
	info, err := host.Info(ctx)
	return filepath.Join(info.DataDir, "snapshots", name), err
}

func (r repository) snapshot(ctx context.Context, name string, origin *Origin) error {
	status, err := r.run(ctx, "status", "--porcelain", "-z", "--untracked-files=all", "--no-renames", "--ignore-submodules=dirty")
	if err != nil || status == "" {
		return err
	}
	if origin.Skipped, err = r.oversized(ctx, records(status)); err != nil {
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
	origin.Tree, err = scratch.run(ctx, "write-tree")
	return err
}

// oversized returns the untracked files, among the records of a status, that are too large to keep.
func (r repository) oversized(ctx context.Context, status []string) (paths []string, err error) {
	if len(status) > maxSnapshotFiles {
		return nil, errTooDirty
	}
	var total int64
	for _, record := range status {
		code, path := record[:2], record[3:]
		info, _ := r.host.Stat(ctx, filepath.Join(r.dir, path)) // a deleted file has no size
		if code == "??" && info.Size > maxFileSize {
			paths = append(paths, path)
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
	index := filepath.Join(objects, "index-"+rand.Text())
	done = func() { _ = r.host.Remove(context.WithoutCancel(ctx), index) }
	if _, err = r.host.Stat(ctx, r.index); err == nil {
		// Git compares the index's time with the files', so the copy must keep it.
		err = utility(ctx, r.host, "cp", "-p", r.index, index)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		done()
		return git{}, nil, err
	}
	quoted := `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(filepath.Join(r.commonDir, "objects")) + `"`
	return git{host: r.host, dir: r.dir, env: map[string]string{
		"GIT_INDEX_FILE":                   index,
		"GIT_OBJECT_DIRECTORY":             objects,
		"GIT_ALTERNATE_OBJECT_DIRECTORIES": quoted,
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
