package engine

import (
	"context"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/setup"
	"github.com/belay/belay/internal/workspace"
)

// SetupApproval approves a project's commands.
type SetupApproval struct {
	Cwd    string `json:"cwd,omitempty" maxLength:"4096" doc:"A directory in the project. By default, the server's."`
	Worker string `json:"worker,omitempty" maxLength:"200"`
	Digest string `json:"digest" maxLength:"64" doc:"That of the commands that you have read."`
}

// Branches returns what a worktree of the project at a directory can be cut from.
func (e *Engine) Branches(ctx context.Context, worker, cwd string) (workspace.Branches, error) {
	return e.placer.Branches(ctx, worker, cwd)
}

// ProjectSetup returns the commands of the project at a directory.
func (e *Engine) ProjectSetup(ctx context.Context, worker, cwd string) (setup.ProjectSetup, error) {
	return e.placer.ProjectSetup(ctx, worker, cwd)
}

// ApproveSetup approves a project's commands, if they are still those that the person has read.
func (e *Engine) ApproveSetup(ctx context.Context, request SetupApproval) (setup.ProjectSetup, error) {
	project, err := e.placer.ProjectSetup(ctx, request.Worker, request.Cwd)
	switch {
	case err != nil:
		return project, err
	case project.Problem != "":
		return project, fault.New(fault.Conflict, event.CodeSetupFailed, "%s", project.Problem)
	case project.Digest != request.Digest:
		return project, fault.New(fault.Conflict, "commands_changed", "digest: %s now has other commands; read them again", project.File)
	}
	project.Approved = true
	return project, e.env.Setup.Approve(project)
}

// SkipSetup lets a session whose set-up has failed go on without it.
func (e *Engine) SkipSetup(ctx context.Context, id string) (*blocks.Block, error) {
	b, err := e.session(id, "go on without its set-up")
	if err != nil {
		return nil, err
	}
	if b.Result == nil || b.Result.Error == nil || b.Result.Error.Code != event.CodeSetupFailed || b.HasWork() {
		return nil, fault.New(fault.Conflict, "setup_not_failed", "block %s is not held up by a set-up that failed", id)
	}
	if err := e.env.Setup.Skip(b); err != nil {
		return nil, err
	}
	if _, err := e.Resume(ctx, id); err != nil {
		return nil, err
	}
	return e.Block(id)
}
