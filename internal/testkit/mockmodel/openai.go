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

// OpenAIUsage is what every reply of the OpenAI Responses API reports.
func OpenAIUsage() event.Usage {
	return event.Usage{InputTokens: 100, OutputTokens: 20, CacheReadTokens: 1000}
}

func (s *Server) serveOpenAI(mux *http.ServeMux) {
	mux.Handle("POST /v1/responses", s.handle(decodeOpenAI, checkOpenAI))
}

func decodeOpenAI(w http.ResponseWriter, request *Request) reply {
	body := gjson.ParseBytes(request.Body)
	r := &openAIReply{w: w, id: newID("resp_"), request: request, namespaces: map[string]string{}}
	request.Model, request.System = body.Get("model").Str, body.Get("instructions").Str
	r.offer("", body.Get("tools"))
	for _, item := range body.Get("input").Array() {
		if role := item.Get("role").Str; role == "developer" || role == "system" {
			r.offer("", item.Get("tools"))
			request.System += "\n" + anthropicText(item.Get("content"))
		} else {
			request.Parts = append(request.Parts, openAIParts(item)...)
		}
	}
	return r
}

// offer adds the tools of a namespace to those that a script may call.
func (r *openAIReply) offer(namespace string, tools gjson.Result) {
	for _, tool := range tools.Array() {
		name := cmp.Or(tool.Get("name").Str, tool.Get("type").Str)
		switch kind := tool.Get("type").Str; {
		case kind == "namespace":
			r.offer(name, tool.Get("tools"))
		case kind == "custom" && name == scriptTool:
			r.scripted = scriptedTools(tool.Get("description").Str)
			r.request.Tools = append(r.request.Tools, r.scripted...)
		default:
			name = qualified(namespace, name)
			r.request.Tools, r.namespaces[name] = append(r.request.Tools, name), namespace
		}
	}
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
	case "custom_tool_call":
		return []Part{{RoleToolCall, scriptedCall(item.Get("input").Str)}}
	case "function_call_output", "custom_tool_call_output":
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
		text := cmp.Or(content.Str, content.Get("text").Str, content.Get("encrypted_content").Str)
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
	for _, start := range []string{"<environment_context>", "<turn_aborted>", "<denial_reason>", "<approval_note>", "<client_instructions>", "<subagent_notification>", "<skill>", "<image", "</image>", "# AGENTS.md"} {
		if strings.HasPrefix(text, start) {
			return true
		}
	}
	return false
}

type openAIReply struct {
	w          http.ResponseWriter
	id         string
	request    *Request
	namespaces map[string]string // by qualified name
	scripted   []string          // the tools that are called from JavaScript
	items      int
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
	if r.isOpencode() {
		r.call("bash", event.JSON(object{"command": command, "description": "Runs a command"}))
		return
	}
	r.call("exec_command", event.JSON(object{"cmd": command, "yield_time_ms": 30000}))
}

func (r *openAIReply) isOpencode() bool { return slices.Contains(r.request.Tools, "bash") }

// writeFile gives Codex's shell tool a patch, which it applies itself. The file ends with a newline.
func (r *openAIReply) writeFile(path, content string) {
	if r.isOpencode() {
		r.call("write", event.JSON(object{"filePath": path, "content": content}))
		return
	}
	r.shell(fmt.Sprintf("apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: %s\n+%s\n*** End Patch\nEOF",
		path, strings.ReplaceAll(content, "\n", "\n+")))
}

func (r *openAIReply) call(tool string, input json.RawMessage) {
	if slices.Contains(r.scripted, tool) {
		r.open(object{"type": "custom_tool_call", "id": newID("ctc_"), "call_id": newID("call_"), "name": scriptTool, "input": callScript(tool, input)})
		return
	}
	item := object{"type": "function_call", "id": newID("fc_"), "call_id": newID("call_"), "name": tool, "arguments": string(input)}
	if namespace := r.namespaces[tool]; namespace != "" {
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
	if r.items == 0 {
		r.send("response.created", object{"response": object{"id": r.id, "created_at": 1, "model": r.request.Model}})
	}
	r.closeItem()
	r.item = item
	r.items++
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
	r.item["status"] = "completed"
	r.send("response.output_item.done", object{"item": r.item})
}

func (r *openAIReply) send(name string, data object) {
	data["type"], data["output_index"] = name, max(0, r.items-1)
	writeEvent(r.w, name, data)
}
