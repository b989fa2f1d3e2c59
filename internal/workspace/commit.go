package workspace

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/fault"
)

//go:embed commit.sh
var commitScript string

// Commit commits the changes in some files and directories, and returns the commit. With none it takes all
// of a worktree's, and in the person's own working tree those that have been made since the work began.
func (a *Action) Commit(ctx context.Context, message string, only []string) (string, error) {
	s, err := a.inspect(ctx)
	if err != nil {
		return "", err
	}
	if err := s.checkOnBranch(); err != nil {
		return "", err
	}
	if err := s.checkResolved(ctx, only); err != nil {
		return "", err
	}
	chosen := s.changes
	switch {
	case s.operation != "" && a.worktree != nil: // git concludes a merge whole
	case s.operation != "":
		chosen = slices.DeleteFunc(slices.Clone(chosen), func(c change) bool { return !c.isStaged() && !slices.ContainsFunc(only, c.isIn) })
	case len(only) > 0:
		chosen, err = changesIn(s.changes, only)
	case a.worktree == nil:
		chosen, err = s.changesSince(ctx, a.origin)
	}
	if err != nil {
		return "", err
	}
	commit, err := a.commit(ctx, s, message, chosen)
	if err == nil && commit == "" {
		err = s.checkSubmodules()
	}
	if err == nil && commit == "" {
		err = fault.New(fault.Conflict, "nothing_to_commit", "there are no changes to commit")
	}
	return commit, err
}

// checkResolved refuses while there are conflicts. One that is accepted, and has no markers, is taken as its file stands.
func (s state) checkResolved(ctx context.Context, accepted []string) error {
	marked, err := s.searchMarkers(ctx, "--files-with-matches", s.conflicts)
	if err != nil {
		return err
	}
	left := slices.DeleteFunc(slices.Clone(s.conflicts), func(path string) bool {
		return slices.Contains(accepted, path) && !slices.Contains(marked, path)
	})
	if len(left) > 0 {
		return fault.New(fault.Conflict, "conflict", "there are conflicts in %s: have the agent resolve them, or abort", nameSome(left))
	}
	return nil
}

func (s state) checkSubmodules() error {
	if dirty := paths(s.changes, change.isDirtySubmodule); len(dirty) > 0 {
		return fault.New(fault.Conflict, "dirty_submodule",
			"there are uncommitted changes inside the submodule %s: commit them there first, or have the agent do so", nameSome(dirty))
	}
	return nil
}

func changesIn(changes []change, only []string) ([]change, error) {
	for _, path := range only {
		if !slices.ContainsFunc(changes, func(c change) bool { return c.isIn(path) }) {
			return nil, fault.Field("paths", "%s has no uncommitted change, or is inside a submodule", path)
		}
	}
	return slices.DeleteFunc(slices.Clone(changes), func(c change) bool { return !slices.ContainsFunc(only, c.isIn) }), nil
}

// changesSince leaves out the changes that were there when the work began, and nested repositories. It refuses a file that has both kinds.
func (s state) changesSince(ctx context.Context, origin *Origin) ([]change, error) {
	own := slices.DeleteFunc(slices.Clone(s.changes), change.isNestedRepository)
	if origin == nil || origin.Tree == "" {
		return own, nil
	}
	earlier, err := s.stillUncommitted(ctx, *origin)
	if err != nil {
		return nil, fmt.Errorf("find the changes that were there before: %w", err)
	}
	since, err := s.diff(ctx, *origin, selection{countsOnly: true})
	if err != nil {
		return nil, err
	}
	var mixed []string
	own = slices.DeleteFunc(own, func(c change) bool {
		if earlier[c.path] && slices.ContainsFunc(since.Files, func(f FileDiff) bool { return f.Path == c.path || f.OldPath == c.path }) {
			mixed = append(mixed, c.path)
		}
		return earlier[c.path] || slices.Contains(origin.Skipped, c.path)
	})
	if len(mixed) > 0 {
		return nil, fault.New(fault.Conflict, "local_changes",
			"%s had uncommitted changes before this block began, and has more now: commit it with git, or name it in paths to commit both", nameSome(mixed))
	}
	return own, nil
}

// stillUncommitted returns the files that had changes in an origin's snapshot, and have not been committed since.
func (r repository) stillUncommitted(ctx context.Context, origin Origin) (map[string]bool, error) {
	g, err := r.reader(ctx, origin)
	if err != nil {
		return nil, err
	}
	then, err := g.treeOf(ctx, Origin{Commit: origin.Commit})
	if err != nil {
		return nil, err
	}
	changed, err := g.pathsBetween(ctx, then, origin.Tree)
	if err != nil {
		return nil, err
	}
	committed, err := g.pathsBetween(ctx, then, cmp.Or(r.head, then))
	for path := range committed {
		delete(changed, path)
	}
	return changed, err
}

