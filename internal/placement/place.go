package placement

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/setup"
	"github.com/belay/belay/internal/workers"
	"github.com/belay/belay/internal/workspace"
)

// Choice is what every kind of block is made from: which agent works where, and how.
type Choice struct {
	Agent          string     `json:"agent,omitempty" doc:"By default, the first that is installed."`
	Worker         string     `json:"worker,omitempty" maxLength:"200" doc:"A worker's name, or any."`
	Cwd            string     `json:"cwd,omitempty" maxLength:"4096" doc:"By default, the server's."`
	Model          string     `json:"model,omitempty" maxLength:"200"`
	Effort         string     `json:"effort,omitempty" maxLength:"40" doc:"One of the agent's efforts. By default its own."`
	PermissionMode agent.Mode `json:"permission_mode,omitempty" enum:"default,accept_edits,plan,bypass"`
	SystemPrompt   string     `json:"system_prompt,omitempty" maxLength:"100000"`
}

// Request asks for a block.
type Request struct {
	Choice
	Kind blocks.Kind
	// Beside, unless nil, is a fork's original or a subagent's lead. The new block
	// is put on its machine and, unless Cwd says otherwise, in its workspace.
	Beside *blocks.Block
}

// Draft is a block that has its place, and is not yet stored.
type Draft struct {
	*blocks.Block
	// Profile is the agent that the block names.
	Profile agent.Agent

	workspace *workspace.Workspace // nil outside a repository
	opened    *workspace.Workspace // one that has a row, and may have files, but no block yet
	site      *setup.Site          // nil if there is nothing to set up
	notes     []string             // for its transcript
}

// Unchecked returns the draft of a request that was valid once, and no longer is.
// Its block fails when it starts, with the proper code.
func Unchecked(request Request) *Draft {
	return &Draft{Block: &blocks.Block{Record: blocks.Record{
		ID: blocks.NewID(), Kind: request.Kind, Agent: request.Agent, Worker: workers.Resolve(request.Worker),
		Cwd: request.Cwd, Project: request.Cwd, Meta: blocks.Meta{},
		Settings: agent.Settings{
			Model: request.Model, Effort: request.Effort,
			PermissionMode: cmp.Or(request.PermissionMode, agent.ModeDefault), SystemPrompt: request.SystemPrompt,
		},
	}}}
}

// Place returns the draft that a request asks for, with its defaults filled in and its directory checked.
func (p *Placer) Place(ctx context.Context, request Request) (*Draft, error) {
	if request.Beside != nil {
		request.Worker = request.Beside.Worker
	} else if request.Worker == workers.Any {
		return p.placeAnywhere(ctx, request)
	}
	d := Unchecked(request)
	host, err := p.config.Workers.Host(d.Worker)
	if err != nil {
		return nil, err
	}
	if request.Agent == "" {
		d.Profile, err = p.config.Catalog.Default(ctx, host, request.Kind == blocks.Run)
	} else {
		d.Profile, err = p.config.Catalog.Get(request.Agent)
	}
	if err != nil {
		return nil, err
	}
	d.Agent = d.Profile.Name
	if request.Beside == nil || request.Cwd != "" {
		return d, p.SetCwd(ctx, d, request.Cwd)
	}
	d.Cwd, d.Project = request.Beside.Cwd, request.Beside.Project
	d.workspace, err = p.Workspace(ctx, request.Beside.ID)
	return d, err
}

// placeAnywhere puts a block on the freest worker that has its agent and its directory.
func (p *Placer) placeAnywhere(ctx context.Context, request Request) (*Draft, error) {
	candidates, err := p.config.Workers.Candidates()
	if err != nil {
		return nil, err
	}
	var reasons []string
	kind := fault.Invalid
	for _, request.Worker = range candidates {
		d, err := p.Place(ctx, request)
		if err == nil {
			err = p.CheckInstalled(ctx, request.Worker, d.Profile)
		}
		if err == nil {
			return d, nil
		}
		if !fault.Is(err, fault.Invalid) {
			kind = fault.Unavailable
		}
		reasons = append(reasons, fmt.Sprintf("on %q, %v", request.Worker, err))
	}
	return nil, fault.New(kind, "no_worker", "worker: none can take this: %s", strings.Join(reasons, "; "))
}

