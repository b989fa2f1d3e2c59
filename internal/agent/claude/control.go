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

// request sends a control request. Its id begins with its subtype, so that the answer explains itself.
func (p *protocol) request(out agent.Sink, request object) {
	subtype, _ := request["subtype"].(string)
	write(out, object{"type": "control_request", "request_id": p.nextID(subtype + "-"), "request": request})
}

func (p *protocol) controlResponse(out agent.Sink, response gjson.Result) {
	asked, about, _ := strings.Cut(response.Get("request_id").Str, "-")
	failed := response.Get("subtype").Str == "error"
	switch {
	case asked == "initialize" && !failed:
		out.Offer(agent.Menu{
			Commands: wire.Choices(response.Get("response.commands"), "name"),
			Models:   wire.Choices(response.Get("response.models"), "value"),
		})
	case asked == recallRequest && !failed:
		p.recalled(out, about, response.Get("response.cancelled").Bool())
	case asked == "apply_flag_settings" && failed:
		out.Event(event.Notice("Claude Code did not add Belay's settings to the profile's: " + response.Get("error").Str))
	case asked == "set_model" && failed:
		out.Event(event.Notice("Claude Code kept its previous model: " + response.Get("error").Str))
	case asked == "set_permission_mode" && failed:
		out.Event(event.Notice("Claude Code kept its previous permission mode: " + response.Get("error").Str))
	}
}

func (p *protocol) controlRequest(out agent.Sink, frame gjson.Result) bool {
	id, asked := strings.Clone(frame.Get("request_id").Str), frame.Get("request")
	if id == "" {
		return false
	}
	if asked.Get("subtype").Str != "can_use_tool" {
		// Unanswered, it would hold up the turn for good.
		write(out, object{"type": "control_response", "response": object{"subtype": "error", "request_id": id, "error": "Belay does not support this request."}})
		return false
	}
	p.Resuming = ""

	tool, input := strings.Clone(asked.Get("tool_name").Str), asked.Get("input")
	request := agent.Request{ID: id, Tool: tool, CallID: strings.Clone(asked.Get("tool_use_id").Str), Input: rawJSON(input)}
	switch {
	case strings.HasPrefix(tool, ownTools+"__"):
		respond(out, id, object{"behavior": "allow"})
		return true
	case p.Settings.PermissionMode == agent.ModePlan && (tool == "Bash" || isEditor(tool)):
		respond(out, id, denial("Nothing may be changed in plan mode. Propose a plan instead."))
		return true
	case tool == "AskUserQuestion":
		request.Kind = event.RequestQuestion
		p.Questions[id] = event.JSON(request.Input)
	case tool == "ExitPlanMode":
		request.Kind = event.RequestPlan
	default:
		request.Kind, request.Edits, request.Rule = event.RequestPermission, editsOf(tool, input), ruleFor(tool, input, p.Cwd)
	}
	out.Ask(request)
	return true
}

func (p *protocol) Answer(out agent.Sink, requestID string, answer agent.Answer) {
	question, isQuestion := p.Questions[requestID]
	delete(p.Questions, requestID)
	if !answer.Allow {
		respond(out, requestID, denial(cmp.Or(answer.Message, "The user did not allow this.")))
		return
	}
	response := object{"behavior": "allow"}
	var input map[string]json.RawMessage
	if isQuestion && len(answer.Answers) > 0 && json.Unmarshal(question, &input) == nil && input != nil {
		input["answers"] = event.JSON(answer.Answers)
		response["updatedInput"] = input
	}
	respond(out, requestID, response)
}

func denial(why string) object { return object{"behavior": "deny", "message": why} }

func respond(out agent.Sink, requestID string, response object) {
	write(out, object{"type": "control_response", "response": object{"subtype": "success", "request_id": requestID, "response": response}})
}
