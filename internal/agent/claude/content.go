package claude

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/agent/wire"
	"github.com/belay/belay/internal/event"
)

func (p *protocol) assistant(out agent.Sink, line string) bool {
	r, valid := readReply(line)
	if !valid || len(r.blocks) == 0 {
		return false
	}
	if r.parent == "" {
		p.working(out)
	}
	if r.apiError != "" {
		if r.parent == "" {
			p.Turn.APIError = strings.Clone(r.apiError) // the result repeats its words
		}
		return true
	}
	p.Resuming = ""
	p.countMessage(out, r)

	understood := true
	for _, block := range r.blocks {
		ev, known := block.event()
		understood = understood && known
		if item := p.item(ev.Type); item != nil && r.parent == "" {
			ev.Item, ev.Partial, *item = *item, r.aborted, ""
		}
		if ev.Type == event.TypeText && r.parent == "" && p.Turn.Answer.Streaming {
			p.Turn.Answer.Latest = ev.Text.String()
		}
		if ev.Type != "" {
			ev.ParentCallID = r.parent
			out.Event(ev)
		}
		if ev.Type == event.TypeToolCall {
			p.noteCall(ev)
		}
		if ev.ParentCallID != "" {
			p.relayWords(out, ev)
		}
	}
	return understood
}

// user handles what the CLI tells the model. Only tool results, and echoes of messages, are news to Belay.
func (p *protocol) user(out agent.Sink, frame gjson.Result) bool {
	if frame.Get("isReplay").Bool() {
		p.echo(out, frame.Get("uuid").Str)
		return true
	}
	content, parent := frame.Get("message.content"), frame.Get("parent_tool_use_id").Str
	for _, block := range content.Array() {
		if block.Get("type").Str == "tool_result" {
			ev := toolResult(block)
			ev.ParentCallID = parent
			out.Event(ev)
			p.noteResult(out, ev, frame)
		}
	}
	return content.Exists()
}

func toolResult(block gjson.Result) event.Event {
	ev := event.Event{Type: event.TypeToolResult, CallID: block.Get("tool_use_id").Str, IsError: block.Get("is_error").Bool()}
	content := block.Get("content")
	if content.Type == gjson.String {
		ev.Output = json.RawMessage(content.Raw)
		return ev
	}
	var text string
	text, ev.Attachments = textAndImages(content)
	ev.Output = event.JSON(text)
	return ev
}

// textAndImages reads content that is a string or a list of blocks.
func textAndImages(content gjson.Result) (string, []event.Attachment) {
	var texts []string
	var images []event.Attachment
	for _, block := range content.Array() {
		switch kind := block.Get("type").Str; {
		case block.Type == gjson.String:
			texts = append(texts, block.Str)
		case kind == "text":
			texts = append(texts, block.Get("text").Str)
		case kind == "image":
			images = append(images, wire.Decoded("image", block.Get("source.media_type").Str, block.Get("source.data").Str)...)
		case kind != "tool_result":
			texts = append(texts, describe(block))
		}
	}
	return strings.Join(texts, "\n"), images
}

// describe returns what a person would read of a block that is neither text nor image,
// such as a page that was found or a tool that was looked up. One with no such part stays JSON.
func describe(block gjson.Result) string {
	var words []string
	for _, field := range []string{"title", "url", "tool_name", "tool_references.#.tool_name", "text", "stdout", "stderr", "error_code"} {
		for _, value := range block.Get(field).Array() {
			if value.Str != "" {
				words = append(words, value.Str)
			}
		}
	}
	return cmp.Or(strings.Join(words, " "), block.Raw)
}

func (p *protocol) streamEvent(out agent.Sink, frame gjson.Result) bool {
	ev := frame.Get("event")
	if frame.Get("parent_tool_use_id").Str != "" {
		return true // a subagent's words are shown when they are whole
	}
	switch ev.Get("type").Str {
	case "content_block_delta":
		return p.contentDelta(out, frame.Raw)
	case "message_start":
		p.Resuming = ""
		p.working(out)
		p.discardItems(out)
		p.Turn.Answer.beginReply()
		r, _ := readReply(ev.Raw) // it is part of a valid frame
		p.countMessage(out, r)
	case "message_delta":
		p.Turn.Answer.endReply(ev.Get("delta.stop_reason").Str)
		p.countOutput(out, ev.Get("usage.output_tokens").Int())
	}
	return ev.IsObject()
}

func (p *protocol) contentDelta(out agent.Sink, line string) bool {
	d, valid := readDelta(line)
	if valid && d.parent == "" {
		p.delta(out, event.TypeText, d.text)
		p.delta(out, event.TypeThinking, d.thinking)
	}
	return valid
}

func (p *protocol) delta(out agent.Sink, kind event.Type, text string) {
	if text == "" {
		return
	}
	p.working(out)
	item := p.item(kind)
	if *item == "" {
		*item = p.nextID("i")
	}
	out.Delta(kind, *item, text)
}

// item returns where the id of the unfinished item of a kind is kept, or nil if the kind is not streamed.
func (p *protocol) item(kind event.Type) *string {
	switch kind {
	case event.TypeText:
		return &p.Turn.Text
	case event.TypeThinking:
		return &p.Turn.Thinking
	default:
		return nil
	}
}

// discardItems drops what an abandoned stream had said. The next attempt fills the same items.
func (p *protocol) discardItems(out agent.Sink) {
	for _, item := range []string{p.Turn.Thinking, p.Turn.Text} {
		if item != "" {
			out.Discard(item)
		}
	}
}

// rawJSON copies a value, and gives nil for one that is absent.
func rawJSON(value gjson.Result) json.RawMessage {
	if !value.Exists() {
		return nil
	}
	return json.RawMessage(value.Raw)
}
