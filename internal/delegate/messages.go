package delegate

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/agent"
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
	ids = []string{}
	err = t.DB.Write(func(tx *db.Tx) error {
		chosen, err := request.choose(tx, id)
		if err != nil {
			return err
		}
		for _, b := range chosen {
			if request.BusyOnly && b.State.Settled() {
				continue
			}
			if err := t.steer(tx, b.ID, blocks.Message{Text: request.Text}); err != nil {
				return err
			}
			ids = append(ids, b.ID)
		}
		return nil
	})
	return ids, err
}

func (request Broadcast) choose(r db.Reader, id string) ([]*blocks.Block, error) {
	tree, err := blocks.Subtree(r, id)
	if err != nil {
		return nil, err
	}
	named := map[string]bool{}
	for _, name := range request.Names {
		b, err := descendant(r, tree[0], "names", name)
		if err != nil {
			return nil, err
		}
		named[b.ID] = true
	}
	return slices.DeleteFunc(tree[1:], func(b *blocks.Block) bool {
		switch request.Target {
		case "all":
			return *b.ParentID != id
		case "youngest":
			return b.Private.BusyChildren > 0
		case "names":
			return !named[b.ID]
		default:
			return false
		}
	}), nil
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
		if sender, to, err = reach(tx, senderID, name); err != nil {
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

// reach returns an agent's block, and its descendant of that name.
func reach(r db.Reader, senderID, name string) (sender, to *blocks.Block, err error) {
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

// Tighten takes a lead's stricter mode down its subtree, and returns the subagents that were looser.
// One whose agent has no mode so strict gets the one in which it asks for everything.
func (t *Trees) Tighten(tx *db.Tx, id string, mode agent.Mode) (tightened []*blocks.Block, err error) {
	subtree, err := blocks.Subtree(tx, id)
	if err != nil {
		return nil, err
	}
	for _, below := range subtree[1:] {
		within := mode
		if a, err := t.Agents.Get(below.Agent); err == nil && !slices.Contains(a.Capabilities().PermissionModes, mode) {
			within = agent.ModeDefault
		}
		if within.Strictness() <= below.PermissionMode.Strictness() {
			continue
		}
		if err := t.Blocks.Edit(tx, below.ID, func(b *blocks.Block) { b.PermissionMode = within }); err != nil {
			return nil, err
		}
		tightened = append(tightened, below)
	}
	return tightened, nil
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
