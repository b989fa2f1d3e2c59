package claude

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/event"
)

// This file follows a message from the CLI's queue into the conversation. A recent CLI
// sends a receipt for each step. An older one only echoes a message that it has taken.

// recallRequest takes one message out of the CLI's queue.
const recallRequest = "cancel_async_message"

// message is one that has been sent.
type message struct {
	ID      string `json:"ID"`
	UUID    string `json:"UUID"`
	Started bool   `json:"Started"` // it has joined the conversation
}

func (p *protocol) findPending(uuid string) int {
	return slices.IndexFunc(p.Pending, func(m message) bool { return m.UUID == uuid })
}

// take notes that the pending message at i has joined the conversation.
func (p *protocol) take(out agent.Sink, i int) {
	if m := &p.Pending[i]; !m.Started {
		m.Started = true
		out.Taken(m.ID)
	}
}

// drop forgets the pending message at i, which was cancelled in the queue. No result follows it.
func (p *protocol) drop(out agent.Sink, i int) {
	p.Pending = slices.Delete(p.Pending, i, i+1)
	if !p.inTurn() {
		p.end(out, agent.TurnEnd{Result: agent.Cancelled(), Spend: event.Spend{}})
	}
}

func (p *protocol) receipt(out agent.Sink, uuid, state string) {
	i := p.findPending(uuid)
	if i < 0 {
		return
	}
	p.SendsReceipts = true
	switch {
	case state == "queued":
	case state == "cancelled" && !p.Pending[i].Started:
		p.drop(out, i)
	default:
		p.take(out, i)
		p.Turn.Running = true
	}
}

func (p *protocol) echo(out agent.Sink, uuid string) {
	if i := p.findPending(uuid); i >= 0 && !p.SendsReceipts {
		p.SendsEchoes = true
		p.take(out, i)
	}
}

// recallQueued empties the queue of a CLI without receipts, whose interrupt would go on to the next message.
func (p *protocol) recallQueued(out agent.Sink) {
	for _, m := range p.Pending {
		if !m.Started && !p.SendsReceipts {
			requestAbout(out, m.UUID, object{"subtype": recallRequest, "message_uuid": m.UUID})
		}
	}
}

// recalled handles the answer to a recall. A message that was no longer in the queue had been taken.
func (p *protocol) recalled(out agent.Sink, uuid string, wasQueued bool) {
	i := p.findPending(uuid)
	switch {
	case i < 0 || p.SendsReceipts:
	case wasQueued:
		p.drop(out, i)
	default:
		p.take(out, i)
	}
}

// cover forgets the pending messages that a result answers, and returns their UUIDs.
func (p *protocol) cover(out agent.Sink, result gjson.Result) (covered []string) {
	listed, prompted := result.Get("user_message_uuids").Raw, !result.Get("origin.kind").Exists()
	for i, m := range p.Pending {
		// The message that begins a turn is echoed only if the model answers.
		assumed := !p.SendsReceipts && prompted && (i == 0 || !p.SendsEchoes)
		if assumed || strings.Contains(listed, m.UUID) {
			p.take(out, i)
		}
		if p.Pending[i].Started {
			covered = append(covered, m.UUID)
		}
	}
	p.Pending = slices.DeleteFunc(p.Pending, func(m message) bool { return m.Started })
	return covered
}
