package claude

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/event"
)

const loginAdvice = "Claude Code is not logged in. Run `claude` in a terminal and use /login, or give Belay ANTHROPIC_API_KEY."

// turn is what is known of the turn under way. The CLI's turns do not match
// messages one to one: one may cover several, or none.
type turn struct {
	Running    bool `json:"Running"` // the CLI has begun it, and owes a result
	Cancelling bool `json:"Cancelling"`
	// Text and Thinking are the items that are being streamed.
	Text     string `json:"Text"`
	Thinking string `json:"Thinking"`
	// APIError is the CLI's name for the latest failure of the model's API.
	APIError    string `json:"APIError"`
	LimitResets int64  `json:"LimitResets"` // Unix time
	LoggedOut   bool   `json:"LoggedOut"`   // it was interrupted because its credentials are refused
}

// tasks counts the CLI's background commands and subagents.
type tasks struct {
	Running int `json:"Running"`
	// Finished says that one has ended, and the CLI may yet start a turn to tell the model.
	Finished bool `json:"Finished"`
	Ever     bool `json:"Ever"`
}

func (p *protocol) inTurn() bool { return p.Turn.Running || len(p.Pending) > 0 }

// working notes a sign of the main conversation, which may be the first of a turn that nobody asked for.
func (p *protocol) working(out agent.Sink) {
	if p.Turn.Running {
		return
	}
	if len(p.Pending) == 0 {
		out.BeginTurn()
		p.setTasks(out, p.Tasks.Running, false)
	}
	p.Turn.Running = true
}

func (p *protocol) setTasks(out agent.Sink, running int, finished bool) {
	if running == p.Tasks.Running && finished == p.Tasks.Finished {
		return
	}
	p.Tasks = tasks{Running: running, Finished: finished, Ever: true}
	if finished {
		running++
	}
	out.Background(running)
}

// idle handles the CLI's word that it has nothing left to do.
func (p *protocol) idle(out agent.Sink) {
	if p.Turn.Running && p.Held == nil {
		p.loseResult(out)
	}
	p.setTasks(out, p.Tasks.Running, false)
}

func (p *protocol) loseResult(out agent.Sink) {
	p.cover(out, gjson.Result{})
	p.Held = nil
	p.end(out, agent.TurnEnd{Result: event.Failed(event.CodeOutputLost, "Claude Code finished the turn, but its result could not be read.")})
}

func (p *protocol) result(out agent.Sink, frame gjson.Result) {
	failed := frame.Get("is_error").Bool() || frame.Get("subtype").Str != "success"
	if failed && p.Resuming != "" {
		if frame.Get("startup_failure_reason").Str == "resume_target_not_found" {
			p.reject(out)
		}
		if p.Rejected || p.rejects(out, frame.Get("errors").Raw+frame.Get("result").Str) {
			return
		}
	}
	covered, spend := p.cover(out, frame), p.spend(out, frame)
	empty := !failed && covered == 0 && len(spend) == 0 && frame.Get("num_turns").Raw == "0"
	if empty && (len(p.Pending) > 0 || p.Turn.Cancelling) {
		// After a resume, the CLI notes lost background tasks in a turn of no content.
		if p.Turn.Running = false; len(p.Pending) == 0 {
			p.end(out, agent.TurnEnd{Result: agent.Cancelled(), Spend: event.Spend{}})
		}
		return
	}

	end := agent.TurnEnd{Result: p.outcome(frame, failed), Spend: spend}
	if p.OneShot {
		end.Denied = denials(frame)
		end = p.afterHeld(end)
	}
	switch {
	case failed && p.Resuming != "" && !p.Greeted:
		p.Held = &end // it failed to start, and stderr may yet say that the resume was why
	case p.OneShot && p.Tasks.Ever:
		p.Held, p.Turn = &end, turn{} // each background task brings another result
		p.Meter.Seen = end.Spend
		out.Spent(end.Spend)
	default:
		p.Resuming = ""
		p.end(out, end)
	}
}

// afterHeld adds a run's earlier results to its latest.
func (p *protocol) afterHeld(end agent.TurnEnd) agent.TurnEnd {
	if held := p.Held; held != nil {
		end.Spend = sum(held.Spend, end.Spend)
		end.Denied = slices.Concat(held.Denied, end.Denied)
		if len(end.Output) == 0 {
			end.Output = held.Output
		}
		p.Held = nil
	}
	return end
}

func (p *protocol) end(out agent.Sink, end agent.TurnEnd) {
	for _, m := range p.Pending {
		end.Unanswered = append(end.Unanswered, m.ID)
	}
	if p.Schema && end.Status == event.StatusOK && len(end.Output) == 0 {
		end.Status, end.Error = event.StatusError, &event.Error{Code: event.CodeModelError, Message: "The model gave no output that fits json_schema."}
	}
	if !p.SendsStates {
		p.setTasks(out, p.Tasks.Running, false)
	}
	p.Turn = turn{Cancelling: p.Turn.Cancelling && len(p.Pending) > 0}
	p.Meter.Seen, p.Meter.Counted = nil, nil
	out.EndTurn(end)
}

func (p *protocol) outcome(frame gjson.Result, failed bool) event.Result {
	switch {
	case p.Turn.LoggedOut:
		return event.Failed(event.CodeNotLoggedIn, "%s The API refuses its credentials.", loginAdvice)
	case strings.HasPrefix(frame.Get("terminal_reason").Str, "aborted"), failed && p.Turn.Cancelling:
		return agent.Cancelled()
	case failed:
		return p.failure(frame)
	}
	result := event.Result{Status: event.StatusOK, Text: strings.Clone(frame.Get("result").Str)}
	if output := frame.Get("structured_output"); output.Exists() {
		result.Output = json.RawMessage(output.Raw)
	}
	return result
}

func (p *protocol) failure(frame gjson.Result) event.Result {
	var causes []string
	for _, cause := range frame.Get("errors").Array() {
		causes = append(causes, cause.String())
	}
	subtype, status := frame.Get("subtype").Str, frame.Get("api_error_status").Int()
	words := event.Clip(cmp.Or(strings.Join(causes, "\n"), frame.Get("result").Str, "Claude Code reported a failure: "+subtype), 4<<10)
	switch {
	case p.Turn.APIError == "authentication_failed", status == 401, strings.HasPrefix(words, "Not logged in"):
		return event.Failed(event.CodeNotLoggedIn, "%s It said: %s", loginAdvice, words)
	case p.Turn.APIError == "rate_limit", status == 429:
		result := event.Failed(event.CodeRateLimited, "%s", words)
		result.Error.Until = unixTime(p.Turn.LimitResets)
		return result
	case p.Turn.APIError == "billing_error", subtype == "error_max_budget_usd":
		return event.Failed(event.CodeBudget, "%s", words)
	case frame.Get("startup_failure_reason").Exists():
		return event.Failed(event.CodeCrashed, "Claude Code could not start: %s", words)
	}
	return event.Failed(event.CodeModelError, "%s", words)
}

func denials(result gjson.Result) []event.Denial {
	var denied []event.Denial
	for _, d := range result.Get("permission_denials").Array() {
		denied = append(denied, event.Denial{Tool: d.Get("tool_name").Str, Input: rawJSON(d.Get("tool_input"))})
	}
	return denied
}

// unixTime returns nil for a time that is unknown, or that no limit lasts until.
func unixTime(seconds int64) *time.Time {
	if seconds <= 0 || seconds > 1<<35 {
		return nil
	}
	return new(time.Unix(seconds, 0).UTC())
}
