package claude

import (
	"maps"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/event"
)

// turn is what is known of the turn under way. The CLI's turns do not match
// messages one to one: one may cover several, or none.
type turn struct {
	Running    bool `json:"Running"` // the CLI has begun it, and owes a result
	Cancelling bool `json:"Cancelling"`
	// Text and Thinking are the items that are being streamed.
	Text     string `json:"Text"`
	Thinking string `json:"Thinking"`
	Answer   answer `json:"Answer,omitzero"`
	Model    string `json:"Model,omitempty"` // of the latest reply
	// HookSaid is the reason that a hook gave for stopping it.
	HookSaid string `json:"HookSaid,omitempty"`
	// APIError is the CLI's name for the latest failure of the model's API.
	APIError    string `json:"APIError"`
	LimitResets int64  `json:"LimitResets"` // Unix time
	LimitModel  string `json:"LimitModel,omitempty"`
	LoggedOut   bool   `json:"LoggedOut"` // it was interrupted because its credentials are refused
}

// answer gathers an answer that met the limit on a reply's length. The model then goes
// on in another reply, and the CLI's result holds only the last.
type answer struct {
	Streaming bool   `json:"Streaming"`
	Latest    string `json:"Latest"`  // the last text of the reply that is streaming
	Earlier   string `json:"Earlier"` // the parts before the last
	Cut       bool   `json:"Cut"`     // the last whole reply met the limit
}

func (a *answer) beginReply() {
	a.Streaming, a.Latest = true, ""
	if !a.Cut {
		a.Earlier = ""
	}
}

func (a *answer) endReply(stopReason string) {
	a.Cut = stopReason == "max_tokens"
	if a.Cut {
		a.Earlier += a.Latest
	}
	a.Streaming, a.Latest = false, ""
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
		if !p.Tasks.Finished {
			p.guessTimer(out)
		}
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
	p.settleJobs(out)
	p.takeBack(out)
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
	empty := !failed && len(covered) == 0 && len(spend) == 0 && frame.Get("num_turns").Raw == "0"
	if empty && (len(p.Pending) > 0 || p.Turn.Cancelling) {
		// After a resume, the CLI notes lost background tasks in a turn of no content.
		p.Turn.Running = false
		if len(p.Pending) == 0 {
			p.end(out, agent.TurnEnd{Result: agent.Cancelled(), Spend: event.Spend{}})
		}
		return
	}

	end := agent.TurnEnd{Result: p.outcome(frame, failed), Spend: spend, Model: p.Turn.Model}
	if p.sendFallback(out, frame, end, covered) {
		return
	}
	if p.OneShot {
		out.CloseInput()
		end.Denied = denials(frame)
		end = p.afterHeld(end)
	}
	switch {
	case failed && p.Resuming != "" && !p.Greeted:
		p.Held = &end // it failed to start, and stderr may yet say that the resume was why
	case p.OneShot && p.Tasks.Ever:
		p.Held, p.Turn = &end, turn{} // each background task brings another result
		p.Meter.Seen = maps.Clone(end.Spend)
		out.Spent(end.Spend)
	default:
		p.Resuming = ""
		p.end(out, end)
		if len(covered) > 0 {
			p.noteOverflow(out, end, covered[0])
		}
	}
}

// afterHeld adds a run's earlier results to its latest.
func (p *protocol) afterHeld(end agent.TurnEnd) agent.TurnEnd {
	if held := p.Held; held != nil {
		end.Spend = held.Spend.Plus(end.Spend)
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
