package workspace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/proc"
)

// AddWorktree gives b a worktree of the repository that holds its cwd, on a
// new branch at the present commit, and moves its cwd to the same place there.
func AddWorktree(ctx context.Context, host proc.Host, b *blocks.Block) error {
	repo, err := open(ctx, host, b.Cwd)
	switch {
	case isNotARepository(err):
		return fault.Field("worktree", "%v", err)
	case err != nil:
		return err
	case repo.head == "":
		return fault.Field("worktree", "%s has no commit to start from", repo.dir)
	}
	info, err := host.Info(ctx)
	if err != nil {
		return err
	}
	prefix, err := git{host: host, dir: b.Cwd}.run(ctx, "rev-parse", "--show-prefix")
	if err != nil {
		return err
	}
	b.Project, b.Private.Origin = repo.project(), &blocks.Origin{Commit: repo.head}
	b.Worktree = &blocks.Worktree{Path: filepath.Join(info.DataDir, "worktrees", filepath.Base(b.Project)+"-"+b.ID), Branch: "belay/" + b.ID}
	if _, err := repo.run(ctx, "worktree", "add", "--quiet", "-b", b.Worktree.Branch, b.Worktree.Path, repo.head); err != nil {
		_ = RemoveWorktree(context.WithoutCancel(ctx), host, b) // whatever of it there is
		return err
	}
	b.Cwd = filepath.Join(b.Worktree.Path, prefix)
	if _, err := host.Stat(ctx, b.Cwd); err != nil {
		b.Cwd = b.Worktree.Path // the directory held nothing that was committed
	}
	return nil
}

// UnsavedWork says what RemoveWorktree would lose, or returns "" if nothing:
// uncommitted changes, or commits that no other branch, tag or remote has.
func UnsavedWork(ctx context.Context, host proc.Host, b *blocks.Block) (string, error) {
	present, err := exists(ctx, host, b.Worktree.Path)
	if err != nil {
		return "", err
	}
	g, tips := git{host: host, dir: b.Project}, []string{"refs/heads/" + b.Worktree.Branch}
	var losses []string
	if present {
		// Without the ceiling, git would answer for a repository further up if this one is broken.
		g = git{host: host, dir: b.Worktree.Path, env: map[string]string{"GIT_CEILING_DIRECTORIES": filepath.Dir(b.Worktree.Path)}}
		tips = append(tips, "HEAD")
		status, err := g.run(ctx, "status", "--porcelain", "-z", "--untracked-files=normal", "--no-renames", "--ignore-submodules=none")
		if fault.Is(err, fault.Conflict) {
			return fmt.Sprintf("files that cannot be checked (%v)", err), nil
		} else if err != nil {
			return "", err
		}
		losses = appendCount(losses, len(records(status)), "uncommitted change")
	} else if inRepository, err := exists(ctx, host, filepath.Join(b.Project, ".git")); !inRepository {
		return "", err
	}
	args := append([]string{"rev-list", "--ignore-missing", "--max-count=10000"}, tips...)
	commits, err := g.run(ctx, append(args, "--not", "--exclude="+b.Worktree.Branch, "--branches", "--tags", "--remotes", "--")...)
	return strings.Join(appendCount(losses, len(strings.Fields(commits)), "unmerged commit"), " and "), err
}

func appendCount(list []string, n int, noun string) []string {
	switch n {
	case 0:
		return list
	case 1:
		return append(list, "1 "+noun)
	default:
		return append(list, fmt.Sprintf("%d %ss", n, noun))
	}
}

// RemoveWorktree deletes b's worktree and its branch, whatever they hold.
func RemoveWorktree(ctx context.Context, host proc.Host, b *blocks.Block) error {
	if err := utility(ctx, host, "rm", "-rf", b.Worktree.Path); err != nil {
		return err
	}
	g := git{host: host, dir: b.Project}
	// Either may be gone already, or the branch be checked out elsewhere. Git then refuses, which is right.
	for _, args := range [][]string{{"worktree", "remove", "--force", b.Worktree.Path}, {"branch", "-D", b.Worktree.Branch}} {
		if _, err := g.try(ctx, args...); err != nil && !errors.Is(err, proc.ErrNoDir) {
			return err
		}
	}
	return nil
}

func exists(ctx context.Context, host proc.Host, path string) (bool, error) {
	_, err := host.Stat(ctx, path)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}
