package delegate

import (
	"fmt"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/filestore"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/fact"
)

// news is a status for the lead's transcript and, unless empty, a message for its agent.
type news struct {
	status event.Status
	text   string
	steers bool // it joins the lead's running turn, where that can be
}

// link tells a lead of its new subagents, with one write of it however many they are.
func (t *Trees) link(tx *db.Tx, leadID string, children []*blocks.Block) error {
	var events filestore.Batch
	for _, child := range children {
		events.Add(subagentEvent(child, event.Status(blocks.Running)))
	}
	if _, err := t.Files.AppendBatch(tx, leadID, &events); err != nil {
		return fmt.Errorf("log the new subagents of block %s: %w", leadID, err)
	}
	return t.Blocks.Edit(tx, leadID, func(lead *blocks.Block) {
		for _, child := range children {
			lead.CountSubagent(fact.Standing{}, child.Standing())
		}
		lead.Archived = false // what works is not hidden
	})
}

func subagentEvent(child *blocks.Block, status event.Status) event.Event {
	return event.Event{Type: event.TypeSubagent, BlockID: child.ID, Name: child.Name, Status: status}
}

// OnStandingChanged passes a change to a subagent on to its lead. That may
// change the lead's standing in its turn, and so it climbs as far as it matters.
func (t *Trees) OnStandingChanged(tx *db.Tx, f fact.StandingChanged) error {
	child, err := blocks.Get(tx, f.BlockID)
	if err != nil {
		return err
	}
	var latest news
	switch {
	case !f.Was.Finished() && f.Is.Finished():
		if err := forgetTold(tx, child.ID); err != nil {
			return err
		}
		if latest, err = completion(tx, child, f.Cause); err != nil {
			return err
		}
	case child.Private.Stopping:
	case !f.Was.Busy && f.Is.Busy:
		latest.status = event.Status(blocks.Running)
	case f.Is.Cut && f.Is.AwaitsReset:
		if !f.Was.Cut || !f.Was.AwaitsReset {
			latest.status = event.Status(blocks.Queued)
		}
	case f.Is.Cut && (!f.Was.Cut || f.Was.AwaitsReset):
		if latest, err = interruption(tx, child); err != nil {
			return err
		}
	}
	return t.tellLead(tx, child, latest, f.Was, f.Is)
}

// OnTurnEnded tells a lead when a subagent's turn is over and its work is not.
func (t *Trees) OnTurnEnded(tx *db.Tx, f fact.TurnEnded) error {
	if f.ParentID == "" {
		return nil
	}
	child, err := blocks.Get(tx, f.BlockID)
	if err != nil || child.State != blocks.Waiting || child.Private.Cut != nil || child.Private.Stopping {
		return err
	}
	// Each of its own subagents wakes it, and the lead need not hear of every one.
	if first, err := tx.Count(`UPDATE subagents SET told = 1 WHERE block_id = ? AND NOT told`, child.ID); err != nil || first == 0 {
		return db.While("note what a lead was told", err)
	}
	latest, err := interim(tx, child)
	if err != nil {
		return err
	}
	latest.steers = child.Private.BusyChildren+child.Private.LimitedChildren > 0
	return t.tellLead(tx, child, latest, child.Standing(), child.Standing())
}

// tellLead changes a lead's counts and its inbox in one update, so that it is never seen to settle in between.
func (t *Trees) tellLead(tx *db.Tx, child *blocks.Block, latest news, was, is fact.Standing) error {
	if latest.status != "" {
		if _, err := t.Files.Append(tx, *child.ParentID, subagentEvent(child, latest.status)); err != nil {
			return fmt.Errorf("log the news of subagent %s: %w", child.Name, err)
		}
	}
	_, err := t.Blocks.UpdateInbox(tx, *child.ParentID, func(lead *blocks.Block, inbox blocks.Inbox) error {
		lead.CountSubagent(was, is)
		if is.Busy && !was.Busy {
			lead.Archived = false // what works is not hidden
		}
		if latest.text == "" || lead.Private.Stopping {
			return nil
		}
		message := blocks.Message{From: child.Name, Text: latest.text}
		if latest.steers {
			message.Mode = t.soonestMode(lead)
		}
		_, err := inbox.Post(message)
		return err
	})
	if err != nil {
		return fmt.Errorf("tell the lead of subagent %s: %w", child.Name, err)
	}
	return nil
}

// forgetTold has a subagent tell its lead again when it next waits.
func forgetTold(tx *db.Tx, id string) error {
	return db.While("forget what a lead was told", tx.Do(`UPDATE subagents SET told = 0 WHERE block_id = ? AND told`, id))
}
