package claude

import (
	"strings"

	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/agent/jsonscan"
	"github.com/belay/belay/internal/event"
)

// reply is an assistant frame, which holds some blocks of a model's message.
// These frames are most of an agent's output, and are read in one pass.
type reply struct {
	parent    string // the call whose built-in subagent it comes from
	apiError  string // set if it is the CLI's account of a failure
	aborted   bool
	id, model string
	usage     string // JSON
	blocks    []block
}

// block is a part of a model's message. Each field is JSON.
type block struct{ kind, words, id, name, input, content, isError string }

// readReply reads anything that holds a model's message.
func readReply(text string) (r reply, valid bool) {
	s := jsonscan.New(text)
	var aborted string
	valid = s.Object(func(key string) bool {
		switch key {
		case "message":
			return s.Object(func(key string) bool {
				switch key {
				case "id":
					return s.Raw(&r.id)
				case "model":
					return s.Raw(&r.model)
				case "usage":
					return s.Raw(&r.usage)
				case "content":
					return s.Array(func() bool {
						r.blocks = append(r.blocks, block{})
						return r.blocks[len(r.blocks)-1].read(&s)
					})
				}
				return s.Skip()
			})
		case "parent_tool_use_id":
			return s.Raw(&r.parent)
		case "error":
			return s.Raw(&r.apiError)
		case "aborted":
			return s.Raw(&aborted)
		}
		return s.Skip()
	})
	r.parent, r.apiError, r.id, r.model = decode(r.parent), decode(r.apiError), decode(r.id), decode(r.model)
	r.aborted = aborted == "true"
	return r, valid && s.AtEnd()
}

func (b *block) read(s *jsonscan.Scanner) bool {
	return s.Object(func(key string) bool {
		switch key {
		case "type":
			return s.Raw(&b.kind)
		case "text", "thinking":
			return s.Raw(&b.words)
		case "id", "tool_use_id":
			return s.Raw(&b.id)
		case "content":
			return s.Raw(&b.content)
		case "is_error":
			return s.Raw(&b.isError)
		case "name":
			return s.Raw(&b.name)
		case "input":
			return s.Raw(&b.input)
		}
		return s.Skip()
	})
}

// event converts a block. One with nothing to show gives an event of no type.
func (b block) event() (ev event.Event, known bool) {
	switch b.kind {
	case `"text"`:
		ev.Type = event.TypeText
	case `"thinking"`:
		ev.Type = event.TypeThinking
	case `"tool_use"`, `"server_tool_use"`, `"mcp_tool_use"`:
		name, input := decode(b.name), gjson.Parse(b.input)
		kind, subject := classify(name, input)
		return event.Event{
			Type: event.TypeToolCall, CallID: strings.Clone(decode(b.id)), Name: name, ToolKind: kind, Subject: subject,
			Input: rawJSON(input), Edits: editsOf(name, input),
		}, true
	case `"redacted_thinking"`, `"fallback"`: // a system frame announces the other model
		return ev, true
	default:
		if strings.HasSuffix(b.kind, `_tool_result"`) {
			return b.serverResult(), true
		}
		return ev, false
	}
	if b.words == `""` || !strings.HasPrefix(b.words, `"`) {
		return event.Event{}, b.words == `""`
	}
	ev.Text = event.TextFromJSON(b.words)
	return ev, true
}

// serverResult converts the result of a tool that the model's own service ran, such as a web search.
func (b block) serverResult() event.Event {
	content := gjson.Parse(b.content)
	text, images := textAndImages(content)
	return event.Event{
		Type: event.TypeToolResult, CallID: strings.Clone(decode(b.id)), Output: event.JSON(text), Attachments: images,
		IsError: b.isError == "true" || content.Get("error_code").Exists(),
	}
}

// delta is a stream's frame that extends a block. It too is read in one pass.
type delta struct{ parent, text, thinking string }

func readDelta(line string) (d delta, valid bool) {
	s := jsonscan.New(line)
	words := func(key string) bool {
		switch key {
		case "text":
			return s.Raw(&d.text)
		case "thinking":
			return s.Raw(&d.thinking)
		}
		return s.Skip()
	}
	valid = s.Object(func(key string) bool {
		switch key {
		case "event":
			return s.Object(func(key string) bool {
				if key == "delta" {
					return s.Object(words)
				}
				return s.Skip()
			})
		case "parent_tool_use_id":
			return s.Raw(&d.parent)
		}
		return s.Skip()
	})
	return delta{decode(d.parent), decode(d.text), decode(d.thinking)}, valid && s.AtEnd()
}

// decode returns the string that a JSON value is, or "" if it is none.
func decode(value string) string {
	switch {
	case len(value) < 2 || value[0] != '"':
		return ""
	case strings.Contains(value, `\`):
		return gjson.Parse(value).Str
	}
	return value[1 : len(value)-1]
}
