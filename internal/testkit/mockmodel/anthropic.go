package mockmodel

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/event"
)

// AnthropicUsage is what every reply of the Anthropic Messages API reports.
func AnthropicUsage() event.Usage {
	return event.Usage{InputTokens: 100, OutputTokens: 20, CacheReadTokens: 1000, CacheWriteTokens: 10}
}

func (s *Server) serveAnthropic(mux *http.ServeMux) {
	mux.Handle("POST /v1/messages", s.handle(decodeAnthropic, checkAnthropic))
	mux.HandleFunc("POST /v1/messages/count_tokens", func(w http.ResponseWriter, _ *http.Request) {
		writeJSON(w, http.StatusOK, object{"input_tokens": AnthropicUsage().InputTokens})
	})
}

func decodeAnthropic(w http.ResponseWriter, request *Request) reply {
	body := gjson.ParseBytes(request.Body)
	request.Model = body.Get("model").Str
	request.System = anthropicText(body.Get("system"))
	for _, name := range body.Get("tools.#.name").Array() {
		request.Tools = append(request.Tools, name.Str)
	}
	for _, message := range body.Get("messages").Array() {
		for _, block := range message.Get("content").Array() {
			request.Parts = append(request.Parts, anthropicParts(message.Get("role").Str, block)...)
		}
	}
	return &anthropicReply{w: w, id: newID("msg_"), request: request, streamed: body.Get("stream").Bool()}
}

// anthropicText joins content that is a string or a list of blocks.
func anthropicText(content gjson.Result) string {
	var texts []string
	for _, block := range content.Array() {
		texts = append(texts, cmp.Or(block.Str, block.Get("text").Str))
	}
	return strings.Join(texts, "\n")
}

func anthropicParts(role string, block gjson.Result) []Part {
	const reminder = "<system-reminder>" // how Claude Code marks what it adds
	kind, text := "text", block.Str
	if block.IsObject() {
		kind, text = block.Get("type").Str, block.Get("text").Str
	}
	switch {
	case kind == "tool_use":
		return []Part{{RoleToolCall, block.Get("name").Str + " " + block.Get("input").Raw}}
	case kind == "tool_result":
		output, added, found := strings.Cut(anthropicText(block.Get("content")), reminder)
		if found {
			return []Part{{RoleToolResult, strings.TrimSpace(output)}, {roleContext, added}}
		}
		return []Part{{RoleToolResult, output}}
	case kind == "image":
		return []Part{{RoleImage, block.Get("source.media_type").Str}}
	case kind == "document":
		return []Part{{RoleDocument, block.Get("source.media_type").Str}}
	case kind != "text":
		return nil
	case role == "assistant":
		return []Part{{RoleAssistant, text}}
	case role != "user" || strings.HasPrefix(strings.TrimSpace(text), reminder):
		return []Part{{roleContext, text}}
	}
	return []Part{{RoleUser, text}}
}

type anthropicReply struct {
	w        http.ResponseWriter
	id       string
	request  *Request
	streamed bool
	blocks   []object
	stop     string // the reason, if it is not the usual one
}

func (r *anthropicReply) text(delta string) { r.extend("text", delta) }

func (r *anthropicReply) thinking(delta string) { r.extend("thinking", delta) }

func (r *anthropicReply) shell(command string) {
	tool := "bash" // Pi's
	if !slices.Contains(r.request.Tools, tool) {
		tool = "Bash"
	}
	r.call(tool, event.JSON(object{"command": command}))
}

func (r *anthropicReply) writeFile(path, content string) {
	if slices.Contains(r.request.Tools, "write") { // Pi's
		r.call("write", event.JSON(object{"path": path, "content": content}))
		return
	}
	r.call("Write", event.JSON(object{"file_path": path, "content": content}))
}

func (r *anthropicReply) call(tool string, input json.RawMessage) {
	block := object{"type": "tool_use", "id": newID("toolu_"), "name": tool, "input": object{}}
	r.open(block)
	r.delta(object{"type": "input_json_delta", "partial_json": string(input)})
	block["input"] = input
}

