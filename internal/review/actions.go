package review

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/fact"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/placement"
	"github.com/belay/belay/internal/workspace"
)

// NewCommit asks for a commit.
type NewCommit struct {
	Message string   `json:"message" maxLength:"65536"`
	Paths   []string `json:"paths,omitempty" minItems:"1" maxItems:"1000" doc:"Files or directories, from the top of the repository. By default, all that the block has changed."`
}

// NewMerge asks for a merge.
type NewMerge struct {
	Strategy string `json:"strategy,omitempty" enum:"squash,merge" doc:"By default, squash."`
	Message  string `json:"message,omitempty" maxLength:"65536" doc:"By default it is made from the block's name and its commits."`
}

func checkMessage(message string) error {
	if strings.ContainsRune(message, 0) {
		return fault.Field("message", "git takes no NUL character in one")
	}
	return nil
}

// Commit commits a block's changes, and returns the commit.
func (d *Desk) Commit(ctx context.Context, blockID string, request NewCommit) (commit string, err error) {
	if strings.TrimSpace(request.Message) == "" {
		return "", fault.Field("message", "a commit needs one")
	}
	if err := cmp.Or(checkMessage(request.Message), workspace.CheckPaths("paths", request.Paths...)); err != nil {
		return "", err
	}
	err = d.act(ctx, blockID, GitAction{Kind: kindCommit, Message: request.Message}, func(ctx context.Context, _ *blocks.Block, a *workspace.Action) (err error) {
		commit, err = a.Commit(ctx, request.Message, request.Paths)
		return err
	})
	return commit, err
}

// Update brings the base into a block's branch, and says how that then stands.
func (d *Desk) Update(ctx context.Context, blockID string) (workspace.GitStatus, error) {
	if err := d.act(ctx, blockID, GitAction{Kind: kindUpdate}, func(ctx context.Context, b *blocks.Block, a *workspace.Action) error {
		title, err := d.title(b)
		if err != nil {
			return err
		}
		return a.Update(ctx, title)
	}); err != nil {
		return workspace.GitStatus{}, err
	}
	return d.Status(ctx, blockID)
}

// Abort takes back a merge or a rebase that has stopped in a block's working tree, and says how that then stands.
func (d *Desk) Abort(ctx context.Context, blockID string) (workspace.GitStatus, error) {
	if err := d.act(ctx, blockID, GitAction{Kind: kindAbort}, func(ctx context.Context, _ *blocks.Block, a *workspace.Action) error {
		return a.Abort(ctx)
	}); err != nil {
		return workspace.GitStatus{}, err
	}
	return d.Status(ctx, blockID)
}

// Merge puts a block's work on its base, and returns the base's new commit.
func (d *Desk) Merge(ctx context.Context, blockID string, request NewMerge) (commit string, err error) {
	if err := checkMessage(request.Message); err != nil {
		return "", err
	}
	err = d.act(ctx, blockID, GitAction{Kind: kindMerge, Message: request.Message}, func(ctx context.Context, b *blocks.Block, a *workspace.Action) error {
		title, err := d.title(b)
		if err != nil {
			return err
		}
		commit, err = a.Merge(ctx, workspace.Merge{
			Squash: request.Strategy != "merge", Message: strings.TrimSpace(request.Message), Title: title,
			CheckIdle: func(dir string) error { return d.checkIdle(b.Worker, dir) },
			Record: func(move workspace.Advance) error {
				return d.config.DB.Write(func(tx *db.Tx) error { return d.config.Blocks.Facts().Publish(tx, AdvanceBegun{b.Ref(), move}) })
			},
		})
		return err
	})
	return commit, err
}

// Push sends a block's branch to its remote.
func (d *Desk) Push(ctx context.Context, blockID string) (pushed workspace.Pushed, err error) {
	err = d.act(ctx, blockID, GitAction{Kind: kindPush}, func(ctx context.Context, _ *blocks.Block, a *workspace.Action) (err error) {
		pushed, err = a.Push(ctx)
		return err
	})
	return pushed, err
}

// AdvanceBegun is the fact that a merge is about to move a branch.
type AdvanceBegun struct {
	fact.Block
	Move workspace.Advance `json:"move"`
}

// FinishAdvance completes or takes back a move that a crash has cut. It waits for one that is under way.
func (d *Desk) FinishAdvance(ctx context.Context, f AdvanceBegun) error {
	if err := d.config.Placer.FinishAdvance(ctx, f.Move); err != nil {
		return err
	}
	return d.refreshRepository(f.Worker, f.Move.Repository, f.BlockID)
}

// checkIdle refuses a working tree in which a turn runs, or is about to.
func (d *Desk) checkIdle(worker, dir string) error {
	occupants, err := placement.UnsettledIn(d.config.DB.Read, worker, dir)
	if err != nil {
		return err
	}
	for _, occupant := range occupants {
		b, err := blocks.Get(d.config.DB.Read, occupant.BlockID)
		if fault.Is(err, fault.NotFound) {
			continue
		} else if err != nil {
			return fmt.Errorf("look for turns in %s: %w", dir, err)
		}
		isPaused := b.Reason != nil && b.Reason.Until != nil && b.Reason.Until.After(time.Now())
		isDue := b.Private.QueuedMessages > 0 || b.Kind == blocks.Run && b.HasWork()
		if b.InTurn() || isDue && !isPaused {
			return fault.New(fault.Conflict, "turn_running", "%q has a turn under way in %s: wait for it, or stop it", cmp.Or(b.Name, b.ID), dir)
		}
	}
	return nil
}
