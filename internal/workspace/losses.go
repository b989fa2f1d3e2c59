package workspace

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/fault"
)

// maxIgnored bounds the ignored paths that are named.
const maxIgnored = 100

// Losses is what would go with a worktree.
type Losses struct {
	Uncommitted      int      `json:"uncommitted" doc:"Files with changes that are not committed."`
	Commits          int      `json:"commits" doc:"That no other branch, tag or remote has, and whose work the base lacks."`
	SubmoduleCommits int      `json:"submodule_commits,omitempty" doc:"Unpushed commits in submodules that the main checkout lacks, and so cannot keep."`
	Ignored          []string `json:"ignored" nullable:"false" doc:"The first 100 files and directories that git ignores, such as .env. They do not count as unsaved work."`
	Unreadable       string   `json:"unreadable,omitempty" doc:"Why its files cannot be checked."`
}

// Unsaved describes the work that would be lost, or returns "" if there is none.
func (l Losses) Unsaved() string {
	if l.Unreadable != "" {
		return fmt.Sprintf("files that cannot be checked (%s)", l.Unreadable)
	}
	counts := appendCount(nil, l.Uncommitted, "uncommitted change")
	counts = appendCount(counts, l.Commits, "unmerged commit")
	counts = appendCount(counts, l.SubmoduleCommits, "unpushed submodule commit")
	return strings.Join(counts, " and ")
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

// Losses says what removing a worktree would lose.
func (m *Manager) Losses(ctx context.Context, w *Workspace) (Losses, error) {
	losses := Losses{Ignored: []string{}}
	host, err := m.hosts.Host(w.Worker)
	if err != nil {
		return losses, err
	}
	present, err := exists(ctx, host, w.Path)
	if err != nil {
		return losses, err
	}
	g, tips := git{host: host, dir: w.Repository}, []string{headsPrefix + w.Branch}
	if present {
		// Without the ceiling, git would answer for a repository further up if this one is broken.
		g = git{host: host, dir: w.Path, env: map[string]string{"GIT_CEILING_DIRECTORIES": filepath.Dir(w.Path)}}
		tips = append(tips, "HEAD")
		status, err := g.run(ctx, "status", "--porcelain", "-z", "--untracked-files=all", "--ignored=matching", "--no-renames", "--ignore-submodules=none")
		if fault.Is(err, fault.Conflict) {
			losses.Unreadable = err.Error()
			return losses, nil
		} else if err != nil {
			return losses, err
		}
		losses.count(records(status))
		if losses.SubmoduleCommits, err = homelessCommits(ctx, host, w); err != nil {
			return losses, err
		}
	} else if inRepository, err := exists(ctx, host, filepath.Join(w.Repository, ".git")); !inRepository {
		return losses, err
	}
	if losses.Commits, err = g.countOwnCommits(ctx, w, tips, nil); err != nil || losses.Commits == 0 {
		return losses, err
	}
	squashed, err := g.squashedWork(ctx, w, tips)
	if len(squashed) > 0 {
		losses.Commits, err = g.countOwnCommits(ctx, w, tips, squashed)
	}
	return losses, err
}

// countOwnCommits counts those below some tips that no other branch, tag or remote has, nor any of some saved commits.
func (g git) countOwnCommits(ctx context.Context, w *Workspace, tips, saved []string) (int, error) {
	commits, err := g.run(ctx, slices.Concat([]string{"rev-list", "--ignore-missing", "--max-count=10000"}, tips,
		[]string{"--not", "--exclude=" + w.Branch, "--branches", "--tags", "--remotes"}, saved, []string{"--"})...)
	return len(strings.Fields(commits)), err
}

func (l *Losses) count(status []string) {
	for _, record := range status {
		path, ignored := strings.CutPrefix(record, "!! ")
		if !ignored {
			l.Uncommitted++
		} else if len(l.Ignored) < maxIgnored {
			l.Ignored = append(l.Ignored, path)
		}
	}
}
