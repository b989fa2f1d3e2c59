package acp

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/agent/permit"
	"github.com/belay/belay/internal/event"
)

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
	if p.Dialect.asksForLink(p, params.Get("toolCall")) {
		p.choose(out, r, r.AllowOnce)
		return
	}
	p.completeDraft(out)
	call := p.track(out, params.Get("toolCall"))
	call.Asked, call.Output = true, ""
	p.announce(out, call)
	if p.editsProject(call) { // some agents, such as opencode, report a path as the model wrote it
		call.Linked = out.Linked(permit.Steps(p.launch.Cwd, call.Paths))
	}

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
		r := agent.Request{ID: id, Kind: event.RequestPlan, Tool: call.name(), CallID: call.ID, Input: event.JSON(object{"plan": call.Plan})}
		r.ToolKind, r.Subject = call.neutral()
		return r
	}
	r := agent.Request{ID: id, Kind: event.RequestPermission, Tool: call.name(), CallID: call.ID, Input: call.input(), Edits: call.Edits}
	r.ToolKind, r.Subject = call.neutral()
	r.Rule, r.Covers = p.rule(call)
	return r
}

// allows reports whether the permission mode and the allowed tools let a call go ahead unasked.
func (p *protocol) allows(call *toolCall) bool {
	_, leads := p.launch.MCPServers[agent.ToolServer]
	switch policy := p.policy(); {
	case p.Settings.PermissionMode == agent.ModeBypass, call.Trusted && leads, p.readsAttachments(call):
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
	policy.Attachments = p.launch.AttachmentsDir
	return policy
}

func (p *protocol) readsAttachments(call *toolCall) bool {
	policy := p.policy()
	return (call.Does == kindRead || call.Does == kindSearch) && len(call.Paths) > 0 &&
		!slices.ContainsFunc(call.Paths, func(path string) bool { return !policy.Attached(path) })
}

// editsProject reports whether a call only edits ordinary files in the working directory.
func (p *protocol) editsProject(call *toolCall) bool {
	policy := p.policy()
	return call.Kind == kindEdit && len(call.Paths) > 0 && !call.Linked &&
		!slices.ContainsFunc(call.Paths, func(path string) bool { return !policy.Editable(p.launch.Cwd, path) })
}

// rule covers nothing where the input is unknown: a title may be the same for every command.
func (p *protocol) rule(call *toolCall) (rule, covers string) {
	kind, subject := call.neutral()
	switch {
	case call.Rule == call.name():
		rule, subject = call.Rule, ""
	case call.Rule != "":
		rule = call.Rule
	case p.editsProject(call):
		rule, subject = kindEdit, ""
	case call.Kind == kindEdit && len(call.Paths) > 0:
		rule = kindEdit + " " + strings.Join(call.Paths, "\n")
	case call.Input == "":
		return "", ""
	case call.Kind == kindExecute:
		rule = kindExecute + " " + cmp.Or(gjson.Get(call.Input, "command").Raw, call.Input)
		subject = cmp.Or(call.command(), call.Input)
	default:
		rule = call.name() + " " + call.Input
		if kind == event.ToolOther || subject == "" {
			subject = call.Input
		}
	}
	return rule, agent.Covering(kind, call.name(), subject)
}
