package codex

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/agent/jsonrpc"
	"github.com/belay/belay/internal/agent/permit"
	"github.com/belay/belay/internal/agent/wire"
	"github.com/belay/belay/internal/event"
)

// What Codex asks of its client.
const (
	askCommand     = "item/commandExecution/requestApproval"
	askPatch       = "item/fileChange/requestApproval"
	askPermissions = "item/permissions/requestApproval"
	askQuestions   = "item/tool/requestUserInput"
	askMCP         = "mcpServer/elicitation/request"
)

// request is a call from Codex that has no reply yet.
type request struct {
	Method string `json:"Method"`
	Params string `json:"Params"` // JSON
	// Permission marks one for a permission that a person has been asked to give.
	Permission bool `json:"Permission,omitempty"`
}

func (p *protocol) request(out agent.Sink, message jsonrpc.Message) {
	id, params := message.ID, message.Params
	p.Requests[id] = request{Method: message.Method, Params: params.Raw}
	switch message.Method {
	case askCommand:
		p.askCommand(out, id, params)
	case askPatch:
		p.askPatch(out, id, params)
	case askMCP:
		p.askMCP(out, id, params)
	case askPermissions:
		p.decide(out, false, agent.Request{
			ID: id, Tool: "request_permissions", CallID: params.Get("itemId").Str, Input: wire.Input(params.Get("{reason,permissions}")),
		})
	case askQuestions:
		out.Ask(agent.Request{
			ID: id, Kind: event.RequestQuestion, Tool: "request_user_input", CallID: params.Get("itemId").Str,
			Input: wire.Input(params.Get(`{"questions":questions.#.{question,header,options}}`)),
		})
	default:
		delete(p.Requests, id)
		p.Conn.Refuse(out, id, jsonrpc.CodeMethodNotFound, "Belay does not implement "+message.Method)
	}
}

func (p *protocol) policy() permit.Policy {
	policy, _ := permit.New(p.Settings.PermissionMode, p.launch.AllowedTools) // Prepare has checked them
	policy.Attachments = p.launch.AttachmentsDir
	return policy
}

// decide answers a request that the mode settles, and gives any other to a person.
func (p *protocol) decide(out agent.Sink, allowed bool, r agent.Request) {
	switch mode := p.Settings.PermissionMode; {
	case allowed || mode == agent.ModeBypass:
		p.Answer(out, r.ID, agent.Answer{Allow: true})
	case mode == agent.ModePlan:
		p.Answer(out, r.ID, agent.Answer{})
	default:
		r.Kind = event.RequestPermission
		r.ToolKind, r.Subject = tools.Describe(r.Tool, r.Input)
		open := p.Requests[r.ID]
		open.Permission = true
		p.Requests[r.ID] = open
		out.Ask(r)
	}
}

// SwitchMode implements agent.ModeSwitcher. Except in bypass, Codex leaves every command and edit to decide.
func (p *protocol) SwitchMode(out agent.Sink, mode agent.Mode) bool {
	if p.Settings.PermissionMode == agent.ModeBypass {
		return false
	}
	p.Settings.PermissionMode = mode
	for _, id := range slices.Sorted(maps.Keys(p.Requests)) {
		if mode == agent.ModePlan && p.Requests[id].Permission {
			p.Answer(out, id, agent.Answer{})
			out.Withdraw(id)
		}
	}
	return true
}

func (p *protocol) askCommand(out agent.Sink, id string, params gjson.Result) {
	script, plain := scriptOf(params.Get("command").Str)
	input := object{"command": script}
	r := agent.Request{ID: id, Tool: shellTool, CallID: params.Get("itemId").Str, Rule: "command " + script}
	r.Covers = agent.Covering(event.ToolCommand, r.Tool, script)
	cwd := cmp.Or(params.Get("cwd").Str, p.Cwd)
	if cwd != p.Cwd {
		input["cwd"], r.Rule = cwd, r.Rule+"\x00"+cwd
		r.Covers = agent.Covering(event.ToolCommand, r.Tool, script+" (in "+cwd+")")
	}
	if reason := params.Get("reason").Str; reason != "" {
		input["reason"] = reason
	}
	for _, key := range []string{"networkApprovalContext", "additionalPermissions"} {
		if more := params.Get(key); more.IsObject() {
			input[key], plain, r.Rule, r.Covers = wire.Input(more), false, "", ""
		}
	}
	if kind := cmp.Or(params.Get("kind").Str, "command"); kind != "command" { // such as typing into one that runs
		input["kind"], plain, r.Rule, r.Covers = kind, false, "", ""
	}
	r.Input = event.JSON(input)
	policy := p.policy()
	p.decide(out, plain && (policy.AllowsCommand(script) || cwd == p.Cwd && policy.OnlyReads(script)), r)
}

func (p *protocol) changes(params gjson.Result) gjson.Result {
	return gjson.Parse(p.Calls[params.Get("itemId").Str].Changes)
}

// inspectFiles prints the files before "--", with a NUL after each, and fails if one of those after it is a symbolic link.
const inspectFiles = `
while [ "$1" != -- ]; do
	[ ! -f "$1" ] || head -c 1048576 "$1" | tr -d '\000'
	printf '\000'
	shift
done
for file; do [ ! -L "$file" ] || exit 1; done`

