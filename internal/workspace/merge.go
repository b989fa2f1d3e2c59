package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/fault"
)

// Merge asks for a worktree's work to be put on its base.
type Merge struct {
	Squash bool
	// Message may be empty. Title then names the work, in whatever commit needs a message.
	Message, Title string
	// CheckIdle refuses a working tree that something is writing to.
	CheckIdle func(dir string) error
	// Record stores a move before it begins, so that Manager.FinishAdvance gets it after a crash.
	Record func(Advance) error
}

// Merge commits what is uncommitted, puts the branch's work on its base, and returns the base's new commit.
//
// The merge is made in the object store, so no working tree ever has half of one. The base then
// moves in one step, and the branch follows it, so that later work is measured from there.
func (a *Action) Merge(ctx context.Context, merge Merge) (string, error) {
	s, err := a.inspect(ctx)
	if err != nil {
		return "", err
	}
	if err := cmp.Or(s.base.checkLocalBranch(), s.checkOnBranch(), s.checkResolved(ctx, nil), s.checkSubmodules()); err != nil {
		return "", err
	}
	if s, err = a.commitAll(ctx, s, cmp.Or(merge.Message, merge.Title)); err != nil {
		return "", reword(err, "nothing was merged, as the work must be committed first: ")
	}
	if _, err := s.mergedTree(ctx, s.trial()); err != nil { // before any hook runs for it
		return "", err
	}
	message, err := a.mergeMessage(ctx, s, merge)
	if err != nil {
		return "", err
	}
	if err := keepSubmoduleCommits(ctx, a.host, a.worktree); err != nil {
		return "", fmt.Errorf("give the main checkout the commits of the submodules: %w", err)
	}
	move, err := a.land(ctx, s, merge, message)
	if err != nil {
		return "", err
	}
	if move.Checkout != "" { // as with git, this hook cannot undo the merge
		_, _ = a.hook(ctx, move.Checkout, "post-merge", "0")
	}
	return move.New, nil
}

// reword puts some words before a fault's own, and keeps its code.
func reword(err error, words string) error {
	if known, ok := errors.AsType[*fault.Error](err); ok {
		return fault.New(known.Kind, known.Code, "%s%v", words, err)
	}
	return err
}

// mergedTree returns the tree that the base would have, written by g. It refuses conflicts, and a merge that brings nothing.
func (s state) mergedTree(ctx context.Context, g git) (string, error) {
	tree, conflicts, err := g.mergeTrees(ctx, s.base.commit, s.head)
	if err != nil {
		return "", err
	}
	if len(conflicts) > 0 {
		return "", fault.New(fault.Conflict, "conflict", "nothing was merged, as %s and %s conflict in %s: update from the base, and resolve that",
			s.branch, s.base.name(), nameSome(conflicts))
	}
	before, err := s.run(ctx, "rev-parse", s.base.commit+"^{tree}")
	if err == nil && before == tree {
		err = fault.New(fault.Conflict, "nothing_to_merge", "%s has nothing that %s lacks", s.branch, s.base.name())
	}
	return tree, err
}

func (a *Action) hook(ctx context.Context, dir, name string, args ...string) (outcome, error) {
	return a.asPerson(ctx, dir, append([]string{"hook", "run", "--ignore-missing", name, "--"}, args...)...)
}

// mergeMessage returns a file with the message of the base's new commit, once the person's hooks have passed it.
func (a *Action) mergeMessage(ctx context.Context, s state, merge Merge) (file string, err error) {
	if err := s.checkIdentity(ctx); err != nil {
		return "", err
	}
	message := merge.Message
	if message == "" {
		if message, err = s.defaultMessage(ctx, merge); err != nil {
			return "", err
		}
	}
	if file, err = a.writeFile(ctx, "merge-message", strings.TrimSpace(message)+"\n"); err != nil {
		return "", err
	}
	hooks := [][]string{{"prepare-commit-msg", file, "message"}, {"commit-msg", file}}
	if !merge.Squash {
		hooks = slices.Insert(hooks, 0, []string{"pre-merge-commit"})
	}
	for _, hook := range hooks {
		if out, err := a.hook(ctx, s.dir, hook[0], hook[1:]...); err != nil {
			return "", err
		} else if out.code != 0 {
			return "", out.explain("commit_refused", "nothing was merged, as the %s hook refused:", hook[0])
		}
	}
	return file, nil
}

// defaultMessage gives a squash of one commit that commit's message, and one of several their subjects.
func (s state) defaultMessage(ctx context.Context, merge Merge) (string, error) {
	if !merge.Squash {
		return fmt.Sprintf("Merge branch '%s'", s.branch), nil
	}
	squashed, err := s.lastLevelWith(ctx, s.base.commit, s.head)
	if err != nil {
		return "", err
	}
	out, err := s.run(ctx, "log", "-z", "--no-merges", "--reverse", "--max-count=100", "--no-show-signature", "--format=%B",
		s.head, "^"+s.base.commit, "^"+cmp.Or(squashed, s.base.commit), "--")
	messages := records(out)
	if len(messages) == 1 {
		return messages[0], err
	}
	lines := []string{merge.Title, ""}
	for _, message := range messages {
		if subject, _, _ := strings.Cut(message, "\n"); subject != merge.Title {
			lines = append(lines, "* "+subject)
		}
	}
	return strings.Join(lines, "\n"), err
}

