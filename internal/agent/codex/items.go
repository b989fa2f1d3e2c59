package codex

import (
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/event"
)

const paragraph = "\n\n"

type draft struct {
	Item string     `json:"Item"`
	Kind event.Type `json:"Kind"`
}

// call is a tool call that has no result yet.
type call struct {
	Thread string `json:"Thread"`
	// Changes are a patch's, as JSON: its request for approval does not repeat them.
	Changes string `json:"Changes"`
	Server  string `json:"Server"` // of an MCP tool
	// Background marks a command that has outlived its turn.
	Background bool `json:"Background"`
	// Terminal is set for a command of a session.
	Terminal *terminal `json:"Terminal,omitempty"`
}

// delta streams the conversation's own text. A subagent's arrives whole.
func (p *protocol) delta(out agent.Sink, kind event.Type, params gjson.Result, text string) {
	if p.Turn == nil || !p.isRoot(params) {
		return
	}
	d := draft{params.Get("itemId").Str, kind}
	if !slices.Contains(p.Turn.Drafts, d) {
		p.Turn.Drafts = append(p.Turn.Drafts, d)
	}
	out.Delta(kind, d.Item, text)
}

// cutDrafts keeps what had been streamed of items that Codex will never complete.
func (p *protocol) cutDrafts(out agent.Sink) {
	for _, d := range p.Turn.Drafts {
		out.Event(event.Event{Type: d.Kind, Item: d.Item, Partial: true})
		p.Turn.Incomplete, p.Turn.Result.Text = true, ""
	}
	p.Turn.Drafts = nil
}

func (p *protocol) itemStarted(out agent.Sink, params gjson.Result) {
	item := params.Get("item")
	if item.Get("type").Str == "userMessage" && p.isRoot(params) && p.Turn != nil {
		p.cutDrafts(out) // by a steer
	}
	ev, isCall := toolCall(item)
	if _, known := p.Calls[ev.CallID]; !isCall || known || p.Turn == nil {
		return
	}
	c := call{Thread: params.Get("threadId").Str, Changes: item.Get("changes").Raw, Server: item.Get("server").Str}
	if ev.Name == shellTool && !p.launch.OneShot {
		c.Terminal = &terminal{Command: ev.Subject}
	}
	p.Calls[ev.CallID] = c
	p.emit(out, params, ev)
	if item.Get("kind").Str == "started" {
		spawned := p.threadNamed(item.Get("agentThreadId").Str)
		spawned.SpawnedBy, spawned.Model = ev.CallID, item.Get("model").Str
		if spawned.Turn == "" { // or the turn might end before it begins
			spawned.Phase = accepted
		}
	}
}

func (p *protocol) itemCompleted(out agent.Sink, params gjson.Result) {
	item := params.Get("item")
	id := item.Get("id").Str
	switch item.Get("type").Str {
	case "userMessage":
		if p.isRoot(params) {
			p.taken(out, item.Get("clientId").Str)
		}
	case "agentMessage", "plan":
		text := event.TextFromJSON(item.Get("text").Raw)
		if p.Turn != nil && p.isRoot(params) && len(p.launch.JSONSchema) > 0 {
			p.Turn.Result.Text = text.String()
		}
		p.complete(out, params, event.Event{Type: event.TypeText, Item: id, Text: text})
		if p.Turn != nil && p.isRoot(params) {
			p.Turn.Blocked = "" // the model has gone on
		}
		p.askAsync(out, params)
	case "reasoning":
		thought := join(item.Get("summary"))
		if thought == "" {
			thought = join(item.Get("content"))
		}
		p.complete(out, params, event.Event{Type: event.TypeThinking, Item: id, Text: event.TextOf(thought)})
	case "contextCompaction":
		if p.isRoot(params) {
			out.Event(event.Divider(event.DividerCompacted))
		}
	default:
		p.callCompleted(out, params)
	}
}

func (p *protocol) complete(out agent.Sink, params gjson.Result, ev event.Event) {
	if p.Turn != nil {
		p.Turn.Drafts = slices.DeleteFunc(p.Turn.Drafts, func(d draft) bool { return d.Item == ev.Item })
	}
	if ev.Text.Literal() == `""` {
		out.Discard(ev.Item)
		return
	}
	p.emit(out, params, ev)
}

func (p *protocol) callCompleted(out agent.Sink, params gjson.Result) {
	item, t := params.Get("item"), p.thread(params)
	id := item.Get("id").Str
	if t.Phase == running && params.Get("turnId").Str == t.Turn {
		p.itemStarted(out, params) // some have no start of their own
	}
	c, open := p.Calls[id]
	if !open {
		return
	}
	delete(p.Calls, id)
	if c.Background && c.Terminal != nil {
		c.Terminal.endTask(out, item)
	}
	if item.Get("tool").Str == "spawnAgent" {
		for _, child := range item.Get("receiverThreadIds").Array() {
			spawned := p.threadNamed(child.Str)
			spawned.SpawnedBy, spawned.Model = id, item.Get("model").Str
		}
	}
	p.emit(out, params, toolResult(item))
}

// closeCalls gives the turn's unfinished calls a result, unless they go on in the background.
func (p *protocol) closeCalls(out agent.Sink) {
	for _, id := range slices.Sorted(maps.Keys(p.Calls)) {
		switch c := p.Calls[id]; {
		case c.Background:
		case p.Turn.Cancelled:
			delete(p.Calls, id)
			out.Event(event.Event{
				Type: event.TypeToolResult, CallID: id, ParentCallID: p.threadNamed(c.Thread).SpawnedBy,
				Output: event.JSON("Cancelled."), IsError: true,
			})
		default:
			p.Calls[id] = call{Thread: c.Thread, Background: true, Terminal: c.Terminal}
			if c.Terminal != nil {
				c.Terminal.becomeTask(out, id)
			}
		}
	}
}

func (p *protocol) emit(out agent.Sink, params gjson.Result, ev event.Event) {
	if !p.isRoot(params) {
		ev.Item, ev.ParentCallID = "", p.thread(params).SpawnedBy
		if ev.ParentCallID == "" {
			ev.ParentCallID = params.Get("threadId").Str // still not the conversation's own answer
		}
	}
	out.Event(ev)
}

func join(texts gjson.Result) string {
	var parts []string
	for _, text := range texts.Array() {
		parts = append(parts, text.Str)
	}
	return strings.Join(parts, paragraph)
}
