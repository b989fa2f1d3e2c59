package codex

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/agent/failure"
	"github.com/belay/belay/internal/agent/sessionfile"
	"github.com/belay/belay/internal/agent/wire"
	"github.com/belay/belay/internal/event"
)

// requestHeading ends what an editor puts before a person's words.
const requestHeading = "## My request for Codex:"

var (
	// bookkeepingRows hold Codex's own state, and nothing that was said or done.
	bookkeepingRows = []string{
		"dynamic_tools_updated", "inter_agent_communication_metadata", "security_risk_score", "token_usage_record", "turn_context", "world_state",
	}
	// bookkeepingEvents and bookkeepingItems are of that sort, or repeat what another row has.
	bookkeepingEvents = []string{
		"agent_message", "agent_reasoning", "agent_reasoning_raw_content", "collab_agent_interaction_end", "collab_agent_spawn_end",
		"collab_close_end", "collab_resume_end", "collab_waiting_end", "context_compacted", "dynamic_tool_call_request",
		"dynamic_tool_call_response", "entered_review_mode", "exec_command_end", "exited_review_mode", "guardian_assessment",
		"image_generation_end", "mcp_tool_call_end", "patch_apply_end", "sub_agent_activity", "task_started", "thread_goal_updated",
		"thread_name_updated", "thread_settings_applied", "token_count", "turn_started", "view_image_tool_call", "web_search_end",
	}
	bookkeepingItems = []string{
		"AgentMessage", "CollabAgentToolCall", "CommandExecution", "ContextCompaction", "DynamicToolCall", "EnteredReviewMode",
		"ExitedReviewMode", "Extension", "FileChange", "FunctionCallOutput", "HookPrompt", "ImageGeneration", "ImageView", "McpToolCall",
		"Plan", "Reasoning", "SubAgentActivity", "WebSearch",
		"additional_tools", "compaction", "compaction_summary", "configuration_update", "context_compaction", "ghost_snapshot",
	}
	// ownNote matches what Codex tells the model in the user's name.
	ownNote  = regexp.MustCompile(`^\s*(<[a-zA-Z_]+[ >]|# AGENTS\.md instructions)`)
	planTags = strings.NewReplacer("<proposed_plan>\n", "", "\n</proposed_plan>", "")
)

// importer reads a rollout, which has most things twice: as items that the model
// saw, and as events that the user did. Only items are the same in every version
// of Codex, and only events tell a person's words from Codex's notes to the model.
type importer struct {
	// header is the file's first row, if that was read.
	header gjson.Result
	// hasEvents says that prompts come as events too, as they do in all but old rollouts.
	hasEvents bool
	// asked is the latest item in the user's name, until an event repeats it.
	asked gjson.Result
	// failed says that the turn's failure has been given.
	failed bool
}

func (im *importer) Line(line string) []event.Event {
	row := gjson.Parse(strings.ToValidUTF8(line, "\uFFFD"))
	switch kind, payload := row.Get("type").Str, row.Get("payload"); {
	case isHeader(row):
		im.header = gjson.Parse(row.Get("{timestamp}").Raw)
		return nil
	case slices.Contains(bookkeepingRows, kind), row.Get("record_type").Exists():
		return nil
	case !payload.Exists():
		return sessionfile.Dated(im.header, im.bareItem(row))
	case kind == "event_msg":
		return sessionfile.Dated(row, im.event(payload, row))
	case kind == "response_item":
		return sessionfile.Dated(row, im.item(payload, row))
	case kind == "compacted":
		return sessionfile.Dated(row, []event.Event{event.Divider(event.DividerCompacted)})
	case kind == "inter_agent_communication":
		return sessionfile.Dated(row, agentMessage(payload))
	default:
		return sessionfile.Dated(row, sessionfile.Unknown(kind, row.Raw))
	}
}

func isHeader(row gjson.Result) bool {
	kind := row.Get("type")
	return kind.Str == "session_meta" || !kind.Exists() && row.Get("id").Exists()
}

// bareItem reads a row of the oldest rollouts, which have only items, and no times.
func (im *importer) bareItem(item gjson.Result) []event.Event {
	if !im.header.Exists() {
		im.header = gjson.Parse("{}") // the row itself shows that there are no events
	}
	events := im.item(item, item)
	return append(events, im.unrepeated()...)
}

