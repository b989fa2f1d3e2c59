package claude

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/event"
)

// timer is a wake-up or a scheduled job that has yet to fire, or that fires again and again.
type timer struct {
	ID          string `json:"ID"`
	Description string `json:"Description"`
	Wakeup      bool   `json:"Wakeup,omitempty"` // there is at most one, and the CLI gives it no id
	Recurring   bool   `json:"Recurring,omitempty"`
	Durable     bool   `json:"Durable,omitempty"` // the CLI keeps it in the project, and not in the conversation
	Due         int64  `json:"Due,omitempty"`     // Unix milliseconds; an older CLI does not say
	// Stopping says that the model has been told to cancel it, and has not yet begun to.
	Stopping bool `json:"Stopping,omitempty"`
}

func (t timer) report(out agent.Sink, status string) {
	out.Task(agent.Task{Task: event.Task{ID: t.ID, Kind: event.TaskTimer, Description: t.Description, Status: status}})
}

func isWakeup(t timer) bool { return t.Wakeup }

// timerSubject words a call of a scheduling tool.
func timerSubject(tool string, input gjson.Result) string {
	switch {
	case tool == "CronList":
		return "List those that are set"
	case tool == "CronDelete":
		return "Cancel " + input.Get("id").Str
	case input.Get("stop").Bool():
		return "Cancel the wake-up"
	default:
		return "Set: " + cmp.Or(input.Get("reason").Str, input.Get("prompt").Str)
	}
}

// changeTimers follows a call of a scheduling tool that has succeeded.
func (p *protocol) changeTimers(out agent.Sink, tool string, input, result gjson.Result) {
	switch tool {
	case "ScheduleWakeup":
		p.endTimers(out, event.TaskStopped, isWakeup)
		if due := result.Get("scheduledFor").Int(); due > 0 && !result.Get("stopped").Bool() {
			when := "At " + time.UnixMilli(due).UTC().Format("15:04 MST")
			p.addTimer(out, timer{ID: p.nextID("wakeup"), Wakeup: true, Due: due}, when, cmp.Or(input.Get("reason").Str, input.Get("prompt").Str))
		}
	case "CronCreate":
		made := timer{
			ID: strings.Clone(result.Get("id").Str), Due: result.Get("nextFireAt").Int(),
			Recurring: result.Get("recurring").Bool(), Durable: result.Get("durable").Bool(),
		}
		p.addTimer(out, made, result.Get("humanSchedule").Str, input.Get("prompt").Str)
	case "CronDelete":
		p.endTimers(out, event.TaskStopped, func(t timer) bool { return t.ID == input.Get("id").Str })
	case "CronList":
		p.endTimers(out, event.TaskCompleted, func(t timer) bool {
			return !t.Wakeup && !slices.ContainsFunc(result.Get("jobs.#.id").Array(), func(id gjson.Result) bool { return id.Str == t.ID })
		})
	}
}

func (p *protocol) addTimer(out agent.Sink, t timer, when, what string) {
	if p.OneShot {
		return // it ends with its one turn
	}
	t.Description = event.Headline(when+": "+what, maxDescription)
	p.Timers = append(p.Timers, t)
	t.report(out, event.TaskPending)
	if t.Recurring {
		p.Memo.Recurring = append(p.Memo.Recurring, t)
		p.remember(out)
	}
}

// forgetTimers notes that the block's next process will not have some timers, though this one may.
func (p *protocol) forgetTimers(out agent.Sink, gone func(timer) bool) {
	if slices.ContainsFunc(p.Memo.Recurring, gone) {
		p.Memo.Recurring = slices.DeleteFunc(p.Memo.Recurring, gone)
		p.remember(out)
	}
}

// lostByClearing reports whether the CLI needs the conversation that made a timer to set it again.
func lostByClearing(t timer) bool { return !t.Durable }

// lostByCompacting reports whether it also needs the very call, as the older CLI does that gives no times.
func lostByCompacting(t timer) bool { return !t.Durable && t.Due == 0 }

// resumeTimers shows those that the CLI has taken over from the block's last process.
func (p *protocol) resumeTimers(out agent.Sink) {
	for _, t := range p.Memo.Recurring {
		p.Timers = append(p.Timers, t)
		t.report(out, event.TaskPending)
	}
}

func (p *protocol) endTimers(out agent.Sink, status string, ended func(timer) bool) {
	for _, t := range p.Timers {
		if ended(t) {
			t.report(out, status)
		}
	}
	p.Timers = slices.DeleteFunc(p.Timers, ended)
	p.forgetTimers(out, ended)
}

// timerFired handles the receipt of a prompt that a timer gave. It names no timer, but tells the time.
func (p *protocol) timerFired(out agent.Sink, receipt gjson.Result) {
	now, err := time.Parse(time.RFC3339, receipt.Get("written_at").Str)
	if len(p.Timers) == 0 || receipt.Get("state").Str != "started" {
		return
	}
	p.working(out) // first, so that something always keeps the process
	p.endTimers(out, event.TaskCompleted, func(t timer) bool {
		return !t.Recurring && err == nil && t.Due > 0 && t.Due <= now.UnixMilli()
	})
}

// guessTimer is called when a turn begins that no message or task explains. It is for timers with no
// known time, of which the oldest is taken to have fired, unless a recurring one may have.
func (p *protocol) guessTimer(out agent.Sink) {
	explained := false
	for i, t := range p.Timers {
		explained = explained || t.Stopping || t.Recurring
		p.Timers[i].Stopping = false
	}
	if i := slices.IndexFunc(p.Timers, func(t timer) bool { return t.Due == 0 }); i >= 0 && !explained {
		p.Timers[i].report(out, event.TaskCompleted)
		p.Timers = slices.Delete(p.Timers, i, i+1)
	}
}

// stopTimer tells the model to cancel a timer, as the CLI lets nobody else do so.
func (p *protocol) stopTimer(out agent.Sink, id string) {
	i := slices.IndexFunc(p.Timers, func(t timer) bool { return t.ID == id })
	if i < 0 {
		return
	}
	p.Timers[i].Stopping = true
	how := "job " + id + ". Cancel it now with CronDelete"
	if p.Timers[i].Wakeup {
		how = "wake-up. Cancel it now by calling ScheduleWakeup with stop: true"
	}
	notify(out, "Claude has been told to cancel the timer, which only it can do.")
	p.writeInput(out, input{UUID: p.nextUUID(), Text: "The user has stopped your scheduled " + how + ", and do not schedule it again.", Literal: true})
}
