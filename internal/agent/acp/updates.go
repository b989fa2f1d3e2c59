package acp

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/agent/wire"
	"github.com/belay/belay/internal/event"
)

// draft is the text or thinking being streamed. The protocol marks no end to
// one: it ends when anything else begins.
type draft struct {
	Item    string     `json:"Item"`
	Kind    event.Type `json:"Kind"`
	Message string     `json:"Message"` // the agent's id for it, if it gives one
	Text    []byte     `json:"Text"`
}

// updated handles a session/update notification, and reports whether it understood it.
func (p *protocol) updated(out agent.Sink, params gjson.Result) bool {
	if p.Session.ID != "" && params.Get("sessionId").Str != p.Session.ID {
		return false
	}
	update := params.Get("update")
	switch kind := update.Get("sessionUpdate").Str; kind {
	case "available_commands_update":
		p.Session.Menu.Commands = wire.Choices(update.Get("availableCommands"), "name")
		p.offer(out)
	case "current_mode_update":
		p.Session.Mode.Current = update.Get("currentModeId").Str
	case "config_option_update":
		p.Session.readOptions(update.Get("configOptions"))
		p.offer(out)
	case "usage_update":
		p.usageUpdated(out, update)
	case "session_info_update":
	default:
		if p.Session.ID == "" { // a replay of what the block's log already holds
			p.Session.Replayed = p.Session.Replayed || p.Dialect.isHistory(update)
			return true
		}
		return p.Turn != nil && p.progressed(out, kind, update)
	}
	return true
}

func (p *protocol) progressed(out agent.Sink, kind string, update gjson.Result) bool {
	switch kind {
	case "agent_message_chunk":
		p.stream(out, event.TypeText, update)
	case "agent_thought_chunk":
		p.stream(out, event.TypeThinking, update)
	case "tool_call", "tool_call_update":
		p.callUpdated(out, update)
	case "plan":
		out.Todos(wire.Todos(update.Get("entries"), "content"))
	case "notice":
		out.Event(event.Notice(strings.TrimSpace(update.Get("title").Str + "\n" + update.Get("description").Str)))
	case "compaction_update":
		if update.Get("status").Str == "completed" {
			p.completeDraft(out)
			out.Event(event.Divider(event.DividerCompacted))
		}
	case "user_message_chunk", "compaction_summary_chunk":
	default:
		return false
	}
	return true
}

func (p *protocol) stream(out agent.Sink, kind event.Type, update gjson.Result) {
	text := p.Dialect.chunk(p, out, kind, update)
	if text == "" {
		return
	}
	d, message := &p.Turn.Draft, update.Get("messageId").Str
	if d.Kind != kind || d.Message != message {
		p.completeDraft(out)
		*d = draft{Item: p.nextID(), Kind: kind, Message: message}
	}
	p.Turn.progress()
	d.Text = append(d.Text, text...)
	out.Delta(kind, d.Item, text)
}

func (p *protocol) completeDraft(out agent.Sink) {
	if d := p.Turn.Draft; d.Item != "" {
		out.Event(event.Event{Type: d.Kind, Item: d.Item, Text: event.TextOf(string(d.Text))})
	}
	p.Turn.Draft = draft{}
}

func (p *protocol) discardDraft(out agent.Sink) {
	if item := p.Turn.Draft.Item; item != "" {
		out.Discard(item)
	}
	p.Turn.Draft = draft{}
}

func (p *protocol) nextID() string {
	p.Serial++
	return strconv.Itoa(p.Serial)
}

// contentText returns a content block as text.
func contentText(block gjson.Result) string {
	switch kind := block.Get("type").Str; kind {
	case "text", "":
		return block.Get("text").Str
	case "resource_link":
		return block.Get("uri").Str
	case "resource":
		return cmp.Or(block.Get("resource.text").Str, block.Get("resource.uri").Str)
	default:
		return "[" + kind + "]"
	}
}
