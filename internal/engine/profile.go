package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/turn"
	"github.com/belay/belay/internal/usage"
)

// NewProfile asks for a session to go on with another agent.
type NewProfile struct {
	Agent string `json:"agent" minLength:"1" maxLength:"200"`
	Model string `json:"model,omitempty" maxLength:"200" doc:"By default the same as now, or with another driver that agent's own."`
}

// move is one session's change of profile.
type move struct {
	blockID, from, model string
	to                   agent.Agent
	sameDriver           bool
}

// Move gives a session another profile, with those of its subagents that a limit of the same
// account has stopped. What a limit had stopped is then taken up. If one is refused, none is moved.
func (e *Engine) Move(ctx context.Context, id string, request NewProfile) (*blocks.Block, error) {
	top, err := e.session(id, "move to another profile")
	if err != nil {
		return nil, err
	}
	subtree, err := blocks.Subtree(e.env.DB.Read, id)
	if err != nil {
		return nil, err
	}
	movers := slices.DeleteFunc(subtree, func(b *blocks.Block) bool { return b.ID != id && (b.Agent != top.Agent || !b.HeldByLimit()) })
	var moves []move
	for _, b := range slices.Backward(movers) { // the top last, so that a request which is cut can be repeated
		planned, err := e.planMove(ctx, b, request)
		if err != nil {
			return nil, err
		}
		moves = append(moves, planned)
	}
	ctx = context.WithoutCancel(ctx)
	for _, m := range moves {
		if err := e.makeMove(ctx, m); err != nil {
			return nil, fmt.Errorf("move block %s to %s: %w", m.blockID, request.Agent, err)
		}
	}
	if top.Limited != "" || len(moves) > 1 {
		if _, err := e.trees.Resume(ctx, id); err != nil {
			return nil, err
		}
	}
	return e.Block(id)
}

// planMove tries a move on a copy of the block.
func (e *Engine) planMove(ctx context.Context, trial *blocks.Block, request NewProfile) (move, error) {
	to, err := e.catalog.Get(request.Agent)
	if err != nil {
		return move{}, err
	}
	if to.Name == trial.Agent {
		return move{}, fault.Field("agent", "the block is on %s already", to.Name)
	}
	if err := cmp.Or(checkAtRest(trial), e.placer.CheckInstalled(ctx, trial.Worker, to)); err != nil {
		return move{}, err
	}
	if err := e.checkBounds(trial, to); err != nil {
		return move{}, err
	}
	m := move{blockID: trial.ID, from: trial.Agent, model: request.Model, to: to, sameDriver: e.sameDriver(trial.Agent, to)}
	m.apply(trial, m.sameDriver)
	return m, e.placer.CheckLaunch(ctx, trial, turn.Launch(trial))
}

// checkBounds refuses an agent that could not reach the block's subagents, or whose cost a cap could not count.
func (e *Engine) checkBounds(b *blocks.Block, to agent.Agent) error {
	if b.Subagents != nil && !to.Capabilities().MCP {
		return fault.New(fault.Invalid, event.CodeUnsupported, "agent: %s cannot have subagents", to.Name)
	}
	for {
		if b.MaxCostUSD != nil {
			return usage.CheckCosted(to)
		}
		if b.ParentID == nil {
			return nil
		}
		var err error
		if b, err = e.Block(*b.ParentID); err != nil {
			return err
		}
	}
}

// sameDriver reports whether a profile, which may have been removed, has the driver of another.
func (e *Engine) sameDriver(name string, other agent.Agent) bool {
	a, err := e.catalog.Get(name)
	return err == nil && a.DriverName == other.DriverName
}

func checkAtRest(b *blocks.Block) error {
	if b.InTurn() || b.Private.Rewinding || b.Private.QueuedMessages+b.Private.Background > 0 {
		return errAtWork(b)
	}
	return nil
}

func errAtWork(b *blocks.Block) error {
	return fault.New(fault.Conflict, "block_busy", "block %s is at work: move it once that has ended", b.ID)
}

func (e *Engine) makeMove(ctx context.Context, m move) error {
	if err := e.sessions.EndIdleProcess(ctx, m.blockID); err != nil {
		return err
	}
	if m.sameDriver {
		carried, err := e.history.CarryOver(ctx, m.blockID, func(tx *db.Tx) error { return e.storeMove(tx, m, true) })
		if carried || err != nil {
			return err
		}
	}
	return e.env.DB.Write(func(tx *db.Tx) error { return e.storeMove(tx, m, false) })
}

func (e *Engine) storeMove(tx *db.Tx, m move, whole bool) error {
	_, err := e.env.Blocks.Update(tx, m.blockID, func(b *blocks.Block) error {
		if b.Private.Process != "" || b.Agent != m.from {
			return errAtWork(b)
		}
		if err := checkAtRest(b); err != nil {
			return err
		}
		m.apply(b, whole)
		return nil
	})
	if err != nil {
		return err
	}
	if !m.sameDriver {
		if err := turn.ForgetMirrorPositions(tx, m.blockID); err != nil {
			return err
		}
	}
	how := "as a record of the transcript"
	if whole {
		how = "whole"
	}
	_, err = e.env.Files.Append(tx, m.blockID, event.Notice(fmt.Sprintf("Moved from %s to %s, which gets the conversation %s.", m.from, m.to.Name, how)))
	return err
}

func (m move) apply(b *blocks.Block, whole bool) {
	if !m.sameDriver {
		b.LeaveDriver()
	}
	if !whole {
		b.LeaveConversation()
	}
	b.Agent, b.Model = m.to.Name, cmp.Or(m.model, b.Model)
}
