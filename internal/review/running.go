package review

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/placement"
	"github.com/belay/belay/internal/wake"
	"github.com/belay/belay/internal/workspace"
)

const (
	actionTimeout = 30 * time.Minute
	// remembered is how long an action that has ended can still be read.
	remembered = time.Hour
)

// The kinds of action.
const (
	kindCommit = "commit"
	kindUpdate = "update"
	kindMerge  = "merge"
	kindPush   = "push"
	kindAbort  = "abort"
)

var (
	errCancelled = fault.New(fault.Conflict, "cancelled", "it was cancelled")
	errTimedOut  = fault.New(fault.Conflict, "timeout", "git or a hook took more than 30 minutes, and was stopped")
)

// GitAction is a commit, update, merge, push or abort that is under way, or has just ended.
type GitAction struct {
	Kind    string `json:"kind" enum:"commit,update,merge,push,abort"`
	Running bool   `json:"running"`
	Message string `json:"message,omitempty" doc:"The commit message that it was given."`
	Output  string `json:"output" doc:"The last 64 KiB that git and its hooks have printed."`
	Error   string `json:"error,omitempty" doc:"Why it failed."`
}

// rewritesFiles reports whether no turn may run beside it.
func (a GitAction) rewritesFiles() bool { return a.Kind != kindCommit && a.Kind != kindPush }

// treeKey names a working tree.
type treeKey struct{ worker, path string }

// action is a GitAction, and the means to end it. Desk.mu guards shown.
type action struct {
	shown  GitAction
	tree   treeKey
	git    *workspace.Action
	cancel context.CancelCauseFunc
	ended  chan struct{}
}

// act runs one action in a block's working tree, until it ends or its ctx does.
func (d *Desk) act(ctx context.Context, blockID string, shown GitAction, do func(context.Context, *blocks.Block, *workspace.Action) error) error {
	b, tree, err := d.open(ctx, blockID)
	if err != nil {
		return err
	}
	place, err := placement.OccupantOf(d.config.DB.Read, blockID)
	if err != nil {
		return err
	}
	git, err := tree.Begin(ctx)
	if err != nil {
		return err
	}
	acting, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(d.ctx, func() { cancel(fault.ShuttingDown()) })()
	defer time.AfterFunc(actionTimeout, func() { cancel(errTimedOut) }).Stop()
	a := &action{shown: shown, tree: treeKey{b.Worker, cmp.Or(place.Path, b.Cwd)}, git: git, cancel: cancel, ended: make(chan struct{})}
	if err := d.enter(blockID, a); err != nil {
		git.End(ctx)
		return err
	}
	// Only now, since from here on a turn that is about to begin waits.
	if shown.rewritesFiles() {
		err = d.checkIdle(a.tree.worker, a.tree.path)
	}
	if err == nil {
		err = do(acting, b, git)
	}
	if errors.Is(err, context.Canceled) {
		err = cmp.Or(context.Cause(acting), err)
	}
	d.leave(blockID, a, git.End(ctx), err)
	if shown.Kind != kindPush {
		d.refreshAfter(ctx, b, place)
	}
	return err
}

func (d *Desk) enter(blockID string, a *action) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.ctx.Err() != nil {
		return fault.ShuttingDown()
	}
	if other := d.busy[a.tree]; other != nil {
		return fault.New(fault.Conflict, "git_busy", "git is busy with this working tree's %s: wait for it, or cancel it", other.shown.Kind)
	}
	a.shown.Running = true
	d.busy[a.tree], d.latest[blockID] = a, a
	d.running.Add(1)
	return nil
}

func (d *Desk) leave(blockID string, a *action, output string, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	a.shown.Running, a.shown.Output = false, output
	if errors.Is(err, context.Canceled) { // its client hung up
		err = errCancelled
	}
	if err != nil {
		a.shown.Error = err.Error()
	}
	delete(d.busy, a.tree)
	close(a.ended)
	d.running.Done()
	time.AfterFunc(remembered, func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		if d.latest[blockID] == a {
			delete(d.latest, blockID)
		}
	})
}

// Action returns a block's latest action, or nil if it has had none of late.
func (d *Desk) Action(ctx context.Context, blockID string) (*GitAction, error) {
	if _, err := blocks.StateOf(d.config.DB.Read, blockID); err != nil {
		return nil, err
	}
	a, shown := d.latestOf(blockID)
	if a == nil {
		return nil, nil
	}
	if shown.Running {
		shown.Output = a.git.Output(ctx)
	}
	return &shown, nil
}

func (d *Desk) latestOf(blockID string) (*action, GitAction) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if a := d.latest[blockID]; a != nil {
		return a, a.shown
	}
	return nil, GitAction{}
}

// Cancel cuts a block's action, if one is under way, and returns once it has ended.
func (d *Desk) Cancel(ctx context.Context, blockID string) error {
	a, _ := d.latestOf(blockID)
	if a == nil {
		return nil
	}
	a.cancel(errCancelled)
	return wake.Await(ctx, a.ended)
}

// AwaitFiles returns once no action is rewriting the files of a block's working tree.
func (d *Desk) AwaitFiles(ctx context.Context, b *blocks.Block) error {
	place, err := placement.OccupantOf(d.config.DB.Read, b.ID)
	if err != nil {
		return err
	}
	d.mu.Lock()
	a := d.busy[treeKey{b.Worker, place.Path}]
	mustWait := a != nil && a.shown.rewritesFiles()
	d.mu.Unlock()
	if !mustWait {
		return nil
	}
	return wake.Await(ctx, a.ended)
}
