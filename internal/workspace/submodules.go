package workspace

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/belay/belay/internal/proc"
)

// submodule is a repository within a working tree.
type submodule struct {
	path   string // from the top of the outermost working tree
	commit string // that its parent's index names
}

// submodulesIn returns those directly in the working tree at top/dir.
func submodulesIn(ctx context.Context, host proc.Host, top, dir string) ([]submodule, error) {
	g := git{host: host, dir: filepath.Join(top, dir)}
	if present, err := exists(ctx, host, filepath.Join(g.dir, ".gitmodules")); !present {
		return nil, err
	}
	declared, err := g.try(ctx, "config", "--file", ".gitmodules", "--null", "--get-regexp", `^submodule\..*\.path$`)
	if err != nil {
		return nil, err
	}
	var paths []string
	for _, setting := range records(string(declared.Stdout)) {
		if _, path, _ := strings.Cut(setting, "\n"); filepath.IsLocal(path) {
			paths = append(paths, ":(literal)"+path)
		}
	}
	if len(paths) == 0 {
		return nil, nil
	}
	entries, err := g.try(ctx, append([]string{"ls-files", "-z", "--stage", "--"}, paths...)...)
	var found []submodule
	for _, entry := range records(string(entries.Stdout)) {
		details, path, _ := strings.Cut(entry, "\t")
		if fields := strings.Fields(details); fields[0] == submoduleMode {
			found = append(found, submodule{path: filepath.Join(dir, path), commit: fields[1]})
		}
	}
	return found, err
}

// eachSubmodule visits the submodules below top/dir, and those within each that is checked out after its visit.
func eachSubmodule(ctx context.Context, host proc.Host, top, dir string, visit func(submodule) error) error {
	found, err := submodulesIn(ctx, host, top, dir)
	if err != nil {
		return fmt.Errorf("list the submodules of %s: %w", filepath.Join(top, dir), err)
	}
	for _, sub := range found {
		if err := visit(sub); err != nil {
			return fmt.Errorf("the submodule %s: %w", sub.path, err)
		}
		if err := eachSubmodule(ctx, host, top, sub.path, visit); err != nil {
			return err
		}
	}
	return nil
}

// in returns git in the submodule as the working tree at top has it, and whether it is checked out there.
func (s submodule) in(ctx context.Context, host proc.Host, top string) (g git, checkedOut bool, err error) {
	dir := filepath.Join(top, s.path)
	checkedOut, err = exists(ctx, host, filepath.Join(dir, ".git"))
	return git{host: host, dir: dir, env: map[string]string{"GIT_CEILING_DIRECTORIES": filepath.Dir(dir)}}, checkedOut, err
}

// cloneSubmodules fills a worktree's submodules from those of another working tree. That needs no
// network and no credentials, and changes nothing there. It returns those that it has to leave empty.
func cloneSubmodules(ctx context.Context, host proc.Host, from, worktree string) (empty []string, err error) {
	err = eachSubmodule(ctx, host, worktree, "", func(sub submodule) error {
		original, checkedOut, err := sub.in(ctx, host, from)
		var commit string
		if checkedOut {
			commit, err = original.lookUp(ctx, sub.commit+"^{commit}")
		}
		if commit == "" {
			empty = append(empty, sub.path)
			return err
		}
		return original.cloneTo(ctx, filepath.Join(worktree, sub.path), commit)
	})
	return empty, err
}

// cloneTo makes a repository that has a commit checked out, and the same origin as this one.
func (g git) cloneTo(ctx context.Context, dir, commit string) error {
	url, err := g.try(ctx, "config", "remote.origin.url")
	if err != nil {
		return err
	}
	// A clone takes the original's own branches for origin's, and from a shallow one only what those have. The fetch mends both.
	clone := git{host: g.host, dir: dir}
	steps := [][]string{
		{"clone", "--quiet", "--no-checkout", "--origin=origin", "--", g.dir, "."},
		{"fetch", "--quiet", "--prune", "--no-recurse-submodules", "--update-shallow", "origin", commit, "+refs/remotes/origin/*:refs/remotes/origin/*"},
		{"checkout", "--quiet", "--detach", "--no-recurse-submodules", commit},
	}
	if url.Code == 0 {
		steps = append(steps, []string{"config", "--", "remote.origin.url", strings.TrimSpace(string(url.Stdout))})
	}
	for _, args := range steps {
		if _, err := clone.run(ctx, args...); err != nil {
			return err
		}
	}
	return nil
}

// keepSubmoduleCommits copies to the main checkout's submodules the commits that only a worktree's have,
// under refs/belay/ID. A commit that was merged may point to them.
func keepSubmoduleCommits(ctx context.Context, host proc.Host, w *Workspace) error {
	return eachSubmodule(ctx, host, w.Path, "", func(sub submodule) error {
		own, checkedOut, err := sub.in(ctx, host, w.Path)
		if !checkedOut {
			return err
		}
		home, checkedOut, err := sub.in(ctx, host, w.Repository)
		if !checkedOut {
			return err
		}
		tips, err := own.try(ctx, "rev-parse", "HEAD", "--branches")
		if err != nil || tips.Code != 0 {
			return err // it has no commit, or is half removed
		}
		unknown, err := home.try(ctx, append(append([]string{"rev-list", "--max-count=1"}, strings.Fields(string(tips.Stdout))...), "--not", "--all", "--")...)
		if err != nil || unknown.Code == 0 && len(unknown.Stdout) == 0 {
			return err
		}
		kept := "refs/belay/" + w.ID
		_, err = home.run(ctx, "fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--update-shallow",
			"--", own.dir, "+HEAD:"+kept+"/HEAD", "+refs/heads/*:"+kept+"/heads/*")
		return err
	})
}

// homelessCommits counts the unpushed commits in those of a worktree's submodules that the main checkout lacks, and so cannot keep.
func homelessCommits(ctx context.Context, host proc.Host, w *Workspace) (count int, err error) {
	homeless, err := addedRepositories(ctx, host, w)
	if err != nil {
		return 0, err
	}
	if err := eachSubmodule(ctx, host, w.Path, "", func(sub submodule) error {
		_, hasHome, err := sub.in(ctx, host, w.Repository)
		homeless[sub.path] = !hasHome
		return err
	}); err != nil {
		return 0, err
	}
	for path, isHomeless := range homeless {
		own, checkedOut, err := submodule{path: path}.in(ctx, host, w.Path)
		if err != nil {
			return 0, err
		} else if !isHomeless || !checkedOut {
			continue
		}
		commits, err := own.try(ctx, "rev-list", "--ignore-missing", "--max-count=10000", "HEAD", "--branches", "--not", "--remotes", "--")
		if err != nil {
			return 0, err
		}
		count += len(strings.Fields(string(commits.Stdout)))
	}
	return count, nil
}

// addedRepositories returns the set of those that a worktree's index has gained. One that git add took in is not in .gitmodules.
func addedRepositories(ctx context.Context, host proc.Host, w *Workspace) (map[string]bool, error) {
	out, err := git{host: host, dir: w.Path}.try(ctx, "diff-index", "--cached", "-z", "--diff-filter=AT", "--ignore-submodules=none", cmp.Or(w.Origin.Commit, "HEAD"), "--")
	files, _ := parseStatuses(records(string(out.Stdout)))
	added := map[string]bool{}
	for _, file := range files {
		if file.NewMode == submoduleMode {
			added[file.Path] = true
		}
	}
	return added, err
}