// land makes the base's new commit, and moves the base and then the branch.
func (a *Action) land(ctx context.Context, s state, merge Merge, messageFile string) (Advance, error) {
	unlock, err := a.manager.lock(ctx, a.worktree)
	if err != nil {
		return Advance{}, err
	}
	defer unlock()
	s.base, err = s.baseOf(ctx, a.worktree) // another merge may have moved it meanwhile
	if err := cmp.Or(err, s.base.checkLocalBranch()); err != nil {
		return Advance{}, err
	}
	tree, err := s.mergedTree(ctx, s.git)
	if err != nil {
		return Advance{}, err
	}
	move := Advance{Worker: a.worker, Repository: a.worktree.Repository, Ref: s.base.ref, Old: s.base.commit}
	parents := []string{s.base.commit, s.head}
	if merge.Squash {
		parents = parents[:1]
	}
	if move.New, err = a.commitTree(ctx, s, tree, messageFile, parents...); err != nil {
		return Advance{}, err
	}
	if move.Checkout, err = s.checkoutOf(ctx, s.base.ref); err != nil {
		return Advance{}, err
	}
	if err := merge.CheckIdle(move.Checkout); err != nil {
		return Advance{}, err
	}
	if err := a.advance(ctx, move, "merge "+s.branch, merge.Record); err != nil {
		return Advance{}, err
	}
	// Without this the branch is merged all the same, and only behind.
	_ = a.follow(ctx, s, merge, tree, move)
	return move, nil
}

// follow brings the branch level with the base that it has been merged into.
// After a squash that takes a merge commit, which rewrites nothing that may have been pushed.
func (a *Action) follow(ctx context.Context, s state, merge Merge, tree string, move Advance) error {
	if move.New == s.head { // the squash of one commit, in the same second, is that commit
		return nil
	}
	move.Checkout, move.Ref, move.Old = s.dir, headsPrefix+s.branch, s.head
	if merge.Squash {
		file, err := a.writeFile(ctx, "message", fmt.Sprintf("Merge branch '%s' into %s\n", s.base.name(), s.branch))
		if err != nil {
			return err
		}
		if move.New, err = a.commitTree(ctx, s, tree, file, s.head, move.New); err != nil {
			return err
		}
	}
	return a.withSubmodules(ctx, s.dir, func() error { return a.advance(ctx, move, "merge "+s.base.name(), merge.Record) })
}

// commitTree signs if git commit would, which git commit-tree must be told to.
func (a *Action) commitTree(ctx context.Context, s state, tree, messageFile string, parents ...string) (string, error) {
	const script = `id=$1; shift
		[ "$(git config --type=bool commit.gpgSign)" = true ] && set -- -S "$@"
		exec git commit-tree "$@" >"$id"`
	idFile := filepath.Join(a.files, "commit")
	args := []string{idFile, "-F", messageFile}
	for _, parent := range parents {
		args = append(args, "-p", parent)
	}
	out, err := a.script(ctx, s.dir, script, append(args, tree)...)
	if err != nil {
		return "", err
	}
	if out.code != 0 {
		return "", out.explain("commit_refused", "nothing was merged, as git could not make the commit:")
	}
	commit, _, err := readSmall(ctx, a.host, idFile)
	return commit, err
}

// checkoutOf returns the working tree that has a branch checked out, or "". It refuses a branch that is being rebased.
func (r repository) checkoutOf(ctx context.Context, ref string) (string, error) {
	out, err := r.run(ctx, "worktree", "list", "--porcelain", "-z")
	if err != nil {
		return "", err
	}
	for entry := range strings.SplitSeq(out, "\x00\x00") {
		facts := strings.Split(entry, "\x00")
		dir := strings.TrimPrefix(facts[0], "worktree ")
		switch {
		case slices.ContainsFunc(facts, func(fact string) bool { return strings.HasPrefix(fact, "prunable") }):
		case slices.Contains(facts, "branch "+ref):
			return dir, nil
		case slices.Contains(facts, "detached"):
			if err := r.checkNotRebasing(ctx, dir, ref); err != nil {
				return "", err
			}
		}
	}
	return "", nil
}

func (r repository) checkNotRebasing(ctx context.Context, dir, ref string) error {
	other, err := open(ctx, r.host, dir)
	if isNotARepository(err) {
		return nil
	} else if err != nil {
		return err
	}
	for _, kind := range []string{"rebase-merge", "rebase-apply"} {
		if rebased, _, err := readSmall(ctx, r.host, filepath.Join(other.gitDir(), kind, "head-name")); err != nil {
			return err
		} else if rebased == ref {
			return baseBusy("rebase", dir)
		}
	}
	return nil
}