func (im *importer) event(payload, row gjson.Result) []event.Event {
	switch kind := payload.Get("type").Str; {
	case kind == "user_message":
		return im.prompt(payload.Get("message"))
	case kind == "item_completed":
		item := payload.Get("item")
		if item.Get("type").Str == "UserMessage" {
			return im.prompt(item.Get("content"))
		}
		return unknownItem(item.Get("type").Str, row)
	case kind == "task_complete", kind == "turn_complete":
		events := im.fail(payload.Get("error"))
		im.failed = false
		return events
	case kind == "error":
		return im.fail(payload)
	case kind == "turn_aborted":
		return sessionfile.Cancelled()
	case kind == "thread_rolled_back":
		return sessionfile.Rewound()
	case slices.Contains(bookkeepingEvents, kind):
		return nil
	default:
		return sessionfile.Unknown("event_msg/"+kind, row.Raw)
	}
}

func unknownItem(kind string, row gjson.Result) []event.Event {
	if slices.Contains(bookkeepingItems, kind) {
		return nil
	}
	return sessionfile.Unknown(kind, row.Raw)
}

func (im *importer) fail(problem gjson.Result) []event.Event {
	if !problem.IsObject() || im.failed {
		return nil
	}
	im.failed = true
	return sessionfile.Failed(failure.Code(0, problem.Get("message").Str), explain(problem))
}

// prompt reads the content of a prompt's event. That names an image by its path, where the item has the image itself.
func (im *importer) prompt(content gjson.Result) []event.Event {
	text, images := wire.TextAndImages(content)
	if len(images) == 0 {
		_, images = wire.TextAndImages(im.asked.Get("content"))
	}
	im.hasEvents, im.asked, im.failed = true, gjson.Result{}, false
	return sessionfile.Prompt(ownWords(text), images)
}

// unrepeated returns the prompt that no event has repeated, in a rollout that is known to have had none.
func (im *importer) unrepeated() []event.Event {
	content := im.asked.Get("content")
	im.asked = gjson.Result{}
	if im.hasEvents || !im.header.Exists() {
		return nil
	}
	text, images := wire.TextAndImages(content)
	if ownNote.MatchString(text) {
		return nil
	}
	return sessionfile.Prompt(ownWords(text), images)
}

func ownWords(text string) string {
	if _, request, found := strings.Cut(text, "\n"+requestHeading); found && strings.HasPrefix(strings.TrimSpace(text), "# ") {
		return strings.TrimSpace(request)
	}
	return text
}

func (im *importer) item(item, row gjson.Result) []event.Event {
	if item.Get("type").Str != "message" || item.Get("role").Str == "assistant" {
		events := modelItem(item, row)
		if len(events) == 0 {
			return nil
		}
		return append(im.unrepeated(), events...)
	}
	switch role, text := item.Get("role").Str, item.Get("content.0.text").Str; {
	case role == "developer", role == "system": // instructions
	case role != "user":
		return sessionfile.Unknown("message/"+role, row.Raw)
	case strings.HasPrefix(text, "<user_shell_command>"):
		return shellEscape(row.Get("timestamp").Str, text)
	case strings.HasPrefix(text, "<skill>"): // it follows the prompt that names it
	default:
		im.asked = item
	}
	return nil
}

func modelItem(item, row gjson.Result) []event.Event {
	switch kind := item.Get("type").Str; kind {
	case "message":
		text, _ := wire.TextAndImages(item.Get("content"))
		return said(event.TypeText, planTags.Replace(text))
	case "reasoning":
		return said(event.TypeThinking, cmp.Or(join(item.Get("summary.#.text")), join(item.Get("content.#.text"))))
	case "agent_message":
		return agentMessage(item)
	case "function_call", "custom_tool_call", "local_shell_call", "tool_search_call":
		return []event.Event{importedCall(item)}
	case "function_call_output", "custom_tool_call_output", "tool_search_output":
		return []event.Event{importedResult(item)}
	case "web_search_call", "image_generation_call":
		return hostedCall(item, row.Get("timestamp").Str)
	default:
		return unknownItem(kind, row)
	}
}

// agentMessage reads what one of Codex's subagents sent. Some of that is saved encrypted.
func agentMessage(message gjson.Result) []event.Event {
	text, _ := wire.TextAndImages(message.Get("content"))
	return sessionfile.Notice("Message from " + cmp.Or(message.Get("author").Str, "a subagent") + "\n" + text)
}

func said(kind event.Type, text string) []event.Event {
	if text == "" {
		return nil
	}
	return []event.Event{{Type: kind, Text: event.TextOf(text)}}
}
