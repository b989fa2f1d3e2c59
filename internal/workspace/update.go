package workspace

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/fault"
)

// Update merges the base into the branch, and leaves any conflicts to be resolved.
// Uncommitted work is committed first, under a title, so that no stash is needed and an abort loses nothing.
func (a *Action) Update(ctx context.Context, title string) error {
	s, err := a.inspect(ctx)
	if err != nil {
		return err
	}
	if err := cmp.Or(s.base.checkBranch(), s.checkOnBranch()); err != nil || len(s.conflicts) > 0 {
		return err
	}
	if err := a.fetchBase(ctx, s); err != nil {
		return err
	}
	_, behind, err := s.countSides(ctx, s.head, s.base.ref)
	if err != nil || behind == 0 && s.operation == "" {
		return err
	}
	if s, err = a.commitAll(ctx, s, title); err != nil {
		return reword(err, "nothing was updated, as the work must be committed first: ")
	}
	return a.withSubmodules(ctx, s.dir, func() error { return a.mergeBase(ctx, s) })
}

// fetchBase brings a base that is a remote's branch up to date.
func (a *Action) fetchBase(ctx context.Context, s state) error {
	if !strings.HasPrefix(s.base.ref, remotePrefix) {
		return nil
	}
	remotes, err := s.remotes(ctx)
	if err != nil {
		return err
	}
	remote, branch := s.base.remote(remotes)
	if remote == "" {
		return nil
	}
	out, err := a.asPerson(ctx, s.dir, "fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--", remote, "+"+headsPrefix+branch+":"+s.base.ref)
	if err == nil && out.code != 0 {
		return out.explain("fetch_failed", "%s could not be fetched. %s", s.base.name(), cannotAsk)
	}
	return err
}

func (a *Action) mergeBase(ctx context.Context, s state) error {
	out, cut := a.asPerson(ctx, s.dir, "merge", "--ff", "--commit", "--no-squash", "--no-autostash", "--no-edit", "--no-stat", "--no-overwrite-ignore",
		"-m", fmt.Sprintf("Merge branch '%s' into %s", s.base.name(), s.branch), s.base.ref)
	if cut == nil && out.code == 0 {
		return nil
	}
	ctx, cancel := tidying(ctx)
	defer cancel()
	after, err := a.inspect(ctx)
	if err != nil || after.head != s.head || cut == nil && slices.ContainsFunc(after.changes, change.isUnmerged) {
		return err
	}
	// It was refused or cut half-way, and all that was there before is committed.
	if _, err := s.run(ctx, "reset", "--quiet", "--merge"); err != nil {
		return fmt.Errorf("take back an update that did not finish: %w", err)
	}
	return cmp.Or(cut, s.checkIdentity(ctx), out.explain("merge_refused", "nothing was updated, as a hook or git refused:"))
}

// Abort takes back the merge, rebase or the like that has stopped half-way, with what has been done to resolve it.
func (a *Action) Abort(ctx context.Context) error {
	s, err := a.inspect(ctx)
	if err != nil {
		return err
	}
	if s.operation == "" {
		return fault.New(fault.Conflict, "nothing_to_abort", "no merge or rebase is under way")
	}
	if err := a.checkAbortSpares(ctx, s); err != nil {
		return err
	}
	// Git refuses to undo a file that the merge changed and that was edited afterwards.
	if edited := paths(s.changes, func(c change) bool { return c.kind == '1' && c.isStaged() && c.isUnstaged() }); len(edited) > 0 {
		if _, err := s.run(ctx, append([]string{"add", "--update", "--"}, literally(edited)...)...); err != nil {
			return err
		}
	}
	return a.withSubmodules(ctx, s.dir, func() error {
		out, err := a.asPerson(ctx, s.dir, s.operation, "--abort")
		if err == nil && out.code != 0 {
			return out.explain(codeGitFailed, "git could not abort the %s:", s.operation)
		}
		return err
	})
}

// checkAbortSpares refuses an abort that would take with it what the person had not committed when the work began.
// Aborting a merge discards all that is staged, and aborting a rebase every change to a tracked file.
func (a *Action) checkAbortSpares(ctx context.Context, s state) error {
	if a.worktree != nil || a.origin == nil || a.origin.Tree == "" {
		return nil
	}
	earlier, err := s.stillUncommitted(ctx, *a.origin)
	if err != nil {
		return fmt.Errorf("find the changes that were there before: %w", err)
	}
	resetsAll := s.operation == "rebase"
	if lost := paths(s.changes, func(c change) bool { return earlier[c.path] && (c.isStaged() || resetsAll && c.kind != '?') }); len(lost) > 0 {
		return fault.New(fault.Conflict, "local_changes",
			"nothing was aborted, as that would discard the changes that %s had before this block began: save them, and run git %s --abort yourself", nameSome(lost), s.operation)
	}
	return nil
}

// withSubmodules makes a change to a worktree, and then checks out the submodules whose commits that has changed.
// Git leaves them behind, and the next commit would then take the change back.
func (a *Action) withSubmodules(ctx context.Context, dir string, change func() error) error {
	if a.worktree == nil {
		return change()
	}
	before := map[string]string{}
	if err := eachSubmodule(ctx, a.host, dir, "", func(sub submodule) error {
		before[sub.path] = sub.commit
		return nil
	}); err != nil {
		return err
	}
	if err := change(); err != nil {
		return err
	}
	return eachSubmodule(ctx, a.host, dir, "", func(sub submodule) error {
		own, checkedOut, err := sub.in(ctx, a.host, dir)
		if !checkedOut || sub.commit == before[sub.path] {
			return err
		}
		if head, err := own.commitOf(ctx, "HEAD"); err != nil || head != before[sub.path] {
			return err // it has work of its own
		}
		const script = `have() { git cat-file -e "$1^{commit}" 2>/dev/null; }
			have "$1" || git fetch --quiet --no-auto-gc --no-tags -- "$2" "$1" || git fetch --quiet --no-auto-gc origin
			exec git checkout --quiet --detach "$1"`
		out, err := a.script(ctx, own.dir, script, sub.commit, filepath.Join(a.worktree.Repository, sub.path))
		if err == nil && out.code != 0 {
			return out.explain(codeGitFailed, "the submodule %s could not follow: run git submodule update in %s before you commit.", sub.path, dir)
		}
		return err
	})
}
