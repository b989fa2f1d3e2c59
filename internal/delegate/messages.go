package delegate

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/fault"
)

// Broadcast is a person's message to some of a block's descendants.
type Broadcast struct {
	Text     string   `json:"text"`
	Target   string   `json:"target" enum:"all_nested,all,youngest,names" doc:"Every descendant, the direct children, those with no running descendants, or those named."`
	Names    []string `json:"names,omitempty" maxItems:"1000"`
	BusyOnly bool     `json:"busy_only,omitempty" doc:"Leave out those that are idle, which a message would start again."`
}

// Broadcast sends a message to all that it chooses, or to none, and returns their ids.
func (t *Trees) Broadcast(id string, request Broadcast) (ids []string, err error) {
	if err := checkText("text", request.Text); err != nil {
		return nil, err
	}
	if (request.Target == "names") != (len(request.Names) > 0) {
		return nil, fault.Field("names", "the target names needs some, and no other takes any")
	}
	err = t.withSubtree(id, func(subtree []*blocks.Block) error {
		if ids, err = request.choose(t.DB.Read, subtree); err != nil {
			return err
		}
		return t.startSweep(&sweep{Top: id, Message: &envelope{ID: blocks.NewID(), Text: request.Text, To: ids}}, subtree, nil)
	})
	return ids, err
}

func (request Broadcast) choose(r db.Reader, tree []*blocks.Block) ([]string, error) {
	named := map[string]bool{}
	for _, name := range request.Names {
		b, err := descendant(r, tree[0], "names", name)
		if err != nil {
			return nil, err
		}
		named[b.ID] = true
	}
	ids := []string{}
	for _, b := range tree[1:] {
		switch {
		case request.BusyOnly && (b.State.Settled() || b.Standing().Finished()): // one that has finished may have a scheduled message
		case request.Target == "all" && *b.ParentID != tree[0].ID:
		case request.Target == "youngest" && b.Private.BusyChildren > 0:
		case request.Target == "names" && !named[b.ID]:
		default:
			ids = append(ids, b.ID)
		}
	}
	return ids, nil
}

// envelope is a broadcast on its way. It has the same id in every inbox, so none gets it twice.
type envelope struct {
	ID   string   `json:"id"`
	Text string   `json:"text"`
	To   []string `json:"to"`
}

func (e *envelope) among(list []*blocks.Block) []*blocks.Block {
	chosen := map[string]bool{}
	for _, id := range e.To {
		chosen[id] = true
	}
	return slices.DeleteFunc(list, func(b *blocks.Block) bool { return !chosen[b.ID] })
}

func (t *Trees) deliver(tx *db.Tx, e *envelope, id string) error {
	if _, err := blocks.GetMessage(tx, id, e.ID); !fault.Is(err, fault.NotFound) {
		return err
	}
	return t.steer(tx, id, blocks.Message{ID: e.ID, Text: e.Text})
}

// steer posts a message, which joins the block's running turn if its agent allows that.
func (t *Trees) steer(tx *db.Tx, id string, message blocks.Message) error {
	_, err := t.Blocks.UpdateInbox(tx, id, func(b *blocks.Block, inbox blocks.Inbox) error {
		message.Mode = t.soonestMode(b)
		b.Archived = false // what works is not hidden
		_, err := inbox.Post(message)
		return err
	})
	return err
}

// soonestMode returns the mode in which a message reaches a block's agent first, without cutting its turn.
func (t *Trees) soonestMode(b *blocks.Block) blocks.Mode {
	if a, err := t.Agents.Get(b.Agent); err == nil && a.Capabilities().Steer {
		return blocks.ModeSteer
	}
	return blocks.ModeQueue
}

// messageDown sends an agent's message to one of its descendants. One that was cut is resumed first.
func (t *Trees) messageDown(ctx context.Context, senderID, name, text string) error {
	if err := checkText("message", text); err != nil {
		return err
	}
	var sender, to *blocks.Block
	admit := func(tx *db.Tx) (err error) {
		if sender, to, err = senderAndTarget(tx, senderID, name); err != nil {
			return err
		}
		if err := cmp.Or(checkNotStopping(tx, to), checkBudget(tx, to)); err != nil {
			return err
		}
		return t.tighten(tx, to, sender)
	}
	if err := t.DB.Write(admit); err != nil {
		return err
	}
	if to.Standing().Cut {
		if _, err := t.Resume(ctx, to.ID); err != nil {
			return err
		}
	}
	return t.DB.Write(func(tx *db.Tx) error {
		if err := admit(tx); err != nil {
			return err
		}
		if err := forgetTold(tx, to.ID); err != nil {
			return err
		}
		// As with a person's message, it is tried at once even after a usage limit.
		if _, err := t.Blocks.UpdateInbox(tx, to.ID, func(_ *blocks.Block, inbox blocks.Inbox) error { return inbox.Release() }); err != nil {
			return err
		}
		return t.steer(tx, to.ID, blocks.Message{From: senderName(sender), Text: text})
	})
}

// senderAndTarget returns an agent's block, and its descendant of that name.
func senderAndTarget(r db.Reader, senderID, name string) (sender, to *blocks.Block, err error) {
	if sender, err = actor(r, senderID, Agent); err == nil {
		to, err = descendant(r, sender, "name", name)
	}
	return sender, to, err
}

// tighten keeps a lead from doing through an older subagent what it may no longer do itself.
func (t *Trees) tighten(tx *db.Tx, to, lead *blocks.Block) error {
	a, err := t.Agents.Get(to.Agent)
	if err != nil {
		return err
	}
	_, err = t.Blocks.Update(tx, to.ID, func(b *blocks.Block) (err error) {
		b.PermissionMode, err = modeWithin(a, b.PermissionMode, lead.PermissionMode)
		return err
	})
	return err
}

// messageUp sends a subagent's message to its lead.
func (t *Trees) messageUp(senderID, text string) error {
	if err := checkText("message", text); err != nil {
		return err
	}
	return t.DB.Write(func(tx *db.Tx) error {
		sender, err := actor(tx, senderID, Agent)
		if err != nil {
			return err
		}
		text = "Subagent " + sender.Name + " is still at work, and sends you this:\n\n<message>\n" + text + "\n</message>"
		return t.steer(tx, *sender.ParentID, blocks.Message{From: sender.Name, Text: text})
	})
}

func checkText(field, text string) error {
	if strings.TrimSpace(text) == "" {
		return fault.Field(field, "a message needs some text")
	}
	return nil
}
