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
		running := 0
		for _, task := range frame.Get("tasks").Array() {
			if !task.Get("ambient").Bool() {
				running++
			}
		}
		p.setTasks(out, running, p.Tasks.Finished || running < p.Tasks.Running)
	case "api_retry":
		p.retry(out, frame)
	case "compact_boundary":
		out.Event(event.Divider(event.DividerCompacted))
		p.fill(out, frame.Get("compact_metadata.post_tokens").Int())
	case "model_fallback":
		out.Event(event.Notice(cmp.Or(frame.Get("content").Str, "Claude Code fell back to another model.")))
	case "informational":
		if content := frame.Get("content").Str; content != "" && !frame.Get("isMeta").Bool() {
			out.Event(event.Notice(content))
		}
	}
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
	if name == "" || name == modeName(p.Settings.PermissionMode) {
		return
	}
	for _, mode := range (Driver{}).Capabilities().PermissionModes {
		if name == modeName(mode) {
			p.Settings.PermissionMode = mode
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

// rateLimit handles a subscription's report, which also comes when all is well.
func (p *protocol) rateLimit(out agent.Sink, info gjson.Result) {
	resets := info.Get("resetsAt").Int()
	limit := strings.ReplaceAll(cmp.Or(info.Get("rateLimitType").Str, "usage"), "_", " ")
	var text string
	switch info.Get("status").Str {
	case "rejected":
		p.Turn.LimitResets = resets
		text = "The " + limit + " limit has been reached."
	case "allowed_warning":
		text = "The " + limit + " limit is near."
	default:
		return
	}
	if until := unixTime(resets); until != nil {
		text += " It resets at " + until.Format(time.RFC3339) + "."
	}
	out.Event(event.Notice(text))
}
