package acp

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/agent/wire"
	"github.com/belay/belay/internal/event"
)

// The kinds of tool that Belay tells apart.
const (
	kindEdit    = "edit"
	kindExecute = "execute"
	kindRead    = "read"
	kindSearch  = "search"
	kindOther   = "other"
)

// maxEnded bounds the calls that are remembered so that a late update is not taken for a new one.
const maxEnded = 32

// toolCall is the sum of a call's updates, each of which has only what changed.
type toolCall struct {
	ID     string       `json:"ID"`
	Name   string       `json:"Name"` // few agents give one
	Title  string       `json:"Title"`
	Kind   string       `json:"Kind"`
	Status string       `json:"Status"`
	Input  string       `json:"Input"` // JSON; empty unless the agent gave it
	Paths  []string     `json:"Paths"`
	Edits  []event.Edit `json:"Edits"`
	Output string       `json:"Output"`

	// Does is its latest kind but "other", which an agent may give while it asks to leave its directory.
	Does string `json:"Does,omitempty"`
	// Neutral, if a dialect sets it, is its kind where the protocol has none for it.
	Neutral event.ToolKind `json:"Neutral,omitempty"`
	// Linked marks an edit whose path, though it reads as the project's, leads through a symbolic link.
	Linked bool `json:"Linked,omitempty"`
	// Trusted marks a tool of Belay's own MCP server.
	Trusted bool `json:"Trusted"`
	// Rule, if a dialect sets it, is what allow_always covers.
	Rule string `json:"Rule"`
	// Plan is set for a call that asks to have a plan approved.
	Plan string `json:"Plan"`

	Announced bool `json:"Announced"`
	Asked     bool `json:"Asked"`
}

func (c *toolCall) merge(update gjson.Result) {
	c.Name = cmp.Or(update.Get("name").Str, c.Name)
	c.Title = cmp.Or(update.Get("title").Str, c.Title)
	c.Kind = cmp.Or(update.Get("kind").Str, c.Kind, kindOther)
	if c.Kind != kindOther {
		c.Does = c.Kind
	}
	c.Status = cmp.Or(update.Get("status").Str, c.Status, "pending")
	if input := update.Get("rawInput"); input.IsObject() && len(input.Map()) > 0 {
		c.Input = input.Get("@ugly").Raw
	}
	for _, path := range update.Get("locations.#.path").Array() {
		c.touches(path.Str)
	}
	if content := update.Get("content"); content.IsArray() {
		c.mergeContent(content)
	}
	if raw := update.Get("rawOutput"); c.Output == "" {
		c.Output = raw.String()
	}
}

func (c *toolCall) mergeContent(content gjson.Result) {
	var edits []event.Edit
	var texts []string
	for _, item := range content.Array() {
		switch item.Get("type").Str {
		case "diff":
			c.touches(item.Get("path").Str)
			edits = append(edits, narrow(event.Edit{Path: item.Get("path").Str, Old: item.Get("oldText").Str, New: item.Get("newText").Str}))
		case "content":
			texts = append(texts, contentText(item.Get("content")))
		}
	}
	if len(edits) > 0 {
		c.Edits = edits
	}
	c.Output = strings.Join(texts, "\n")
}

func (c *toolCall) touches(path string) {
	if !slices.Contains(c.Paths, path) {
		c.Paths = append(c.Paths, path)
	}
}

// narrow cuts an edit, which may hold the whole file twice, down to the lines around the change.
func narrow(edit event.Edit) event.Edit {
	const context = 3
	before, after := slices.Collect(strings.Lines(edit.Old)), slices.Collect(strings.Lines(edit.New))
	shorter, head, tail := min(len(before), len(after)), 0, 0
	for head < shorter && before[head] == after[head] {
		head++
	}
	for head+tail < shorter && before[len(before)-1-tail] == after[len(after)-1-tail] {
		tail++
	}
	head, tail = max(0, head-context), max(0, tail-context)
	edit.Old, edit.New = strings.Join(before[head:len(before)-tail], ""), strings.Join(after[head:len(after)-tail], "")
	return edit
}

func (c *toolCall) name() string {
	if c.Kind == kindOther {
		return cmp.Or(c.Name, c.Title, c.Kind)
	}
	return cmp.Or(c.Name, c.Kind)
}

// input returns the tool's input or, failing that, how the agent describes the call.
func (c *toolCall) input() json.RawMessage {
	if c.Input != "" {
		return json.RawMessage(strings.ToValidUTF8(c.Input, "\uFFFD"))
	}
	described := object{}
	if c.Title != "" {
		described["description"] = c.Title
	}
	if len(c.Paths) > 0 {
		described["path"] = c.Paths[0]
	}
	return event.JSON(described)
}

