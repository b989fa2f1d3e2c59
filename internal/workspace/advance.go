package workspace

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/proc"
)

//go:embed advance.sh
var advanceScript string

// Advance is the move of a branch to a later commit. It is stored before it begins, for FinishAdvance after a crash.
type Advance struct {
	Worker     string `json:"worker,omitempty"`
	Repository string `json:"repository"`
	// Checkout, unless empty, is the working tree that has the branch checked out.
	Checkout string `json:"checkout,omitempty"`
	Ref      string `json:"ref"`
	Old      string `json:"old"`
	New      string `json:"new"`
}

// advance moves a branch and its checkout, or else changes nothing. The caller has the repository's lock.
func (a *Action) advance(ctx context.Context, move Advance, reason string, record func(Advance) error) error {
	home := git{host: a.host, dir: move.Repository}
	script, args := gitScript, []string{"update-ref", "-m", reason, move.Ref, move.New, move.Old}
	if move.Checkout != "" {
		checkout, err := open(ctx, a.host, move.Checkout)
		if err != nil {
			return err
		}
		if err := checkout.checkRoomFor(ctx, move); err != nil {
			return err
		}
		script, args = advanceScript, []string{checkout.index, move.Ref, move.Old, move.New, reason}
	}
	if err := record(move); err != nil {
		return err
	}
	out, cut := a.script(ctx, cmp.Or(move.Checkout, home.dir), script, args...)
	if cut == nil && out.code == 0 {
		return nil
	}
	ctx, cancel := tidying(ctx)
	defer cancel()
	if err := finishAdvance(ctx, a.host, move); err != nil {
		return err
	}
	if now, err := home.commitOf(ctx, move.Ref); err != nil || now == move.New {
		return err
	}
	return cmp.Or(cut, out.explain("merge_refused", "nothing was merged, as %s could not be moved:", base{ref: move.Ref}.name()))
}

// FinishAdvance leaves a branch and its checkout wholly moved or wholly as before, and with none of Belay's locks.
// After a move that ran to its end it does nothing.
func (m *Manager) FinishAdvance(ctx context.Context, move Advance) error {
	host, err := m.hosts.Host(move.Worker)
	if fault.Is(err, fault.Invalid) {
		return nil // on a worker that was removed, nothing is touched
	} else if err != nil {
		return err
	}
	unlock, err := m.changing.Lock(ctx, repositoryKey{move.Worker, move.Repository})
	if err != nil {
		return err
	}
	defer unlock()
	return finishAdvance(ctx, host, move)
}

func finishAdvance(ctx context.Context, host proc.Host, move Advance) error {
	repo, err := open(ctx, host, cmp.Or(move.Checkout, move.Repository))
	if isNotARepository(err) {
		return nil
	} else if err != nil {
		return err
	}
	refLock, indexLock, copied := filepath.Join(repo.commonDir, move.Ref+".lock"), repo.index+".lock", repo.index+".belay"
	if err := removeIfHolds(ctx, host, refLock, move.New); err != nil || move.Checkout == "" {
		return err
	}
	holder, isLocked, err := readSmall(ctx, host, indexLock)
	if err != nil {
		return err
	}
	isCopied, err := exists(ctx, host, copied)
	switch isOwn := holder == "belay "+move.New; {
	case err != nil || !isOwn && !isCopied:
		return err
	case isLocked && !isOwn: // the person has removed Belay's
		return fmt.Errorf("finish a merge in %s: another git is at work there", repo.dir)
	case isOwn: // so these are what the script's git left
		if err := cmp.Or(removeIfHolds(ctx, host, refLock, ""), removeIfHolds(ctx, host, filepath.Join(repo.gitDir(), "HEAD.lock"), "")); err != nil {
			return err
		}
	}
	var unwritten error
	if isCopied && repo.head == move.New {
		if unwritten, err = repo.finishCheckout(ctx, move, copied); err != nil {
			return fmt.Errorf("finish a merge in %s: %w", repo.dir, err)
		}
	}
	return cmp.Or(removeFiles(ctx, host, copied+".lock", copied, indexLock), unwritten)
}

// finishCheckout brings to the new commit the index, and each file that a cut checkout has left old, empty or missing.
// Any other file is new already, or has been edited since. unwritten says why the index alone could be.
func (r repository) finishCheckout(ctx context.Context, move Advance, copied string) (unwritten, err error) {
	if err := cmp.Or(removeFiles(ctx, r.host, copied+".lock"), r.copyIndexTo(ctx, copied)); err != nil {
		return nil, err
	}
	moving, err := r.pathsBetween(ctx, move.Old, move.New)
	if err != nil {
		return nil, err
	}
	_, changes, err := r.uncommitted(ctx)
	if err != nil {
		return nil, err
	}
	written := map[string]bool{}
	for _, c := range changes {
		if !moving[c.path] {
			continue
		}
		info, err := r.host.Stat(ctx, filepath.Join(r.dir, c.path))
		if errors.Is(err, proc.ErrUnreachable) {
			return nil, err
		}
		written[c.path] = written[c.path] || c.isUnstaged() && info.Size > 0
	}
	behind := paths(changes, func(c change) bool { return moving[c.path] && c.isStaged() })
	restore := func(where string, files []string) error {
		for some := range slices.Chunk(literally(files), 500) {
			args := []string{"restore", "--no-recurse-submodules", "--source=" + move.New, where, "--"}
			if _, err := r.withIndex(copied).run(ctx, append(args, some...)...); err != nil {
				return err
			}
		}
		return nil
	}
	err = restore("--worktree", slices.DeleteFunc(slices.Clone(behind), func(path string) bool { return written[path] }))
	if fault.Is(err, fault.Conflict) { // it would fail again, and the lock must not stay
		unwritten = fault.New(fault.Conflict, codeGitFailed, "the merge is made, but not all of its files could be written in %s: %v", r.dir, err)
	} else if err != nil {
		return nil, err
	}
	if err := restore("--staged", behind); err != nil {
		return nil, err
	}
	return unwritten, r.host.Rename(ctx, copied, r.index)
}
