package mockmodel

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/event"
)

// OpenAIUsage is what every reply of the OpenAI Responses API reports.
func OpenAIUsage() event.Usage {
	return event.Usage{InputTokens: 100, OutputTokens: 20, CacheReadTokens: 1000}
}

func (s *Server) serveOpenAI(mux *http.ServeMux) {
	mux.Handle("POST /v1/responses", s.handle(decodeOpenAI))
}

func decodeOpenAI(w http.ResponseWriter, request *Request) reply {
	body := gjson.ParseBytes(request.Body)
	r := &openAIReply{w: w, id: newID("resp_"), namespaces: map[string]string{}}
	request.Model, request.System = body.Get("model").Str, body.Get("instructions").Str
	for _, tool := range body.Get("tools").Array() {
		if tool.Get("type").Str != "namespace" {
			request.Tools = append(request.Tools, cmp.Or(tool.Get("name").Str, tool.Get("type").Str))
		}
		for _, member := range tool.Get("tools.#.name").Array() {
			name := qualified(tool.Get("name").Str, member.Str)
			request.Tools, r.namespaces[name] = append(request.Tools, name), tool.Get("name").Str
		}
	}
	for _, item := range body.Get("input").Array() {
		if item.Get("role").Str == "developer" {
			request.System += "\n" + anthropicText(item.Get("content"))
		} else {
			request.Parts = append(request.Parts, openAIParts(item)...)
		}
	}
	return r
}

// qualified names a tool of a namespace as the other APIs do.
func qualified(namespace, name string) string {
	if namespace == "" {
		return name
	}
	return namespace + "__" + name
}

func openAIParts(item gjson.Result) (parts []Part) {
	switch item.Get("type").Str {
	case "function_call":
		return []Part{{RoleToolCall, qualified(item.Get("namespace").Str, item.Get("name").Str) + " " + item.Get("arguments").Str}}
	case "function_call_output":
		output := anthropicText(item.Get("output"))
		if _, printed, found := strings.Cut(output, "\nOutput:\n"); found { // after Codex's figures
			output = printed
		}
		return []Part{{RoleToolResult, strings.TrimSpace(output)}}
	case "reasoning":
		return nil
	}
	// Codex labels each piece of content, and files its own notes as the user's.
	kinds := item.Get("internal_chat_message_metadata_passthrough.content_item_kinds").Array()
	for i, content := range item.Get("content").Array() {
		text := content.Get("text").Str
		switch {
		case content.Get("type").Str == "input_image":
			mediaType, _, _ := strings.Cut(strings.TrimPrefix(content.Get("image_url").Str, "data:"), ";")
			parts = append(parts, Part{RoleImage, mediaType})
		case item.Get("role").Str == "assistant":
			parts = append(parts, Part{RoleAssistant, text})
		case i < len(kinds) && !strings.HasPrefix(kinds[i].Str, "user.") || isCodexNote(text):
			parts = append(parts, Part{roleContext, text})
		default:
			parts = append(parts, Part{RoleUser, text})
		}
	}
	return parts
}

func isCodexNote(text string) bool {
	for _, start := range []string{"<environment_context>", "<turn_aborted>", "<denial_reason>", "<subagent_notification>", "<skill>", "<image", "</image>", "# AGENTS.md"} {
		if strings.HasPrefix(text, start) {
			return true
		}
	}
	return false
}

type openAIReply struct {
	w          http.ResponseWriter
	id         string
	namespaces map[string]string // by qualified name
	started    bool
	item       object // the one being streamed
	streamed   strings.Builder
}

func (r *openAIReply) text(delta string) {
	if r.item["type"] != "message" {
		r.open(object{"type": "message", "id": newID("msg_"), "role": "assistant", "content": []object{}})
	}
	r.streamed.WriteString(delta)
	r.send("response.output_text.delta", object{"item_id": r.item["id"], "content_index": 0, "delta": delta})
}

func (r *openAIReply) thinking(delta string) {
	if r.item["type"] != "reasoning" {
		r.open(object{"type": "reasoning", "id": newID("rs_"), "summary": []object{}})
	}
	r.streamed.WriteString(delta)
	r.send("response.reasoning_summary_text.delta", object{"item_id": r.item["id"], "summary_index": 0, "delta": delta})
}

func (r *openAIReply) shell(command string) {
	r.call("exec_command", event.JSON(object{"cmd": command, "yield_time_ms": 30000}))
}

// writeFile gives the shell tool a patch, which Codex applies itself. The file ends with a newline.
func (r *openAIReply) writeFile(path, content string) {
	r.shell(fmt.Sprintf("apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: %s\n+%s\n*** End Patch\nEOF",
		path, strings.ReplaceAll(content, "\n", "\n+")))
}

func (r *openAIReply) call(tool string, input json.RawMessage) {
	item := object{"type": "function_call", "id": newID("fc_"), "call_id": newID("call_"), "name": tool, "arguments": string(input)}
	if namespace, grouped := r.namespaces[tool]; grouped {
		item["namespace"], item["name"] = namespace, strings.TrimPrefix(tool, qualified(namespace, ""))
	}
	r.open(item)
}

func (r *openAIReply) usage() event.Usage { return OpenAIUsage() }

func (r *openAIReply) finish() {
	r.closeItem()
	usage := r.usage()
	r.send("response.completed", object{"response": object{"id": r.id, "usage": object{
		"input_tokens":          usage.InputTokens + usage.CacheReadTokens,
		"input_tokens_details":  object{"cached_tokens": usage.CacheReadTokens},
		"output_tokens":         usage.OutputTokens,
		"output_tokens_details": object{"reasoning_tokens": 0},
		"total_tokens":          usage.Tokens(),
	}}})
}

func (r *openAIReply) fail(status int) {
	writeJSON(r.w, status, object{"error": object{"type": "api_error", "message": fmt.Sprintf("scripted failure %d", status)}})
}

func (r *openAIReply) open(item object) {
	if !r.started {
		r.started = true
		r.send("response.created", object{"response": object{"id": r.id}})
	}
	r.closeItem()
	r.item = item
	r.send("response.output_item.added", object{"item": item})
}

func (r *openAIReply) closeItem() {
	switch r.item["type"] {
	case nil:
		return
	case "message":
		r.item["content"] = []object{{"type": "output_text", "text": r.streamed.String()}}
	case "reasoning":
		r.item["summary"] = []object{{"type": "summary_text", "text": r.streamed.String()}}
	}
	r.streamed.Reset()
	r.send("response.output_item.done", object{"item": r.item})
}

func (r *openAIReply) send(name string, data object) {
	data["type"] = name
	writeEvent(r.w, name, data)
}