// askPatch first has Codex look at what a patch does not tell: what an added file would replace, and whether
// a symbolic link leads out of the working directory. Its own call for that takes a dangling link for no file.
func (p *protocol) askPatch(out agent.Sink, id string, params gjson.Result) {
	argv, changes := []string{"/bin/sh", "-c", inspectFiles, "sh"}, p.changes(params)
	argv = append(argv, pathsOf(changes.Get(`#(kind.type=="add")#`))...)
	argv = append(argv, "--")
	argv = append(argv, permit.Steps(p.Cwd, pathsOf(changes))...)
	check := p.Conn.Call(out, "command/exec", object{"command": argv, "sandboxPolicy": object{"type": "dangerFullAccess"}})
	p.Waiting[check] = id
}

// decidePatch takes the result of inspectFiles.
func (p *protocol) decidePatch(out agent.Sink, id string, inspected gjson.Result) {
	params, policy := gjson.Parse(p.Requests[id].Params), p.policy()
	changes := p.changes(params)
	paths := pathsOf(changes)
	r := agent.Request{ID: id, Tool: patchTool, CallID: params.Get("itemId").Str, Input: patchInput(paths), Edits: editsOf(changes)}
	replaced := inspected.Get("stdout").Str
	for i, change := range changes.Array() {
		if change.Get("kind.type").Str == "add" {
			r.Edits[i].Old, replaced, _ = strings.Cut(replaced, "\x00")
		}
	}
	inside := inspected.Get("exitCode").Raw == "0" && len(paths) > 0 &&
		!slices.ContainsFunc(paths, func(file string) bool { return !policy.Editable(p.Cwd, file) })
	if inside {
		r.Rule, r.Covers = "edits", agent.Covering(event.ToolEdit, r.Tool, "")
	} else if len(paths) > 0 {
		r.Rule, r.Covers = "edit "+strings.Join(paths, "\x00"), agent.Covering(event.ToolEdit, r.Tool, strings.Join(paths, ", "))
	}
	p.decide(out, inside && policy.Edits, r)
}

func elicitation(params gjson.Result) wire.Elicitation {
	return wire.Elicitation{
		Server: params.Get("serverName").Str, Message: params.Get("message").Str,
		URL: params.Get("url").Str, Schema: params.Get("requestedSchema"),
	}
}

func (p *protocol) askMCP(out agent.Sink, id string, params gjson.Result) {
	server, meta := params.Get("serverName").Str, params.Get("_meta")
	callID := ""
	for _, item := range slices.Sorted(maps.Keys(p.Calls)) { // Codex does not say which call it is
		if p.Calls[item].Server == server {
			callID = item
		}
	}
	if meta.Get("codex_approval_kind").Str != "mcp_tool_call" { // the server's own question, which no mode settles
		r := elicitation(params).Request(id)
		r.CallID = callID
		out.Ask(r)
		return
	}
	tool := mcpName(server, meta.Get("tool_name").Str)
	r := agent.Request{ID: id, Tool: tool, CallID: callID, Input: wire.Input(meta.Get("tool_params")), Rule: "tool " + tool}
	r.Covers = agent.Covering(event.ToolOther, tool, "")
	p.decide(out, p.policy().AllowsTool(tool), r)
}

func (p *protocol) Answer(out agent.Sink, requestID string, answer agent.Answer) {
	r, open := p.Requests[requestID]
	if !open {
		return
	}
	delete(p.Requests, requestID)
	params := gjson.Parse(r.Params)
	if r.Method == asyncQuestions {
		p.answerAsync(out, requestID, params, answer)
		return
	}
	p.remark(out, params, answer)
	p.Conn.Reply(out, requestID, reply(r.Method, params, answer))
}

// remark tells the model what a person said with an answer, for which a reply has no room.
func (p *protocol) remark(out agent.Sink, params gjson.Result, answer agent.Answer) {
	tag := "denial_reason"
	if answer.Allow {
		tag = "approval_note"
	}
	if answer.Message != "" {
		p.inject(out, params.Get("threadId").Str, "user", "<"+tag+">"+answer.Message+"</"+tag+">")
	}
}

func reply(method string, params gjson.Result, answer agent.Answer) object {
	verdict, granted := "decline", json.RawMessage("{}")
	if answer.Allow {
		verdict, granted = "accept", wire.Input(params.Get("permissions"))
	}
	switch method {
	case askMCP:
		return elicitation(params).Reply(answer)
	case askPermissions:
		return object{"permissions": granted, "scope": "turn"}
	case askQuestions:
		answers := object{}
		for _, question := range params.Get("questions").Array() {
			if text, answered := answer.Answers[question.Get("question").Str]; answered {
				answers[question.Get("id").Str] = object{"answers": []string{text}}
			}
		}
		return object{"answers": answers}
	}
	return object{"decision": verdict}
}

func (p *protocol) withdraw(out agent.Sink, id string) {
	if _, open := p.Requests[id]; open {
		delete(p.Requests, id)
		out.Withdraw(id)
	}
}
