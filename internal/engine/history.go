package engine

import (
	"cmp"
	"context"
	"slices"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/turn"
	"github.com/belay/belay/internal/workers"
)

// NewFork asks for a fork. What it leaves out is as in the original.
type NewFork struct {
	Placement
	Name     string `json:"name,omitempty" maxLength:"200"`
	Worktree bool   `json:"worktree,omitempty" doc:"Work in a new git worktree, on a new branch at the present commit."`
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
	err = e.createInWorkspace(ctx, fork, request.Worktree, func() error { return e.History.Fork(ctx, source, fork) })
	if err != nil {
		e.emptyTrashSoon()
	}
	return fork, err
}

func (e *Engine) planFork(ctx context.Context, source *blocks.Block, request NewFork) (*blocks.Block, error) {
	if request.Worker != "" && workers.Resolve(request.Worker) != source.Worker {
		return nil, fault.Field("worker", "a fork runs where its original does, since the files are there")
	}
	a, err := e.Catalog.Get(cmp.Or(request.Agent, source.Agent))
	if err != nil {
		return nil, err
	}
	fork := &blocks.Block{Record: blocks.Record{
		Kind: blocks.Session, Agent: a.Name, Settings: source.Settings, Meta: blocks.Meta{},
		Name: cmp.Or(request.Name, event.Clip(cmp.Or(source.Name, source.ID), 190)+" (fork)"),
		Cwd:  source.Cwd, Project: source.Project, Worker: source.Worker,
	}}
	fork.Private.Origin, fork.Private.OnlyTools = source.Private.Origin, source.Private.OnlyTools
	capabilities := a.Capabilities()
	if a.Name == source.Agent {
		fork.Private.Rules = slices.Clone(source.Private.Rules)
	} else {
		fork.Model = "" // another agent has other models
	}
	if capabilities.Cost {
		fork.MaxCostUSD = source.MaxCostUSD
	}
	if capabilities.MCP && source.ParentID == nil {
		fork.Subagents = source.Subagents
	}
	fork.Model = cmp.Or(request.Model, fork.Model)
	fork.PermissionMode = cmp.Or(request.PermissionMode, fork.PermissionMode)
	fork.SystemPrompt = cmp.Or(request.SystemPrompt, fork.SystemPrompt)
	if request.Cwd != "" {
		if err := e.setCwd(ctx, fork, request.Cwd); err != nil {
			return nil, err
		}
	}
	return fork, e.checkLaunch(ctx, fork, turn.Launch(fork))
}

// moveToSession gives a block that names no directory the one in which its adopted conversation began.
func (e *Engine) moveToSession(ctx context.Context, b *blocks.Block, sessionID string) error {
	summary, err := e.History.Find(ctx, b, sessionID)
	if err != nil || summary.Cwd == "" {
		return err
	}
	if e.setCwd(ctx, b, summary.Cwd) != nil {
		// It has gone. Its first message says so, which is better than to work in some other.
		b.Cwd, b.Project, b.Private.Origin = summary.Cwd, summary.Cwd, nil
	}
	return nil
}

// Sync brings in the turns that were added to a block's conversation in a terminal.
func (e *Engine) Sync(ctx context.Context, id string) (*blocks.Block, error) {
	if err := e.History.Mirror(ctx, id); err != nil {
		return nil, err
	}
	return e.Block(id)
}

// Current is Sync for when the block is wanted even if its CLI's files cannot be read.
func (e *Engine) Current(ctx context.Context, id string) (*blocks.Block, error) {
	failure := e.History.Mirror(ctx, id)
	b, err := e.Block(id)
	if failure != nil && err == nil {
		e.Log.Warn().Err(failure).Str("block", id).Msg("the session file could not be read")
	}
	return b, err
}

// TerminalCommand returns the shell command that continues a session.
func (e *Engine) TerminalCommand(ctx context.Context, id string) (string, error) {
	b, err := e.session(id, "be continued in a terminal")
	if err != nil {
		return "", err
	}
	return e.History.TerminalCommand(ctx, b)
}