// pathsBetween returns the set of paths that differ between two trees.
func (g git) pathsBetween(ctx context.Context, from, to string, options ...string) (map[string]bool, error) {
	out, err := g.run(ctx, slices.Concat([]string{"diff-tree", "-r", "-z", "--name-only", "--ignore-submodules=none"}, options, []string{from, to})...)
	set := map[string]bool{}
	for _, path := range records(out) {
		set[path] = true
	}
	return set, err
}

// commitAll commits whatever a worktree has, and concludes a merge that has been resolved. It returns the state after that.
func (a *Action) commitAll(ctx context.Context, s state, message string) (state, error) {
	if s.operation != "" {
		message = "" // git has one ready
	}
	commit, err := a.commit(ctx, s, message, s.changes)
	if commit != "" {
		s.head, s.changes, s.operation = commit, nil, ""
	}
	return s, err
}

// commit returns "" if the chosen changes come to nothing.
func (a *Action) commit(ctx context.Context, s state, message string, chosen []change) (string, error) {
	if len(chosen) == 0 && s.operation == "" {
		return "", nil
	}
	if nested := paths(chosen, change.isNestedRepository); len(nested) > 0 {
		return "", fault.New(fault.Conflict, "nested_repository",
			"%s is a git repository of its own, so a commit would have none of its files: remove its .git, make it a submodule, or have git ignore it", nameSome(nested))
	}
	if err := s.checkIdentity(ctx); err != nil {
		return "", err
	}
	index, pathspecs, err := a.stage(ctx, s, chosen)
	if err != nil {
		return "", fmt.Errorf("stage the changes: %w", err)
	}
	staged, err := s.withIndex(index).run(ctx, "diff", "--cached", "--name-only", "--ignore-submodules=none")
	if err != nil {
		return "", err
	}
	if staged == "" && s.operation == "" { // as when a staged edit has been undone in the file
		_, err := s.run(ctx, "reset", "--quiet", "--pathspec-from-file="+pathspecs, "--pathspec-file-nul")
		return "", err
	}
	args := []string{index, pathspecs, "--no-edit", "--cleanup=strip"}
	if message != "" {
		file, err := a.writeFile(ctx, "message", message)
		if err != nil {
			return "", err
		}
		args = []string{index, pathspecs, "--file=" + file, "--cleanup=whitespace"}
	}
	out, cut := a.script(ctx, s.dir, commitScript, args...)
	if out.code != 0 {
		return "", out.explain("commit_refused", "a hook or git refused the commit:")
	}
	ctx, cancel := tidying(ctx)
	defer cancel()
	head, err := s.commitOf(ctx, "HEAD")
	if err != nil || head == s.head {
		return "", cmp.Or(cut, err)
	}
	return head, nil // even if it was cut, as in a post-commit hook
}

// stage returns a copy of the index that has just the chosen changes, and a file of pathspecs for those.
func (a *Action) stage(ctx context.Context, s state, chosen []change) (index, pathspecs string, err error) {
	index = filepath.Join(a.files, "index")
	if err := s.copyIndexTo(ctx, index); err != nil {
		return "", "", err
	}
	apply := func(specs []string, args ...string) error {
		if len(specs) == 0 {
			return nil
		}
		if pathspecs, err = a.writeFile(ctx, "pathspecs", strings.Join(specs, "\x00")); err != nil {
			return err
		}
		_, err := s.withIndex(index).run(ctx, append(args, "--pathspec-from-file="+pathspecs, "--pathspec-file-nul")...)
		return err
	}
	if len(chosen) == len(s.changes) {
		err := apply([]string{"."}, "add", "--all")
		return index, pathspecs, err
	}
	isChosen := map[change]bool{}
	for _, c := range chosen {
		isChosen[c] = true
	}
	others := paths(s.changes, func(c change) bool { return c.isStaged() && !isChosen[c] })
	if err := apply(literally(others), "reset", "--quiet"); err != nil {
		return "", "", err
	}
	if err := apply(literally(paths(chosen, change.isUnstaged)), "add", "--all", "--force"); err != nil {
		return "", "", err
	}
	all := literally(paths(chosen, func(change) bool { return true }))
	pathspecs, err = a.writeFile(ctx, "pathspecs", strings.Join(all, "\x00"))
	return index, pathspecs, err
}

func (r repository) withIndex(index string) git {
	return git{host: r.host, dir: r.dir, env: map[string]string{"GIT_INDEX_FILE": index}}
}
