package oneshot

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/filestore"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/fact"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/placement"
	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/runspec"
	"github.com/belay/belay/internal/turn"
	"github.com/belay/belay/internal/workspace"
)

// AttemptOf returns where the attempts of a spec work, if it has a tree of its own.
func AttemptOf(spec runspec.Spec) placement.Attempt {
	return placement.Attempt{
		Checkout: placement.Checkout{Worktree: spec.HasWorktree(), Base: spec.Base, Branch: spec.Branch, Setup: spec.Setup},
		Copy:     spec.HasCopy(), Source: spec.Cwd,
	}
}

// prepare gives an attempt its own working tree, if it is to have one, and sets its directory up.
func (m *Manager) prepare(ctx context.Context, r *run) error {
	if !r.options.HasOwnTree() {
		return m.env.PrepareWith(ctx, r.Block, r.options.Variables())
	}
	// A silent worker is waited for only here, since the steps of making a tree are not safe to send twice.
	patient := m.env.WaitForWorker(ctx, r.ID)
	host, err := m.env.Hosts.Host(r.Worker)
	if err != nil {
		return err
	}
	if _, err := host.Stat(patient, r.options.Cwd); err != nil {
		return unopened(err)
	}
	hasSetup, err := m.placer.OpenAttempt(ctx, r.Block, AttemptOf(r.options))
	if err != nil {
		return unopened(err)
	}
	if r.Block, err = blocks.Get(m.env.DB.Read, r.ID); err != nil || !hasSetup {
		return err
	}
	if err := m.env.PrepareWith(ctx, r.Block, r.options.Variables()); err != nil {
		return err
	}
	if err := m.placer.StartFromHere(patient, r.ID); err != nil {
		return unopened(err)
	}
	return nil
}

func unopened(err error) error {
	result := event.Failed(event.CodeSetupFailed, "Its working tree could not be made: %v", err)
	switch {
	case errors.Is(err, proc.ErrUnreachable):
		result = workerLost()
	case errors.Is(err, fs.ErrNotExist):
		result.Error.Code = event.CodeCwdMissing
	case workspace.IsDiskFull(err):
		result.Error.Code = event.CodeStorage
	}
	return turn.CannotStart(result)
}

func patchFile(id string) filestore.File { return filestore.File{BlockID: id, Name: "patch"} }

// keepPatch stores what an attempt has changed. Where that fails, its transcript says so.
func (m *Manager) keepPatch(ctx context.Context, r *run, tree *workspace.Workspace) {
	patch, cut, failure := m.placer.Patch(m.env.WaitForWorker(ctx, r.ID), tree)
	if m.ctx.Err() != nil {
		return
	}
	var note string
	if failure != nil {
		note = fmt.Sprintf("Its patch could not be kept: %v", failure)
	} else if cut {
		note = fmt.Sprintf("The patch is larger than %d MiB, so only its first files are kept.", proc.MaxCaptured>>20)
		patch = append(patch, "["+note+"]\n"...)
	}
	m.retryWrite(r.ID, func(tx *db.Tx) error {
		if err := m.env.Blocks.Edit(tx, r.ID, func(b *blocks.Block) { b.SetHasPatch(failure == nil) }); err != nil {
			return err
		}
		if note != "" {
			if _, err := m.env.Files.Append(tx, r.ID, event.Notice(note)); err != nil {
				return err
			}
		}
		return db.While("store a patch", patchFile(r.ID).Replace(tx, patch))
	})
}

// Patch returns what a run's latest attempt has changed.
func (m *Manager) Patch(id string) (io.Reader, error) {
	b, err := blocks.Get(m.env.DB.Read, id)
	if err != nil {
		return nil, err
	}
	if !b.Private.HasPatch {
		return nil, fault.New(fault.NotFound, "not_found", "run %q has no patch; one is kept when an attempt in a copy or a worktree is over", id)
	}
	return patchFile(id).Open(m.env.DB.Read, 0), nil
}

// removeTree removes an attempt's working tree while the run still has its slot. The outbox sees to one that this leaves.
func (m *Manager) removeTree(ctx context.Context, r *run, tree *workspace.Workspace) {
	if m.retryWrite(r.ID, func(tx *db.Tx) error { return m.placer.DiscardAttempt(tx, r.ID) }) {
		_ = m.placer.RemoveReleased(ctx, fact.WorkspaceReleased{WorkspaceID: tree.ID})
	}
}

// makeRoom gives up the working tree of a graded attempt, or a batch's copy, when nothing can be stored. Such
// a tree may be what fills the disk, and would otherwise wait for ever for the write that releases it.
func (m *Manager) makeRoom(id string) bool {
	r, err := loadRun(m.env.DB.Read, id)
	if err != nil {
		return false
	}
	isDisposable := r.isGraded() || r.options.HasCopy() && r.BatchID != nil
	if !isDisposable || !m.placer.FreeAttempt(id) {
		return false
	}
	m.freed.Store(id, true)
	return true
}

func (m *Manager) wasFreed(id string) bool {
	_, freed := m.freed.Load(id)
	return freed
}
