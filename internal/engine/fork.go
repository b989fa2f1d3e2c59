package engine

import (
	"cmp"
	"context"
	"fmt"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/placement"
	"github.com/belay/belay/internal/turn"
	"github.com/belay/belay/internal/turnfiles"
	"github.com/belay/belay/internal/workers"
)

// NewFork asks for a fork. What it leaves out is as in the original.
type NewFork struct {
	ForkChoice
	placement.Checkout
	Name      string `json:"name,omitempty" maxLength:"200"`
	AfterTurn int64  `json:"after_turn,omitempty" minimum:"1" doc:"Take the past only up to the end of this turn, which may have been rewound. A worktree then has the files as that turn left them."`
}

// ForkChoice is a placement.Choice, described with the defaults that a fork has.
type ForkChoice struct {
	Agent          string     `json:"agent,omitempty" doc:"By default, the original's."`
	Worker         string     `json:"worker,omitempty" maxLength:"200" doc:"A fork runs where its original does, so this can name only that worker."`
	Cwd            string     `json:"cwd,omitempty" maxLength:"4096" doc:"By default, the original's."`
	Model          string     `json:"model,omitempty" maxLength:"200" doc:"By default, the original's, unless the agent is another."`
	Effort         string     `json:"effort,omitempty" maxLength:"40" doc:"One of the agent's efforts. By default, the original's, unless the agent is another."`
	PermissionMode agent.Mode `json:"permission_mode,omitempty" enum:"default,accept_edits,plan,bypass" doc:"By default, the original's."`
	SystemPrompt   string     `json:"system_prompt,omitempty" maxLength:"100000" doc:"By default, the original's."`
}

// Fork makes a session with the past of a block, and nothing else in common with it.
func (e *Engine) Fork(ctx context.Context, id string, request NewFork) (*blocks.Block, error) {
	source, err := e.Block(id)
	if err != nil {
		return nil, err
	}
	fork, err := e.planFork(ctx, source, request)
	if err != nil {
		return nil, err
	}
	if request.AfterTurn != 0 {
		return fork.Block, e.forkAfterTurn(ctx, id, fork, request)
	}
	if err := e.placer.Open(ctx, fork, request.Checkout); err != nil {
		return nil, err
	}
	if err := e.history.Fork(ctx, source, fork.Block, func(tx *db.Tx) error { return e.placer.Create(tx, fork) }); err != nil {
		e.placer.Abandon(ctx, fork)
		return nil, fmt.Errorf("fork block %s: %w", id, err)
	}
	return fork.Block, nil
}

func (e *Engine) planFork(ctx context.Context, source *blocks.Block, request NewFork) (*placement.Draft, error) {
	if request.Worker != "" && workers.Resolve(request.Worker) != source.Worker {
		return nil, fault.Field("worker", "a fork runs where its original does, since the files are there")
	}
	choice := placement.Choice(request.ForkChoice)
	choice.Agent = cmp.Or(choice.Agent, source.Agent)
	choice.PermissionMode = cmp.Or(choice.PermissionMode, source.PermissionMode)
	choice.SystemPrompt = cmp.Or(choice.SystemPrompt, source.SystemPrompt)
	if choice.Agent == source.Agent { // another agent has other models
		choice.Model, choice.Effort = cmp.Or(choice.Model, source.Model), cmp.Or(choice.Effort, source.Effort)
	}
	fork, err := e.placer.Place(ctx, placement.Request{Kind: blocks.Session, Choice: choice, Beside: source})
	if err != nil {
		return nil, err
	}
	fork.NameFork(source, request.Name)
	fork.CopyPermissions(source)
	fork.ShareAttachments(source)
	fork.ContinueAfterLimit = source.ContinueAfterLimit
	capabilities := fork.Profile.Capabilities()
	if capabilities.Cost {
		fork.MaxCostUSD = source.MaxCostUSD
	}
	if capabilities.MCP && source.ParentID == nil {
		fork.Subagents = source.Subagents
	}
	return fork, e.placer.CheckLaunch(ctx, fork.Block, turn.Launch(fork.Block))
}

// forkAfterTurn gives a planned fork the past up to the end of a turn and, in a worktree, the files as that left them.
func (e *Engine) forkAfterTurn(ctx context.Context, sourceID string, fork *placement.Draft, request NewFork) error {
	source, err := e.history.UpToDate(ctx, sourceID)
	if err != nil {
		return err
	}
	last, err := e.env.Find(ctx, source, "after_turn", request.AfterTurn)
	if err != nil {
		return err
	}
	if last.Running() {
		return fault.New(fault.Conflict, "block_busy", "after_turn: turn %d has not ended", last.N)
	}
	at, err := turn.BoundaryAfter(e.env.DB.Read, source, last.LastSeq)
	if err != nil {
		return err
	}
	var files turnfiles.Recorded
	if request.Worktree {
		if files, err = e.recorded(ctx, source, last); err != nil {
			return err
		}
		request.StartAt = files.Head
	}

	if err := e.placer.Open(ctx, fork, request.Checkout); err != nil {
		return err
	}
	if request.Worktree {
		err = e.checkOut(ctx, files, fork.Worktree.Path)
	}
	if err == nil {
		err = e.history.ForkAt(ctx, source, fork.Block, at, func(tx *db.Tx) error { return e.placer.Create(tx, fork) })
	}
	if err != nil {
		e.placer.Abandon(ctx, fork)
		return fmt.Errorf("fork block %s after turn %d: %w", sourceID, last.N, err)
	}
	return nil
}

func (e *Engine) checkOut(ctx context.Context, files turnfiles.Recorded, worktree string) error {
	store, err := e.snapshots.Store(ctx, files.Store)
	if err != nil {
		return err
	}
	store.Top = worktree
	return store.CheckOut(ctx, files.Finish)
}