func (r *anthropicReply) search(query string) {
	id := newID("srvtoolu_")
	r.open(object{"type": "server_tool_use", "id": id, "name": "web_search", "input": object{}})
	r.delta(object{"type": "input_json_delta", "partial_json": string(event.JSON(object{"query": query}))})
	page := object{"type": "web_search_result", "title": "A page", "url": "https://example.com/page", "encrypted_content": "c2VhbGVk"}
	r.open(object{"type": "web_search_tool_result", "tool_use_id": id, "content": []object{page}})
}

func (r *anthropicReply) usage() event.Usage { return AnthropicUsage() }

func (r *anthropicReply) finish() {
	stop, output := "end_turn", r.usage().OutputTokens
	if r.openKind() == "tool_use" {
		stop = "tool_use"
	}
	stop = cmp.Or(r.stop, stop)
	if !r.streamed {
		writeJSON(r.w, http.StatusOK, r.message(r.blocks, stop, output))
		return
	}
	r.closeBlock()
	r.send("message_delta", object{"delta": object{"stop_reason": stop}, "usage": object{"output_tokens": output}})
	r.send("message_stop", object{})
}

func (r *anthropicReply) fail(status int) {
	writeAnthropicError(r.w, status, fmt.Sprintf("scripted failure %d", status))
}

func writeAnthropicError(w http.ResponseWriter, status int, message string) {
	kind := cmp.Or(map[int]string{
		http.StatusBadRequest:      "invalid_request_error",
		http.StatusUnauthorized:    "authentication_error",
		http.StatusForbidden:       "permission_error",
		http.StatusTooManyRequests: "rate_limit_error",
		529:                        "overloaded_error",
	}[status], "api_error")
	writeJSON(w, status, object{"type": "error", "error": object{"type": kind, "message": message}})
}

// extend adds to a text or thinking block, whose content is in the field named for its kind.
func (r *anthropicReply) extend(kind, delta string) {
	if r.openKind() != kind {
		r.open(object{"type": kind, kind: ""})
	}
	r.delta(object{"type": kind + "_delta", kind: delta})
	if !r.streamed {
		block := r.blocks[len(r.blocks)-1]
		block[kind] = fmt.Sprintf("%s%s", block[kind], delta)
	}
}

func (r *anthropicReply) openKind() any {
	if len(r.blocks) == 0 {
		return nil
	}
	return r.blocks[len(r.blocks)-1]["type"]
}

func (r *anthropicReply) open(block object) {
	if len(r.blocks) == 0 {
		r.send("message_start", object{"message": r.message([]object{}, nil, 1)})
	} else {
		r.closeBlock()
	}
	if block["type"] == "thinking" {
		block["signature"] = ""
	}
	r.blocks = append(r.blocks, block)
	r.send("content_block_start", object{"index": len(r.blocks) - 1, "content_block": block})
}

func (r *anthropicReply) closeBlock() {
	if r.openKind() == "thinking" {
		r.delta(object{"type": "signature_delta", "signature": "c2lnbmVk"})
	}
	r.send("content_block_stop", object{"index": len(r.blocks) - 1})
}

func (r *anthropicReply) delta(delta object) {
	r.send("content_block_delta", object{"index": len(r.blocks) - 1, "delta": delta})
}

func (r *anthropicReply) send(name string, data object) {
	if r.streamed {
		data["type"] = name
		writeEvent(r.w, name, data)
	}
}

func (r *anthropicReply) message(content []object, stop any, outputTokens int64) object {
	usage := r.usage()
	return object{
		"id": r.id, "type": "message", "role": "assistant", "model": r.request.Model,
		"content": content, "stop_reason": stop,
		"usage": object{
			"input_tokens": usage.InputTokens, "output_tokens": outputTokens,
			"cache_read_input_tokens": usage.CacheReadTokens, "cache_creation_input_tokens": usage.CacheWriteTokens,
		},
	}
}