// neutral returns the call's kind and subject. Its title stands in for an input that the agent did not give.
func (c *toolCall) neutral() (event.ToolKind, string) {
	kind, subject := event.ToolOther, ""
	switch cmp.Or(c.Does, c.Kind) {
	case kindExecute:
		kind, subject = event.ToolCommand, c.command()
	case kindRead:
		kind, subject = event.ToolRead, strings.Join(c.Paths, ", ")
	case kindEdit, "delete", "move":
		kind, subject = event.ToolEdit, strings.Join(c.Paths, ", ")
	case kindSearch:
		kind, subject = event.ToolSearch, cmp.Or(gjson.Get(c.Input, "pattern").Str, gjson.Get(c.Input, "query").Str)
	case "fetch":
		kind, subject = event.ToolFetch, gjson.Get(c.Input, "url").Str
	}
	kind = cmp.Or(c.Neutral, kind)
	if kind == event.ToolPlan {
		subject = cmp.Or(wire.PlanTitle(c.Plan), wire.PlanSubject(gjson.Parse(c.Input)))
	}
	return kind, agent.Subject(cmp.Or(subject, c.Title))
}

func (c *toolCall) changesFiles() bool {
	return c.Kind == kindEdit || c.Kind == "delete" || c.Kind == "move"
}

func (c *toolCall) ended() bool { return c.Status == "completed" || c.Status == "failed" }

// known reports whether the call's event would be whole. A pending call's input may be
// incomplete, and an edit's diff may come only with its end.
func (c *toolCall) known() bool {
	if c.Kind == kindEdit {
		return len(c.Edits) > 0 || c.ended()
	}
	return c.Status != "pending" || c.command() != ""
}

// isChecklist finds the tool by which an agent that sends no plan, such as opencode, keeps its list.
func (c *toolCall) isChecklist() bool {
	return strings.EqualFold(c.name(), "todowrite") && gjson.Get(c.Input, "todos").IsArray()
}

func (c *toolCall) command() string { return gjson.Get(c.Input, "command").String() }

// track applies an update to its call, which it begins if need be.
func (p *protocol) track(out agent.Sink, update gjson.Result) *toolCall {
	t, id := p.Turn, update.Get("toolCallId").Str
	i := slices.IndexFunc(t.Calls, func(c *toolCall) bool { return c.ID == id })
	if i < 0 {
		p.completeDraft(out)
		t.progress()
		i, t.Calls = len(t.Calls), append(t.Calls, &toolCall{ID: id})
	}
	t.Calls[i].merge(update)
	p.Dialect.describe(t.Calls[i], update)
	return t.Calls[i]
}

func (p *protocol) callUpdated(out agent.Sink, update gjson.Result) {
	id := update.Get("toolCallId").Str
	if update.Get("sessionUpdate").Str != "tool_call" && slices.Contains(p.Turn.Ended, id) {
		return
	}
	call := p.track(out, update)
	if call.known() {
		p.announce(out, call)
	}
	if !call.ended() {
		return
	}
	p.Turn.Calls = slices.DeleteFunc(p.Turn.Calls, func(c *toolCall) bool { return c == call })
	p.Turn.Ended = append(p.Turn.Ended[max(0, len(p.Turn.Ended)-maxEnded):], id)
	p.Turn.Silent = true
	failed := call.Status == "failed" || p.Turn.Cancelled && call.Kind == kindExecute // one that was killed may claim to have completed
	out.Event(event.Event{Type: event.TypeToolResult, CallID: id, Output: event.JSON(call.Output), IsError: failed})
	if !failed {
		p.Dialect.called(p, out, call)
	}
}

func (p *protocol) announce(out agent.Sink, call *toolCall) {
	if !call.Announced {
		call.Announced = true
		ev := event.Event{Type: event.TypeToolCall, CallID: call.ID, Name: call.name(), Input: call.input(), Edits: call.Edits}
		ev.ToolKind, ev.Subject = call.neutral()
		out.Event(ev)
	}
}

// abandonCalls gives a result to each call that the turn's end left without one.
func (p *protocol) abandonCalls(out agent.Sink) {
	for _, call := range p.Turn.Calls {
		p.announce(out, call)
		out.Event(event.Event{Type: event.TypeToolResult, CallID: call.ID, Output: event.JSON("The turn ended before this call did."), IsError: true})
	}
	p.Turn.Calls = nil
}
