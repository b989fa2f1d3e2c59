package engine

import (
	"cmp"
	"context"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/turn"
	"github.com/belay/belay/internal/workers"
)

// Placement is what every kind of block is made from: which agent works where, and how.
type Placement struct {
	Agent          string     `json:"agent,omitempty" doc:"By default, the first that is installed."`
	Worker         string     `json:"worker,omitempty" maxLength:"200" doc:"A worker's name, or any."`
	Cwd            string     `json:"cwd,omitempty" maxLength:"4096" doc:"By default, the server's."`
	Model          string     `json:"model,omitempty" maxLength:"200"`
	PermissionMode agent.Mode `json:"permission_mode,omitempty" enum:"default,accept_edits,plan,bypass"`
	SystemPrompt   string     `json:"system_prompt,omitempty" maxLength:"100000"`
}

// NewSession asks for a session.
type NewSession struct {
	Placement
	Bounds
	Name      string      `json:"name,omitempty" maxLength:"200" doc:"By default, the beginning of its first message."`
	SessionID string      `json:"session_id,omitempty" maxLength:"256" doc:"A conversation of the CLI to adopt."`
	Meta      blocks.Meta `json:"meta,omitempty"`
	Worktree  bool        `json:"worktree,omitempty" doc:"Work in a new git worktree, on a new branch at the present commit."`
}

// CreateSession makes a session. It starts no process.
func (e *Engine) CreateSession(ctx context.Context, request NewSession) (*blocks.Block, error) {
	b, a, err := e.place(ctx, blocks.Session, request.Placement)
	if err != nil {
		return nil, err
	}
	if err := e.checkLaunch(ctx, b, turn.Launch(b)); err != nil {
		return nil, err
	}
	if err := request.apply(b, a); err != nil {
		return nil, err
	}
	b.Name = request.Name
	if b.Meta, err = b.Meta.Merge(request.Meta); err != nil {
		return nil, err
	}
	if request.SessionID != "" {
		if err := a.Driver.CheckSessionID(request.SessionID); err != nil {
			return nil, fault.Field("session_id", "%v", err)
		}
		b.Meta.Set(blocks.MetaSessionID, request.SessionID)
	}
	if request.SessionID != "" && request.Cwd == "" {
		if err := e.moveToSession(ctx, b, request.SessionID); err != nil {
			return nil, err
		}
	}
	err = e.createInWorkspace(ctx, b, request.Worktree, func() error {
		return e.DB.Write(func(tx *db.Tx) error {
			if err := checkUnowned(tx, request.SessionID); err != nil {
				return err
			}
			return e.Blocks.Create(tx, b)
		})
	})
	if err != nil || request.SessionID == "" {
		return b, err
	}
	return e.Current(ctx, b.ID) // an import that is cut short goes on at the next sync
}

// checkUnowned keeps two blocks from sharing a conversation, which the CLIs would let branch unnoticed.
func checkUnowned(r db.Reader, sessionID string) error {
	owners, err := blocks.OwnersOfSession(r, sessionID)
	if err != nil || len(owners) == 0 {
		return err
	}
	return fault.New(fault.Conflict, "session_owned", "session_id: block %s already has this conversation; use it, or fork it", owners[0].ID)
}

// place returns a block, not yet stored, with its defaults filled in and its directory checked.
func (e *Engine) place(ctx context.Context, kind blocks.Kind, p Placement) (*blocks.Block, agent.Agent, error) {
	if p.Worker == workers.Any {
		return e.placeAnywhere(ctx, kind, p)
	}
	b := &blocks.Block{Record: blocks.Record{Kind: kind, Worker: workers.Resolve(p.Worker), Settings: agent.Settings{
		Model: p.Model, PermissionMode: cmp.Or(p.PermissionMode, agent.ModeDefault), SystemPrompt: p.SystemPrompt,
	}}}
	host, err := e.Hosts.Host(b.Worker)
	if err != nil {
		return nil, agent.Agent{}, err
	}
	var a agent.Agent
	if p.Agent == "" {
		a, err = e.Catalog.Default(ctx, host, kind == blocks.Run)
	} else {
		a, err = e.Catalog.Get(p.Agent)
	}
	if err != nil {
		return nil, a, err
	}
	b.Agent = a.Name
	return b, a, e.setCwd(ctx, b, p.Cwd)
}
