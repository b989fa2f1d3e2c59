package pi

import (
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/agent/wire"
	"github.com/belay/belay/internal/event"
)

// dialog is an extension's open question: Belay's own, or one of the user's.
type dialog struct {
	Method string `json:"Method"`
	Title  string `json:"Title"`
}

// covering words a rule of the extension's.
func covering(rule, tool string) string {
	switch verb, subject, _ := strings.Cut(rule, " "); verb {
	case "command":
		return agent.Covering(event.ToolCommand, tool, subject)
	case "read":
		return agent.Covering(event.ToolRead, tool, subject)
	case "edit", "edits":
		return agent.Covering(event.ToolEdit, tool, subject)
	default:
		return agent.Covering(event.ToolOther, tool, "")
	}
}

func (p *protocol) dialog(out agent.Sink, record gjson.Result) {
	d := dialog{Method: record.Get("method").Str, Title: record.Get("title").Str}
	request := agent.Request{ID: record.Get("id").Str, Kind: event.RequestPermission, Tool: "extension"}
	switch {
	case d.Title == askTitle:
		asked := gjson.Parse(record.Get("placeholder").Str)
		call := toolCall(asked.Get("callId").Str, asked.Get("tool").Str, asked.Get("input"))
		request.Tool, request.CallID, request.Input, request.Edits = call.Name, call.CallID, call.Input, call.Edits
		request.ToolKind, request.Subject = call.ToolKind, call.Subject
		request.Rule = asked.Get("rule").Str
		request.Covers = covering(request.Rule, call.Name)
		if replaced := asked.Get("replaced").Str; replaced != "" {
			request.Edits = []event.Edit{{Path: asked.Get("input.path").Str, Old: replaced, New: asked.Get("input.content").Str}}
		}
	case d.Method == "confirm":
		request.Input = wire.Input(record.Get("{title,message}"))
		request.ToolKind, request.Subject = event.ToolOther, agent.Subject(d.Title)
	case d.Method == "select" || d.Method == "input" || d.Method == "editor":
		options := []object{}
		for _, option := range record.Get("options").Array() {
			options = append(options, object{"label": option.Str})
		}
		request.Kind = event.RequestQuestion
		request.Input = event.JSON(object{"questions": []object{{"question": d.Title, "options": options}}})
	case d.Method == "notify":
		out.Event(event.Notice(record.Get("message").Str))
		return
	case record.Get("statusKey").Str == closedKey:
		p.closeDialogs(out)
		return
	default: // for a terminal's status line, title or editor
		return
	}
	p.Dialogs[request.ID] = d
	if p.Turn != nil && p.Turn.Cancelled {
		p.closeDialogs(out)
		return
	}
	out.Ask(request)
}

func (p *protocol) Answer(out agent.Sink, requestID string, answer agent.Answer) {
	d, open := p.Dialogs[requestID]
	if !open {
		return
	}
	delete(p.Dialogs, requestID)
	reply := object{"id": requestID}
	switch value, answered := answer.Answers[d.Title]; {
	case d.Title == askTitle:
		reply["value"] = string(event.JSON(object{"allow": answer.Allow, "message": answer.Message}))
	case d.Method == "confirm":
		reply["confirmed"] = answer.Allow
	case answer.Allow && answered:
		reply["value"] = value
	default:
		reply["cancelled"] = true
	}
	// Only Belay's own refusal has room for what the person said. As a steer it must be there before the call ends.
	if answer.Message != "" && (answer.Allow || d.Title != askTitle) && p.Turn != nil {
		p.Queue = append(p.Queue, prompt{Text: "With their answer to the request, the user said: " + answer.Message, Own: true})
		p.advance(out)
	}
	write(out, "extension_ui_response", reply)
}

func (p *protocol) closeDialogs(out agent.Sink) {
	for _, id := range slices.Sorted(maps.Keys(p.Dialogs)) {
		write(out, "extension_ui_response", object{"id": id, "cancelled": true})
		out.Withdraw(id)
	}
	clear(p.Dialogs)
}
