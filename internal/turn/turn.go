// Package turn begins and ends turns, and pumps a process's events into its block's log.
//
// A turn goes through Prepare, which may be slow, then Begin, and then Finish or
// Exited. Each of the last three is one transaction, and works from what is stored
// alone, so a turn can be ended after a crash. One that ends before any process
// has it goes through EndUnstarted instead. The owners of sessions and of runs share
// all this; when a process starts, and how it ends, is left to them.
package turn

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/rs/zerolog"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/filestore"
	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/fact"
	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/setup"
)

// Env is what it takes to run an agent and store what it does.
type Env struct {
	DB     *db.DB
	Files  *filestore.Store
	Blocks *blocks.Store
	Hosts  proc.Hosts
	Agents Agents
	Setup  *setup.Runner
	Git    Git // may be nil
	Log    zerolog.Logger

	backlog atomic.Int64 // of all journals
}

// Git is what else writes to working trees.
type Git interface {
	// AwaitFiles returns once no merge or update is rewriting the files where a block works.
	AwaitFiles(ctx context.Context, b *blocks.Block) error
}

// Agents finds an agent by name.
type Agents interface {
	Get(name string) (agent.Agent, error)
	// CheckVersion refuses an agent whose CLI on a host is known not to work.
	CheckVersion(ctx context.Context, host proc.Host, name string) error
}

// End is how a turn ended.
type End struct {
	agent.TurnEnd
	// Unread are the steers that the model never got. They go back in the queue or, after a stop, are dropped.
	Unread  []string
	Stopped bool
}

// EndWith returns the End of a turn whose agent gave no report.
func EndWith(result event.Result) End { return End{TurnEnd: agent.TurnEnd{Result: result}} }

// Begin gives a queued message to a block's turn, opening one if need be.
func (e *Env) Begin(tx *db.Tx, blockID, messageID string) error {
	return e.update(tx, blockID, "begin a turn", func(b *blocks.Block, inbox blocks.Inbox) error {
		return begin(tx, b, inbox, messageID)
	})
}

// EndUnstarted answers some queued messages, or none, with a result that no agent gave.
// They join the turn in hand, if there is one. then, unless nil, deals with the other messages in the same update.
func (e *Env) EndUnstarted(tx *db.Tx, blockID string, messageIDs []string, result event.Result, then func(blocks.Inbox) error) error {
	return e.update(tx, blockID, "end a turn that did not start", func(b *blocks.Block, inbox blocks.Inbox) error {
		if err := begin(tx, b, inbox, messageIDs...); err != nil {
			return err
		}
		if err := e.finish(tx, b, inbox, EndWith(result)); err != nil || then == nil {
			return err
		}
		return then(inbox)
	})
}

// Finish ends a block's turn, if it has one: its unfinished text, its result,
// its usage and the state of its messages commit together.
func (e *Env) Finish(tx *db.Tx, blockID string, end End) error {
	return e.update(tx, blockID, "end the turn", func(b *blocks.Block, inbox blocks.Inbox) error {
		return e.finish(tx, b, inbox, end)
	})
}

// Exited records that a block has no process any more. Its requests expire,
// and a turn that is still open ends with end.
func (e *Env) Exited(tx *db.Tx, blockID string, end End) error {
	return e.update(tx, blockID, "record the agent's exit", func(b *blocks.Block, inbox blocks.Inbox) error {
		outcome := event.Expired
		if end.Status == event.StatusCancelled {
			outcome = event.Withdrawn
		}
		for len(b.Requests) > 0 {
			if err := e.resolve(tx, b, resolution(b.Requests[0].RequestID, outcome, "")); err != nil {
				return err
			}
		}
		if err := e.forgetProcess(tx, b, end.Stopped); err != nil {
			return err
		}
		if !b.InTurn() {
			_, err := e.storeDrafts(tx, b.ID) // a background task's
			return err
		}
		return e.finish(tx, b, inbox, end)
	})
}

// ExitedForRetry records that a block has no process any more, and leaves its turn open for the next.
func (e *Env) ExitedForRetry(tx *db.Tx, blockID string) error {
	return e.update(tx, blockID, "record the agent's exit", func(b *blocks.Block, _ blocks.Inbox) error { return e.forgetProcess(tx, b, false) })
}

func (e *Env) update(tx *db.Tx, blockID, doing string, change func(*blocks.Block, blocks.Inbox) error) error {
	if _, err := e.Blocks.UpdateInbox(tx, blockID, change); err != nil {
		return fmt.Errorf("%s in block %s: %w", doing, blockID, err)
	}
	return nil
}

// begin is the one place where a turn is opened.
func begin(tx *db.Tx, b *blocks.Block, inbox blocks.Inbox, messageIDs ...string) error {
	if !b.InTurn() {
		id, err := insertRow(tx, b)
		if err != nil {
			return err
		}
		b.Private.Turn = &blocks.Turn{ID: id, BeganAt: db.Now()}
	}
	b.Private.Waiting = nil
	for _, id := range messageIDs {
		if _, err := inbox.Start(id); err != nil {
			return err
		}
	}
	return nil
}

// beginUnprompted opens a turn that the agent has begun by itself, unless one is open.
func beginUnprompted(tx *db.Tx, b *blocks.Block, inbox blocks.Inbox) error {
	wasInTurn := b.InTurn()
	if err := begin(tx, b, inbox); err != nil || wasInTurn || b.Kind != blocks.Session {
		return err
	}
	b.Emit(fact.AgentBeganTurn{Block: b.Ref(), TurnID: b.Private.Turn.ID})
	return nil
}

func (e *Env) forgetProcess(tx *db.Tx, b *blocks.Block, stopped bool) error {
	if err := e.endTasks(tx, b, stopped); err != nil {
		return err
	}
	if b.Private.Process != "" {
		b.Emit(fact.ProcessEnded{Block: b.Ref(), ProcessID: b.Private.Process})
	}
	b.Private.Process, b.Private.Background, b.Private.Delay = "", 0, nil
	return dropCheckpoint(tx, b.ID)
}
