package claude

import (
	"strings"

	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/agent/wire"
	"github.com/belay/belay/internal/event"
)

func (p *protocol) request(out agent.Sink, request object) { requestAbout(out, p.nextID(""), request) }

// requestAbout sends a control request. Its id is its subtype and what it is about, so that the answer explains itself.
func requestAbout(out agent.Sink, about string, request object) {
	subtype, _ := request["subtype"].(string)
	write(out, object{"type": "control_request", "request_id": subtype + "-" + about, "request": request})
}

func (p *protocol) controlResponse(out agent.Sink, response gjson.Result) {
	asked, about, _ := strings.Cut(response.Get("request_id").Str, "-")
	failed := response.Get("subtype").Str == "error"
	if asked == "set_permission_mode" {
		p.Switching = max(0, p.Switching-1)
	}
	switch {
	case asked == "initialize" && !failed:
		p.Models = wire.Choices(response.Get("response.models"), "value")
		p.offer(out, response.Get("response.commands"))
	case asked == "get_binary_version":
		p.learnVersion(out, response.Get("response.version").Str)
	case asked == listRequest && failed:
		requestAbout(out, about, object{"subtype": settingsRequest})
	case asked == listRequest:
		rules := response.Get("response.state.rules")
		p.learnRules(out, rules.Get(`#(behavior=="allow")#.rule`), rules.Get(`#(behavior=="ask")#.rule`))
	case asked == settingsRequest:
		rules := response.Get("response.effective.permissions")
		p.learnRules(out, rules.Get("allow"), rules.Get("[ask,deny].@flatten")) // this CLI would ask before it applied those to deny
	case asked == "rewind_conversation":
		p.takenBack(out, response.Get("response.rewound").Bool())
	case asked == "read_file":
		p.preview(out, about, response.Get("response"))
	case asked == recallRequest && !failed:
		p.recalled(out, about, response.Get("response.cancelled").Bool())
	case asked == "apply_flag_settings" && failed:
		out.Event(event.Notice("Claude Code did not take Belay's settings: " + response.Get("error").Str))
	case asked == "stop_task" && failed:
		out.Event(event.Notice("Claude Code did not stop the task: " + response.Get("error").Str))
	case asked == "set_model" && failed:
		out.Event(event.Notice("Claude Code kept its previous model: " + response.Get("error").Str))
	case asked == "set_permission_mode" && failed:
		out.Event(event.Notice("Claude Code kept its previous permission mode: " + response.Get("error").Str))
	}
}

func (p *protocol) offer(out agent.Sink, commands gjson.Result) {
	out.Offer(agent.Menu{Commands: wire.Choices(commands, "name"), Models: p.Models})
}

func (p *protocol) controlRequest(out agent.Sink, frame gjson.Result) bool {
	id, asked := strings.Clone(frame.Get("request_id").Str), frame.Get("request")
	switch subtype := asked.Get("subtype").Str; {
	case id == "":
		return false
	case subtype == "can_use_tool":
		p.askToUse(out, id, asked)
	case subtype == "elicitation":
		p.askForm(out, id, asked)
	default:
		// Unanswered, it would hold up the turn for good.
		write(out, object{"type": "control_response", "response": object{"subtype": "error", "request_id": id, "error": "Belay does not support this request."}})
		return false
	}
	p.Resuming = ""
	return true
}

func respond(out agent.Sink, requestID string, response object) {
	write(out, object{"type": "control_response", "response": object{"subtype": "success", "request_id": requestID, "response": response}})
}
