package claude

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

// maxPreview is the size of the largest file whose changes a request shows line by line.
const maxPreview = 1 << 20

// askToUse handles the CLI's question whether a tool may be called.
func (p *protocol) askToUse(out agent.Sink, id string, asked gjson.Result) {
	tool, input := strings.Clone(asked.Get("tool_name").Str), asked.Get("input")
	request := agent.Request{ID: id, Tool: tool, CallID: strings.Clone(asked.Get("tool_use_id").Str), Input: rawJSON(input)}
	request.ToolKind, request.Subject = classify(tool, input)
	switch {
	case strings.HasPrefix(tool, ownTools+"__"), p.readsAttachment(tool, input), p.readsUnderSuspendedRule(asked):
		respond(out, id, approval(nil))
		return
	case p.Settings.PermissionMode == agent.ModePlan && changesThings(tool):
		respond(out, id, denial(refusedInPlan))
		return
	case tool == "AskUserQuestion":
		request.Kind = event.RequestQuestion
		p.Questions[id] = event.JSON(request.Input)
	case tool == "ExitPlanMode":
		request.Kind = event.RequestPlan
	default:
		request.Kind, request.Edits, request.Rule = event.RequestPermission, editsOf(tool, input), ruleFor(asked, p.Cwd)
		_, scope, _ := strings.Cut(request.Rule, " ")
		request.Covers = agent.Covering(request.ToolKind, tool, scope)
	}
	if changesThings(tool) {
		p.Changes = append(p.Changes, id)
	}
	if changesMoreThanItShows(tool, input) {
		request.Input = event.JSON(request.Input) // as it will be once saved
		p.Previews[id] = request
		requestAbout(out, id, object{"subtype": "read_file", "path": fileOf(input), "max_bytes": maxPreview})
		return
	}
	out.Ask(request)
}

// preview opens a request, now that the CLI has read its file. The CLI reads none that is
// missing or outside the project, and the request then shows what the call itself says.
func (p *protocol) preview(out agent.Sink, id string, file gjson.Result) {
	request, waiting := p.Previews[id]
	if !waiting {
		return
	}
	delete(p.Previews, id)
	if contents := file.Get("contents").Str; contents != "" && !file.Get("truncated").Bool() {
		input := gjson.ParseBytes(request.Input)
		if diff := diffOf(request.Tool, input, contents); diff != "" {
			request.Edits = []event.Edit{{Path: fileOf(input), Diff: diff}}
		}
	}
	out.Ask(request)
}

// askForm handles what an MCP server asks in the middle of a call.
func (p *protocol) askForm(out agent.Sink, id string, asked gjson.Result) {
	p.Forms[id] = event.JSON(rawJSON(asked))
	out.Ask(formOf(p.Forms[id]).Request(id))
}

func formOf(request json.RawMessage) wire.Elicitation {
	asked := gjson.ParseBytes(request)
	return wire.Elicitation{
		Server: asked.Get("mcp_server_name").Str, Message: asked.Get("message").Str,
		URL: asked.Get("url").Str, Schema: asked.Get("requested_schema"),
	}
}

func (p *protocol) Answer(out agent.Sink, requestID string, answer agent.Answer) {
	question, form := p.Questions[requestID], p.Forms[requestID]
	p.forgetRequest(requestID)
	var input map[string]json.RawMessage
	switch {
	case form != nil:
		respond(out, requestID, formOf(form).Reply(answer))
	case !answer.Allow:
		respond(out, requestID, denial(cmp.Or(answer.Message, "The user did not allow this.")))
	case len(answer.Answers) > 0 && json.Unmarshal(question, &input) == nil && input != nil:
		input["answers"] = event.JSON(answer.Answers)
		respond(out, requestID, approval(input))
	default:
		respond(out, requestID, approval(nil))
	}
}

func (p *protocol) forgetRequest(id string) {
	delete(p.Questions, id)
	delete(p.Forms, id)
	delete(p.Previews, id)
	p.Changes = slices.DeleteFunc(p.Changes, func(open string) bool { return open == id })
}

// approval allows a call, with its own input if none is given. An older CLI insists on the field, if only as an empty object.
func approval(input map[string]json.RawMessage) object {
	if input == nil {
		input = map[string]json.RawMessage{}
	}
	return object{"behavior": "allow", "updatedInput": input}
}

func denial(why string) object { return object{"behavior": "deny", "message": why} }
