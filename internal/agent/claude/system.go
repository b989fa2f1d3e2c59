package claude

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/event"
)

// loginAttempts is how often refused credentials are tried. The CLI may renew a
// token on its first retry, but would go on for three minutes.
const loginAttempts = 3

// system handles a system frame. Most subtypes are bookkeeping, and each version adds more.
func (p *protocol) system(out agent.Sink, frame gjson.Result) {
	switch frame.Get("subtype").Str {
	case "init":
		p.init(out, frame)
	case "session_state_changed":
		p.SendsStates = true
		if frame.Get("state").Str == "idle" {
			p.idle(out)
		}
	case "status":
		p.status(out, frame)
	case "background_tasks_changed":
		p.tasksChanged(out, frame.Get("tasks").Array())
	case "task_started":
		p.taskStarted(frame)
	case "task_notification":
		p.taskEnded(out, frame)
	case "api_retry":
		p.retry(out, frame)
	case "compact_boundary":
		out.Event(event.Divider(event.DividerCompacted))
		p.fill(out, frame.Get("compact_metadata.post_tokens").Int())
		p.forgetTimers(out, lostByCompacting)
	case "model_fallback", "model_refusal_fallback":
		notify(out, cmp.Or(frame.Get("content").Str, "Claude Code fell back to "+cmp.Or(frame.Get("fallback_model").Str, "another model")+"."))
	case "informational":
		p.inform(out, frame)
	case "hook_response":
		p.hookEnded(out, frame)
	case "local_command_output":
		notify(out, frame.Get("content").Str)
	case "notification":
		if priority := frame.Get("priority").Str; priority == "high" || priority == "immediate" {
			notify(out, frame.Get("text").Str)
		}
	case "commands_changed":
		p.offer(out, frame.Get("commands"))
	case "session_writes_lost":
		notify(out, "The disk is full, and Claude Code could not save all of its conversation or settings.")
	}
}

// notify gives a notice, unless there is nothing to say.
func notify(out agent.Sink, text string) {
	if text != "" {
		out.Event(event.Notice(text))
	}
}

func (p *protocol) inform(out agent.Sink, frame gjson.Result) {
	content := frame.Get("content").Str
	if frame.Get("prevent_continuation").Bool() {
		content, _, _ = strings.Cut(content, "\nOriginal prompt: ")
		content = strings.TrimSpace(content)
		p.Turn.HookSaid = strings.Clone(event.Clip(content, maxCause))
	}
	if !frame.Get("isMeta").Bool() {
		notify(out, content)
	}
}

// hookEnded shows why one of the user's hooks stops the turn. For a prompt's hook, the CLI says so itself.
func (p *protocol) hookEnded(out agent.Sink, frame gjson.Result) {
	name, said := frame.Get("hook_event").Str, gjson.Parse(frame.Get("stdout").Str)
	if !p.Turn.Running || name == "UserPromptSubmit" || said.Get("continue").Type != gjson.False {
		return
	}
	p.Turn.HookSaid = "A " + name + " hook stopped the turn: " + event.Clip(cmp.Or(said.Get("stopReason").Str, "it gave no reason."), maxCause)
	notify(out, p.Turn.HookSaid)
}

// init handles the frame that opens every turn.
func (p *protocol) init(out agent.Sink, frame gjson.Result) {
	id := strings.Clone(frame.Get("session_id").Str)
	if p.Resuming != "" && id != "" && !strings.EqualFold(id, p.Resuming) {
		p.reject(out)
		return
	}
	if id != "" {
		out.Session(id)
	}
	if !p.Greeted {
		p.learnVersion(out, frame.Get("claude_code_version").Str)
		p.resumeTimers(out)
		if p.OneShot && len(frame.Get("mcp_servers").Array()) == 0 {
			out.CloseInput() // nothing can ask a question, which would need an answer
		}
		for _, server := range frame.Get("mcp_servers").Array() {
			if server.Get("status").Str == "failed" {
				out.Event(event.Notice(fmt.Sprintf("Claude Code could not connect to the MCP server %q.", server.Get("name").Str)))
			}
		}
	}
	if chose := p.Settings.Model != ""; chose != p.Memo.ChoseModel {
		p.Memo.ChoseModel = chose
		p.remember(out)
	}
	p.Greeted = true
	p.working(out)
}

func (p *protocol) status(out agent.Sink, frame gjson.Result) {
	if frame.Get("compact_result").Str == "failed" {
		out.Event(event.Notice(strings.TrimSpace("The conversation could not be compacted. " + frame.Get("compact_error").Str)))
	}
	name := frame.Get("permissionMode").Str
	if name == "" || name == modeName(p.Settings.PermissionMode) || p.Switching > 0 {
		return
	}
	for _, mode := range (Driver{}).Capabilities().PermissionModes {
		if name == modeName(mode) {
			p.Settings.PermissionMode = mode
			p.fitRulesToMode(out)
			out.ModeChanged(mode)
			return
		}
	}
	// It has entered a mode that Belay could not show.
	p.request(out, object{"subtype": "set_permission_mode", "mode": modeName(agent.ModeDefault)})
}

// cleared handles /clear, after which the next init frame has a new id.
func (p *protocol) cleared(out agent.Sink) {
	p.Resuming, p.Memo.Totals = "", &totals{}
	out.Event(event.Divider(event.DividerCleared))
	p.fill(out, 0)
	p.forgetTimers(out, lostByClearing)
	if len(p.Memo.Todos) > 0 {
		p.setTodos(out, nil)
	}
}

func (p *protocol) retry(out agent.Sink, frame gjson.Result) {
	p.discardItems(out)
	cause, attempt := frame.Get("error").Str, frame.Get("attempt").Int()
	if cause == "authentication_failed" && attempt >= loginAttempts && !p.Turn.LoggedOut {
		p.Turn.LoggedOut = true
		if p.OneShot {
			p.Pending = nil
			p.end(out, agent.TurnEnd{Result: p.outcome(frame, true)})
		} else {
			p.request(out, object{"subtype": "interrupt"})
		}
		return
	}

	what := "The connection to the model failed"
	if status := frame.Get("error_status").Int(); status != 0 {
		what = fmt.Sprintf("The model's API answered %d (%s)", status, strings.ReplaceAll(cause, "_", " "))
	}
	delay := time.Duration(frame.Get("retry_delay_ms").Int()) * time.Millisecond
	reason := event.Reason{
		Code:    event.ReasonRetrying,
		Message: fmt.Sprintf("%s. Retry %d of %d in %s.", what, attempt, frame.Get("max_retries").Int(), delay.Round(100*time.Millisecond)),
		Until:   new(time.Now().Add(delay).UTC()),
	}
	if cause == "rate_limit" {
		reason.Code = event.ReasonRateLimited
	}
	out.Event(event.Notice(reason.Message))
	if p.inTurn() { // and not a background subagent's
		out.Delayed(reason)
	}
}
