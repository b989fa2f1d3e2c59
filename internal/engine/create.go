package engine

import (
	"cmp"
	"context"
	"fmt"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/placement"
	"github.com/belay/belay/internal/turn"
)

// NewSession asks for a session.
type NewSession struct {
	placement.Choice
	placement.Checkout
	Bounds
	Tools
	ContinueAfterLimit *bool `json:"continue_after_limit,omitempty" doc:"Go on unasked once a usage limit has lifted. False, unless the server has --continue-after-limit."`

	Name      string      `json:"name,omitempty" maxLength:"200" doc:"By default, the beginning of its first message."`
	NameHint  string      `json:"name_hint,omitempty" maxLength:"200" doc:"Without a name: one that was made from the prompt, and so is kept from webhooks as a default one is."`
	SessionID string      `json:"session_id,omitempty" maxLength:"256" doc:"A conversation of the CLI to adopt."`
	Meta      blocks.Meta `json:"meta,omitempty"`
}

// ContinuesAfterLimit returns the continue_after_limit of a new session that names none.
func (e *Engine) ContinuesAfterLimit() bool { return e.continueAfterLimit }

// CreateSession makes a session. It starts no process.
func (e *Engine) CreateSession(ctx context.Context, request NewSession) (*blocks.Block, error) {
	d, err := e.placer.Place(ctx, placement.Request{Kind: blocks.Session, Choice: request.Choice})
	if err != nil {
		return nil, err
	}
	if err := request.check(); err != nil {
		return nil, err
	}
	request.give(d.Block)
	if err := e.placer.CheckLaunch(ctx, d.Block, turn.Launch(d.Block)); err != nil {
		return nil, err
	}
	if err := request.apply(d.Block, d.Profile); err != nil {
		return nil, err
	}
	d.GiveName(request.Name)
	d.Name = cmp.Or(d.Name, request.NameHint)
	d.ContinueAfterLimit = *cmp.Or(request.ContinueAfterLimit, &e.continueAfterLimit)
	if d.Meta, err = d.Meta.Merge(request.Meta); err != nil {
		return nil, err
	}
	if request.SessionID != "" {
		if err := e.adopt(ctx, d, request); err != nil {
			return nil, err
		}
	}
	if err := e.placer.Open(ctx, d, request.Checkout); err != nil {
		return nil, err
	}
	if err := e.env.DB.Write(func(tx *db.Tx) error {
		if err := checkUnowned(tx, request.SessionID); err != nil {
			return err
		}
		return e.placer.Create(tx, d)
	}); err != nil {
		e.placer.Abandon(ctx, d)
		return nil, err
	}
	if request.SessionID == "" {
		return d.Block, nil
	}
	return e.Current(ctx, d.ID) // an import that is cut short goes on at the next sync
}

// adopt gives a draft a conversation of its CLI and, unless the request names a directory, the one in which that began.
func (e *Engine) adopt(ctx context.Context, d *placement.Draft, request NewSession) error {
	if err := d.Profile.Driver.CheckSessionID(request.SessionID); err != nil {
		return fault.Field("session_id", "%v", err)
	}
	d.Meta.Set(blocks.MetaSessionID, request.SessionID)
	if request.Cwd != "" {
		return nil
	}
	summary, err := e.history.Find(ctx, d.Block, request.SessionID)
	if err != nil {
		return fmt.Errorf("find the conversation to adopt: %w", err)
	}
	if summary.Cwd == "" {
		return nil
	}
	if err := e.placer.SetCwd(ctx, d, summary.Cwd); err != nil {
		// It has gone. Its first message says so, which is better than to work in some other.
		d.AssumeCwd(summary.Cwd)
	}
	return nil
}

// checkUnowned keeps two blocks from sharing a conversation, which the CLIs would let branch unnoticed.
func checkUnowned(r db.Reader, sessionID string) error {
	owners, err := blocks.OwnersOfSession(r, sessionID)
	if err != nil || len(owners) == 0 {
		return err
	}
	return fault.New(fault.Conflict, "session_owned", "session_id: block %s already has this conversation; use it, or fork it", owners[0].ID)
}
