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

// geminiUsage is what every reply of the Gemini API reports.
func geminiUsage() event.Usage {
	return event.Usage{InputTokens: 70, OutputTokens: 12, CacheReadTokens: 30}
}

func (s *Server) serveGemini(mux *http.ServeMux) {
	generate := s.handle(decodeGemini, checkGemini)
	mux.HandleFunc("POST /v1beta/models/{call}", func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, ":streamGenerateContent") {
			generate(w, r)
			return
		}
		// The CLI's own side calls, such as counting tokens or choosing a model, play no script.
		answer := geminiChunk(object{"text": "{}"})
		answer["totalTokens"] = geminiUsage().InputTokens
		writeJSON(w, http.StatusOK, answer)
	})
}

func decodeGemini(w http.ResponseWriter, request *Request) reply {
	body := gjson.ParseBytes(request.Body)
	request.Model, _, _ = strings.Cut(strings.TrimPrefix(request.Path, "/v1beta/models/"), ":")
	for _, text := range body.Get("systemInstruction.parts.#.text").Array() {
		request.System += text.Str
	}
	for _, name := range body.Get("tools.#.functionDeclarations.#.name|@flatten").Array() {
		request.Tools = append(request.Tools, name.Str)
	}
	for _, message := range body.Get("contents").Array() {
		files := false // the contents of a prompt's files follow it
		for _, part := range message.Get("parts").Array() {
			decoded := geminiPart(message.Get("role").Str, part)
			files = files || strings.HasPrefix(strings.TrimSpace(decoded.Text), "--- Content from referenced files")
			if files && decoded.Role == RoleUser {
				decoded.Role = roleContext
			}
			if !part.Get("thought").Bool() {
				request.Parts = append(request.Parts, decoded)
			}
		}
	}
	return geminiReply{w}
}

// checkGemini applies the rules of the Gemini API.
func checkGemini(w http.ResponseWriter, request Request) (refused bool) {
	fault := geminiContentFault(gjson.GetBytes(request.Body, "contents").Array())
	switch {
	case request.Header.Get("X-Goog-Api-Key") == WrongKey:
		fault = "API key not valid. Please pass a valid API key."
	case request.textBytes() > ContextBytes:
		fault = fmt.Sprintf("The input token count (%d) exceeds the maximum number of tokens allowed (%d).", request.textBytes()/4, ContextBytes/4)
	case fault == "":
		return false
	}
	writeJSON(w, http.StatusBadRequest, object{"error": object{"code": http.StatusBadRequest, "status": "INVALID_ARGUMENT", "message": fault}})
	return true
}

func geminiContentFault(messages []gjson.Result) string {
	calls := 0
	for _, message := range messages {
		if len(message.Get("parts.#.functionResponse").Array()) != calls {
			return "A function call turn must be followed by a turn with as many function responses."
		}
		calls = len(message.Get("parts.#.functionCall").Array())
		for _, data := range message.Get("parts.#.inlineData").Array() {
			if mediaType := data.Get("mimeType").Str; strings.HasPrefix(mediaType, "image/") && !isImage(mediaType, data.Get("data").Str) {
				return "Unable to process input image."
			}
		}
	}
	return ""
}

func geminiPart(role string, part gjson.Result) Part {
	text := part.Get("text").Str
	switch call, result := part.Get("functionCall"), part.Get("functionResponse.response"); {
	case call.Exists():
		return Part{RoleToolCall, call.Get("name").Str + " " + call.Get("args").Raw}
	case result.Exists():
		return Part{RoleToolResult, cmp.Or(result.Get("output").Str, result.Get("error").Str)}
	case part.Get("inlineData").Exists():
		return Part{RoleImage, part.Get("inlineData.mimeType").Str}
	case role == "model":
		return Part{RoleAssistant, text}
	case strings.HasPrefix(text, "<session_context>"), strings.HasPrefix(text, "<client_instructions>"):
		return Part{roleContext, text}
	}
	return Part{RoleUser, text}
}

type geminiReply struct{ w http.ResponseWriter }

func geminiChunk(part object) object {
	return object{"candidates": []object{{"content": object{"role": "model", "parts": []object{part}}}}}
}

func (r geminiReply) send(part object) { writeEvent(r.w, "", geminiChunk(part)) }

func (r geminiReply) text(delta string) { r.send(object{"text": delta}) }

func (r geminiReply) thinking(delta string) { r.send(object{"text": delta, "thought": true}) }

func (r geminiReply) shell(command string) {
	r.call("run_shell_command", event.JSON(object{"command": command}))
}

func (r geminiReply) writeFile(path, content string) {
	r.call("write_file", event.JSON(object{"file_path": path, "content": content}))
}

func (r geminiReply) call(tool string, input json.RawMessage) {
	r.send(object{"functionCall": object{"name": tool, "args": input}})
}

func (geminiReply) usage() event.Usage { return geminiUsage() }

// finish counts as the API does: the prompt includes what was cached, and the answer excludes thinking.
func (r geminiReply) finish() {
	const thinking = 5
	usage := r.usage()
	writeEvent(r.w, "", object{
		"candidates": []object{{"content": object{"role": "model", "parts": []object{}}, "finishReason": "STOP"}},
		"usageMetadata": object{
			"promptTokenCount":        usage.InputTokens + usage.CacheReadTokens,
			"cachedContentTokenCount": usage.CacheReadTokens,
			"candidatesTokenCount":    usage.OutputTokens - thinking,
			"thoughtsTokenCount":      thinking,
			"totalTokenCount":         usage.Tokens(),
		},
	})
}

func (r geminiReply) fail(status int) {
	writeJSON(r.w, status, object{"error": object{"code": status, "message": fmt.Sprintf("scripted failure %d", status)}})
}
