package acp

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/agent/permit"
	"github.com/belay/belay/internal/event"
)

// request is a request for permission that has no answer yet.
type request struct {
	ID    string `json:"ID"`
	RPC   string `json:"RPC"` // the agent's id for it
	Title string `json:"Title"`
	// The ids of its options. Belay never picks one that lasts, which the agent might save in the user's settings.
	AllowOnce  string `json:"AllowOnce"`
	RejectOnce string `json:"RejectOnce"`
}

func (p *protocol) permissionRequested(out agent.Sink, rpcID string, params gjson.Result) {
	r := request{
		RPC:        rpcID,
		AllowOnce:  params.Get(`options.#(kind=="allow_once").optionId`).Str,
		RejectOnce: params.Get(`options.#(kind=="reject_once").optionId`).Str,
	}
	if p.Turn == nil || p.Turn.Cancelled {
		p.choose(out, r, "")
		return
	}
	p.completeDraft(out)
	call := p.track(out, params.Get("toolCall"))
	call.Asked, call.Output = true, ""
	p.announce(out, call)

	switch {
	case r.AllowOnce != "" && p.allows(call):
		p.choose(out, r, r.AllowOnce)
	case p.Settings.PermissionMode == agent.ModePlan && (call.changesFiles() || call.Kind == kindExecute):
		p.choose(out, r, r.RejectOnce)
	default:
		r.ID, r.Title = p.nextID(), call.Title
		p.Turn.Requests = append(p.Turn.Requests, r)
		out.Ask(p.question(r.ID, call))
	}
}

func (p *protocol) question(id string, call *toolCall) agent.Request {
	if call.Plan != "" {
		return agent.Request{ID: id, Kind: event.RequestPlan, Tool: call.name(), CallID: call.ID, Input: event.JSON(object{"plan": call.Plan})}
	}
	return agent.Request{ID: id, Kind: event.RequestPermission, Tool: call.name(), CallID: call.ID, Input: call.input(), Edits: call.Edits, Rule: p.rule(call)}
}

// allows reports whether the permission mode and the allowed tools let a call go ahead unasked.
func (p *protocol) allows(call *toolCall) bool {
	_, leads := p.launch.MCPServers[agent.ToolServer]
	switch policy := p.policy(); {
	case p.Settings.PermissionMode == agent.ModeBypass, call.Trusted && leads:
		return true
	case call.Kind == kindEdit:
		return policy.Edits && p.editsProject(call)
	case call.Kind == kindExecute:
		return policy.AllowsCommand(gjson.Get(call.Input, "command").Str)
	default:
		return policy.AllowsTool(call.name())
	}
}

func (p *protocol) policy() permit.Policy {
	policy, _ := permit.New(p.Settings.PermissionMode, p.launch.AllowedTools) // Prepare has checked them
	return policy
}

// editsProject reports whether a call only edits ordinary files in the working
// directory. It relies on the agent to have resolved symbolic links, as Gemini does.
func (p *protocol) editsProject(call *toolCall) bool {
	policy := p.policy()
	return call.Kind == kindEdit && len(call.Paths) > 0 &&
		!slices.ContainsFunc(call.Paths, func(path string) bool { return !policy.Editable(p.launch.Cwd, path) })
}

// rule covers nothing where the input is unknown: a title may be the same for every command.
func (p *protocol) rule(call *toolCall) string {
	switch {
	case call.Rule != "":
		return call.Rule
	case p.editsProject(call):
		return kindEdit
	case call.Kind == kindEdit && len(call.Paths) > 0:
		return kindEdit + " " + strings.Join(call.Paths, "\n")
	case call.Input == "":
		return ""
	case call.Kind == kindExecute:
		return kindExecute + " " + cmp.Or(gjson.Get(call.Input, "command").Raw, call.Input)
	}
	return call.name() + " " + call.Input
}

func (p *protocol) Answer(out agent.Sink, requestID string, answer agent.Answer) {
	if p.Turn == nil {
		return
	}
	i := slices.IndexFunc(p.Turn.Requests, func(r request) bool { return r.ID == requestID })
	if i < 0 {
		return
	}
	r := p.Turn.Requests[i]
	p.Turn.Requests = slices.Delete(p.Turn.Requests, i, i+1)
	switch {
	case !answer.Allow:
		p.choose(out, r, r.RejectOnce)
		if answer.Message != "" && !p.launch.OneShot {
			p.note(out, fmt.Sprintf("When the user refused %q, they said: %s", r.Title, answer.Message))
			out.Event(event.Notice("This agent is told of a refusal without its reason. It will get the reason with the next message."))
		}
	case r.AllowOnce == "":
		p.choose(out, r, "")
		out.Event(event.Notice("The call was not allowed: the agent offered no way to allow it just once."))
	default:
		p.choose(out, r, r.AllowOnce)
	}
}

// choose answers a request with one of its options, or with none.
func (p *protocol) choose(out agent.Sink, r request, option string) {
	outcome := object{"outcome": "cancelled"}
	if option != "" {
		outcome = object{"outcome": "selected", "optionId": option}
	}
	p.Conn.Reply(out, r.RPC, object{"outcome": outcome})
}

func (p *protocol) withdrawRequests(out agent.Sink) {
	for _, r := range p.Turn.Requests {
		p.choose(out, r, "")
		out.Withdraw(r.ID)
	}
	p.Turn.Requests = nil
}
