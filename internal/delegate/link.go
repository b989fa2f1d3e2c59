package delegate

import (
	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
)

// standing is how far a block has come with its work, that of its subtree included.
type standing int

const (
	finished standing = iota
	busy
	cut // it can go no further until a person takes it up
)

func standingOf(b *blocks.Block) standing {
	switch {
	case b == nil:
		return finished
	case !b.State.Settled() || b.Private.Stopping:
		return busy
	case b.Private.Cut != nil || b.Private.CutChildren > 0:
		return cut
	default:
		return finished
	}
}

// share is what one subagent adds to the counts of its lead.
type share struct{ busy, cut, needy, reserved int }

func shareOf(b *blocks.Block) (s share) {
	if b == nil {
		return s
	}
	switch standingOf(b) {
	case busy:
		s.busy = 1
	case cut:
		s.cut = 1
	case finished:
	}
	if b.AwaitsPerson() || b.Private.NeedyChildren > 0 {
		s.needy = 1
	}
	if s.reserved = 1; b.Subagents != nil {
		s.reserved += b.Subagents.MaxTotal
	}
	return s
}

func (s share) add(sign int, to *blocks.Private) {
	to.BusyChildren += sign * s.busy
	to.CutChildren += sign * s.cut
	to.NeedyChildren += sign * s.needy
	to.Reserved += sign * s.reserved
}

// observe passes a change to a subagent on to its lead. The lead's counts and
// its inbox change in one update, so it is never seen to settle in between.
// That update is observed in its turn, and so the change climbs as far as it matters.
func (t *Trees) observe(tx *db.Tx, before, after *blocks.Block) error {
	child := after
	if child == nil {
		child = before
	}
	if child.ParentID == nil {
		return nil
	}
	if err := keepName(tx, before, after); err != nil {
		return err
	}
	news, err := newsOf(tx, before, after)
	was, is := shareOf(before), shareOf(after)
	if err != nil || was == is && news.status == "" {
		return err
	}

	if news.status != "" {
		ev := event.Event{Type: event.TypeSubagent, BlockID: child.ID, Name: child.Name, Status: news.status}
		if _, err := t.Files.Append(tx, *child.ParentID, ev); err != nil {
			return err
		}
	}
	_, err = t.Blocks.UpdateInbox(tx, *child.ParentID, func(lead *blocks.Block, inbox blocks.Inbox) error {
		was.add(-1, &lead.Private)
		is.add(+1, &lead.Private)
		if is.busy > was.busy {
			lead.Archived = false // what works is not hidden
		}
		if news.text == "" || lead.Private.Stopping {
			return nil
		}
		_, err := inbox.Post(blocks.Message{From: child.Name, Text: news.text})
		return err
	})
	return err
}

// news is a status for the lead's transcript and, unless empty, a message for its agent.
type news struct {
	status event.Status
	text   string
}

func newsOf(tx *db.Tx, before, after *blocks.Block) (news, error) {
	was, is := standingOf(before), standingOf(after)
	switch {
	case was != finished && is == finished:
		if err := forgetTold(tx, before.ID); err != nil {
			return news{}, err
		}
		return completion(tx, before, after)
	case before == nil || after == nil || after.Private.Stopping:
		return news{}, nil
	case was != busy && is == busy:
		return news{status: event.Status(blocks.Running)}, nil
	case was != cut && is == cut:
		return news{status: event.StatusInterrupted}, nil
	case beganToWait(before, after):
		// Each of its own subagents wakes it, and the lead need not hear of every one.
		if first, err := tx.Count(`UPDATE subagents SET told = 1 WHERE block_id = ? AND NOT told`, after.ID); err != nil || first == 0 {
			return news{}, err
		}
		return interim(tx, after)
	default:
		return news{}, nil
	}
}

func beganToWait(before, after *blocks.Block) bool {
	return before.Private.Turn != nil && after.State == blocks.Waiting && after.Private.Cut == nil
}

// forgetTold has a subagent tell its lead again when it next waits.
func forgetTold(tx *db.Tx, id string) error {
	return tx.Do(`UPDATE subagents SET told = 0 WHERE block_id = ? AND told`, id)
}
