// Package turn pumps a process's events into its block's log, and finishes a
// turn in one transaction. It is shared by the owners of sessions and of runs,
// and leaves to them when a process starts and how it ends.
package turn

import (
	"slices"
	"sync/atomic"

	"github.com/rs/zerolog"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/filestore"
	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/usage"
)

// Env is what it takes to run an agent and store what it does.
type Env struct {
	DB     *db.DB
	Files  *filestore.Store
	Blocks *blocks.Store
	Hosts  proc.Hosts
	Agents Agents
	Log    zerolog.Logger

	backlog atomic.Int64 // of all journals
}

// Agents finds an agent by name.
type Agents interface {
	Get(name string) (agent.Agent, error)
}

// End is how a turn ended.
type End struct {
	agent.TurnEnd
	// Then, if set, runs last in the update that ends the turn.
	Then func(tx *db.Tx, b *blocks.Block, inbox blocks.Inbox) error
}

// EndWith returns the End of a turn whose agent gave no report.
func EndWith(result event.Result) End { return End{TurnEnd: agent.TurnEnd{Result: result}} }

// Begin gives a queued message to a block's turn, starting one if need be.
func (e *Env) Begin(tx *db.Tx, blockID, messageID string) error {
	_, err := e.Blocks.UpdateInbox(tx, blockID, func(b *blocks.Block, inbox blocks.Inbox) error {
		begin(b)
		_, err := inbox.Start(messageID)
		return err
	})
	return err
}

func begin(b *blocks.Block) {
	if b.Private.Turn == nil {
		b.Private.Turn = &blocks.Turn{}
	}
	if b.HasReason(event.ReasonQueued) {
		b.Reason = nil
	}
}

// Finish ends a block's turn, if it has one: its unfinished text, its result,
// its usage and the state of its messages commit together.
func (e *Env) Finish(tx *db.Tx, blockID string, end End) error {
	_, err := e.Blocks.UpdateInbox(tx, blockID, func(b *blocks.Block, inbox blocks.Inbox) error {
		return e.finish(tx, b, inbox, end)
	})
	return err
}

// Exited records that a block has no process any more. Its requests expire,
// and a turn that is still open ends with end. It works from what is stored
// alone, so it also serves after a crash.
func (e *Env) Exited(tx *db.Tx, blockID string, end End) error {
	_, err := e.Blocks.UpdateInbox(tx, blockID, func(b *blocks.Block, inbox blocks.Inbox) error {
		outcome := event.Expired
		if end.Status == event.StatusCancelled {
			outcome = event.Withdrawn
		}
		for len(b.Requests) > 0 {
			if err := e.resolve(tx, b, b.Requests[0].RequestID, outcome); err != nil {
				return err
			}
		}
		if err := Forget(tx, b); err != nil {
			return err
		}
		if b.Private.Turn == nil {
			_, err := e.storeDrafts(tx, b.ID) // a background task's
			return err
		}
		return e.finish(tx, b, inbox, end)
	})
	return err
}

// Forget drops a block's process, inside an Update of it, and leaves its turn open for the next.
func Forget(tx *db.Tx, b *blocks.Block) error {
	b.Private.Process, b.Private.Background = "", 0
	return dropCheckpoint(tx, b.ID)
}

func (e *Env) finish(tx *db.Tx, b *blocks.Block, inbox blocks.Inbox, end End) error {
	if b.Private.Turn == nil {
		return nil
	}
	unfinished, err := e.storeDrafts(tx, b.ID)
	if err != nil {
		return err
	}
	if unfinished != "" && (end.Status != event.StatusOK || end.Text == "") {
		end.Text = unfinished
	}
	answered, err := blocks.RunningMessages(tx, b.ID)
	if err != nil {
		return err
	}
	running := len(answered)
	answered = slices.DeleteFunc(answered, func(m *blocks.Message) bool { return slices.Contains(end.Unanswered, m.ID) })

	spend := e.spend(b, end)
	result, err := e.storeResult(tx, b.ID, end.Result, answered, spend)
	if err != nil {
		return err
	}
	for _, m := range answered {
		if err := inbox.Finish(m.ID, result); err != nil {
			return err
		}
	}

	b.Result, b.Reason, b.Private.Turn = &result, nil, nil
	if len(answered) < running {
		b.Private.Turn = &blocks.Turn{}
	}
	delete(b.Meta, blocks.MetaResultDismissed)
	if result.Error != nil {
		b.LastAction = event.Headline(result.Error.Message, blocks.MaxAction)
	} else if result.Text != "" {
		b.LastAction = event.Headline(result.Text, blocks.MaxAction)
	}
	if err := usage.Record(tx, e.Blocks, b, spend); err != nil || end.Then == nil {
		return err
	}
	return end.Then(tx, b, inbox)
}

// spend is what the agent reported for the turn, or else what was seen of it.
func (e *Env) spend(b *blocks.Block, end End) event.Spend {
	spend := end.Spend.Plausible()
	if spend == nil {
		spend = event.Spend{}
		for model, seen := range b.Private.Turn.Spent {
			seen.Incomplete = true
			spend[model] = seen
		}
	}
	if a, err := e.Agents.Get(b.Agent); err == nil {
		return a.Price(spend).Plausible()
	}
	return spend // its profile has been removed
}

// storeResult appends the result event, and returns the result with any large field moved to a blob.
func (e *Env) storeResult(tx *db.Tx, blockID string, result event.Result, answered []*blocks.Message, spend event.Spend) (event.Result, error) {
	if result.Status == event.StatusOK {
		result.Error = nil
	} else if result.Error == nil {
		result.Error = &event.Error{Code: string(result.Status), Message: "The agent gave no reason."}
	}
	ev := event.Event{
		Type: event.TypeResult, Status: result.Status, Text: event.TextOf(result.Text), Output: result.Output,
		Error: result.Error, Denied: result.Denied, Usage: new(spend.Total()), MessageIDs: []string{},
	}
	for _, m := range answered {
		ev.MessageIDs = append(ev.MessageIDs, m.ID)
	}
	ev, err := e.Files.Append(tx, blockID, ev)
	return event.Result{
		Status: ev.Status, Text: ev.Text.String(), Output: ev.Output, Error: ev.Error, Denied: ev.Denied, Blob: ev.Blob,
	}, err
}

// resolve closes a request, inside an Update of b.
func (e *Env) resolve(tx *db.Tx, b *blocks.Block, requestID string, outcome event.Outcome) error {
	b.Requests = slices.DeleteFunc(slices.Clone(b.Requests), func(r event.Event) bool { return r.RequestID == requestID })
	_, err := e.Files.Append(tx, b.ID, event.Event{Type: event.TypeRequestResolved, RequestID: requestID, Outcome: outcome})
	return err
}
