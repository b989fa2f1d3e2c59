package workspace

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"path/filepath"
	"strings"
	"time"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/proc"
)

const (
	// maxFileSize is the largest file that is kept in a snapshot or shown as a patch.
	maxFileSize = 2 << 20
	// Past any of these, a block begins at its commit and not at a snapshot.
	maxSnapshotFiles = 5000
	maxSnapshotBytes = 64 << 20
	maxSnapshotTime  = 5 * time.Second
)

var errTooDirty = errors.New("too many uncommitted changes for a snapshot")

// Locate returns the project that dir belongs to, and its commit as an origin.
// Outside a repository, they are dir itself and nil.
func Locate(ctx context.Context, host proc.Host, dir string) (project string, origin *blocks.Origin, err error) {
	return Begin(ctx, host, dir, "")
}

// Begin is Locate with a snapshot of the uncommitted changes, so that a diff
// leaves them out. The snapshot is kept under the block's id until Forget.
func Begin(ctx context.Context, host proc.Host, dir, blockID string) (project string, origin *blocks.Origin, err error) {
	repo, err := open(ctx, host, dir)
	if errors.Is(err, proc.ErrUnreachable) {
		return "", nil, err
	} else if err != nil {
		return dir, nil, ctx.Err() // an agent can work where git cannot
	}
	bounded, cancel := context.WithTimeout(ctx, maxSnapshotTime)
	defer cancel()
	origin = &blocks.Origin{Commit: repo.head}
	if blockID != "" && repo.snapshot(bounded, blockID, origin) != nil {
		// The commit will do: the diff then shows too much, but the block can start.
		_ = Forget(context.WithoutCancel(ctx), host, blockID)
		origin = &blocks.Origin{Commit: repo.head}
	}
	return repo.project(), origin, ctx.Err()
}

// Forget removes a block's snapshot, if it has one.
func Forget(ctx context.Context, host proc.Host, blockID string) error {
	dir, err := objectDir(ctx, host, blockID)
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

func (r repository) snapshot(ctx context.Context, blockID string, origin *blocks.Origin) error {
	status, err := r.run(ctx, "status", "--porcelain", "-z", "--untracked-files=all", "--no-renames", "--ignore-submodules=dirty")
	if err != nil || status == "" {
		return err
	}
	if origin.Skipped, err = r.oversized(ctx, records(status)); err != nil {
		return err
	}
	scratch, done, err := r.scratch(ctx, blockID)
	if err != nil {
		return err
	}
	defer done()
	if err := scratch.add(ctx, "--all", origin.Skipped); err != nil {
		return err
	}
	origin.Snapshot = blockID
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
