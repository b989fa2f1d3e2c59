package turn

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/fact"
	"github.com/belay/belay/internal/usage"
)

// finish is the one place where a turn is ended. It belongs inside an Update of b.
func (e *Env) finish(tx *db.Tx, b *blocks.Block, inbox blocks.Inbox, end End) error {
	if !b.InTurn() {
		return nil
	}
	unfinished, err := e.storeDrafts(tx, b.ID)
	if err != nil {
		return err
	}
	if unfinished != "" && (end.Status != event.StatusOK || end.Text == "") {
		end.Text = unfinished
	}
	answered, goesOn, err := sortMessages(tx, b, inbox, end)
	if err != nil {
		return err
	}
	spend := e.spend(b, end)
	stored, err := e.Files.Append(tx, b.ID, resultEvent(end.Result, answered, spend))
	if err != nil {
		return fmt.Errorf("log the result: %w", err)
	}
	result := event.Result{ // with any large field moved to a blob
		Status: stored.Status, Text: stored.Text.String(), Output: stored.Output, Error: stored.Error, Denied: stored.Denied, Blob: stored.Blob,
	}
	for _, id := range answered {
		if err := inbox.Finish(id, result); err != nil {
			return fmt.Errorf("give message %s its result: %w", id, err)
		}
	}
	model := cmp.Or(end.Model, mainModel(spend))
	b.AnsweredBy = cmp.Or(model, b.AnsweredBy)
	if err := closeRow(tx, b.Private.Turn.ID, stored, model); err != nil {
		return err
	}
	if err := usage.Record(tx, e.Blocks, b, b.Private.Turn.ID, spend); err != nil {
		return err
	}
	b.Emit(fact.TurnEnded{
		Block: b.Ref(), Agent: b.Agent, Status: result.Status, Usage: *stored.Usage, BeganAt: b.Private.Turn.BeganAt,
		TurnID: b.Private.Turn.ID, InSession: b.Kind == blocks.Session,
	})
	if !goesOn {
		if err := cutIfLimited(b, inbox, end, answered); err != nil {
			return err
		}
	}
	showResult(b, result)
	if goesOn {
		return beginUnprompted(tx, b, inbox)
	}
	return nil
}

// sortMessages takes back the running messages that the model never got. It returns
// those that the turn answers, and whether the agent has kept any for a turn of their own.
func sortMessages(tx *db.Tx, b *blocks.Block, inbox blocks.Inbox, end End) (answered []string, goesOn bool, err error) {
	running, err := blocks.RunningMessages(tx, b.ID)
	if err != nil {
		return nil, false, err
	}
	answered = []string{}
	var unread []string
	for _, m := range running {
		switch {
		case slices.Contains(end.Unanswered, m.ID):
			goesOn = true
		case slices.Contains(end.Unread, m.ID):
			unread = append(unread, m.ID)
		default:
			answered = append(answered, m.ID)
		}
	}
	if end.Stopped {
		return answered, goesOn, inbox.Drop(unread)
	}
	return answered, goesOn, inbox.Return(unread)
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

func resultEvent(result event.Result, answered []string, spend event.Spend) event.Event {
	if result.Status == event.StatusOK {
		result.Error = nil
	} else if result.Error == nil {
		result.Error = &event.Error{Code: string(result.Status), Message: "The agent gave no reason."}
	}
	return event.Event{
		Type: event.TypeResult, Status: result.Status, Text: event.TextOf(result.Text), Output: result.Output,
		Error: result.Error, Denied: result.Denied, Usage: new(spend.Total()), MessageIDs: answered,
	}
}

// showResult leaves a block between turns.
func showResult(b *blocks.Block, result event.Result) {
	b.Result = &result
	b.Private.Turn, b.Private.Delay = nil, nil
	delete(b.Meta, blocks.MetaResultDismissed)
	if result.Error != nil {
		b.LastAction = event.Headline(result.Error.Message, blocks.MaxAction)
	} else if result.Text != "" {
		b.LastAction = event.Headline(result.Text, blocks.MaxAction)
	}
}