// CheckInstalled refuses an agent that a worker does not have.
func (p *Placer) CheckInstalled(ctx context.Context, worker string, a agent.Agent) error {
	host, err := p.config.Workers.Host(worker)
	if err == nil {
		_, err = host.LookPath(ctx, a.Command.Path)
	}
	if errors.Is(err, proc.ErrNoCommand) {
		return fault.Field("agent", "%s is not installed", a.Name)
	}
	return err
}

// CheckLaunch refuses now what a block's agent could not honour when it starts.
func (p *Placer) CheckLaunch(ctx context.Context, b *blocks.Block, launch agent.Launch) error {
	a, err := p.config.Catalog.Get(b.Agent)
	if err != nil {
		return err
	}
	_, info, err := p.host(ctx, b.Worker)
	if err != nil {
		return err
	}
	launch.Privileged = info.Privileged
	_, _, err = a.Prepare(launch)
	return err
}

// SetCwd gives a draft a directory that exists on its host. An empty one is the host's own.
func (p *Placer) SetCwd(ctx context.Context, d *Draft, cwd string) error {
	cwd, err := p.checkDir(ctx, d.Worker, cwd)
	if err != nil {
		return err
	}
	found, err := p.workspaces.Locate(ctx, d.Worker, cwd)
	if err != nil {
		return fmt.Errorf("look for a repository at %s: %w", cwd, err)
	}
	d.AssumeCwd(cwd)
	if found == nil {
		return nil
	}
	if err := p.AwaitReady(ctx); err != nil { // the directory may be in an old block's worktree
		return err
	}
	if err := p.useStoredPath(ctx, found); err != nil {
		return err
	}
	found.ID = sharedID(found)
	d.workspace, d.Project = found, found.Repository
	return nil
}

// useStoredPath gives a working tree in one of Belay's worktrees the path that the worktree is stored by.
// That may lead through symbolic links, as a data directory can, and the path that was found has none.
func (p *Placer) useStoredPath(ctx context.Context, found *workspace.Workspace) error {
	named, top, err := worktreeNamed(p.config.DB.Read, found.Worker, found.Path)
	if named == nil || named.Path == top {
		return err
	}
	resolved, err := p.workspaces.Resolve(ctx, &named.Workspace)
	if err != nil {
		return fmt.Errorf("look for the worktree %s: %w", named.Path, err)
	}
	if resolved == top {
		found.Path = named.Path + strings.TrimPrefix(found.Path, top)
	}
	return nil
}

// AssumeCwd gives a draft a directory, unchecked and with no workspace.
func (d *Draft) AssumeCwd(cwd string) { d.Cwd, d.Project, d.workspace = cwd, cwd, nil }

// sharedID names a workspace that has no files of Belay's. All that begin at one commit of a tree can share it.
func sharedID(w *workspace.Workspace) string {
	return blocks.Digest([]string{w.Worker, w.Path, w.Origin.Commit})
}

func (p *Placer) checkDir(ctx context.Context, worker, cwd string) (string, error) {
	host, info, err := p.host(ctx, worker)
	if err != nil {
		return "", err
	}
	switch {
	case cwd == "":
		cwd = info.WorkDir
	case cwd == "~" || strings.HasPrefix(cwd, "~/"):
		cwd = filepath.Join(info.Home, cwd[1:])
	case !filepath.IsAbs(cwd):
		return "", fault.Field("cwd", "%q is not an absolute path", cwd)
	}
	dir, err := host.Stat(ctx, cwd)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "", fault.Field("cwd", "%s does not exist", cwd)
	case errors.Is(err, proc.ErrUnreachable):
		return "", err
	case err != nil:
		return "", fault.Field("cwd", "%v", err)
	case !dir.IsDir:
		return "", fault.Field("cwd", "%s is not a directory", cwd)
	}
	return filepath.Clean(cwd), nil
}

func (p *Placer) host(ctx context.Context, worker string) (proc.Host, proc.Info, error) {
	host, err := p.config.Workers.Host(worker)
	if err != nil {
		return nil, proc.Info{}, err
	}
	info, err := host.Info(ctx)
	return host, info, err
}
