package claude

import (
	"encoding/json"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/event"
)

// The CLI has no frames about its checklist or its timers. They are followed through the calls that change them.

// call is one of those calls, until its result.
type call struct {
	Tool  string          `json:"Tool"`
	Input json.RawMessage `json:"Input"`
}

func (p *protocol) noteCall(ev event.Event) {
	switch ev.Name {
	case "TodoWrite", "TaskCreate", "TaskList":
		if ev.ParentCallID != "" {
			return // a subagent's list is its own
		}
	case "TaskUpdate", "CronCreate", "CronDelete", "CronList", "ScheduleWakeup":
	default:
		return
	}
	if p.Calls == nil {
		p.Calls = map[string]call{}
	}
	p.Calls[ev.CallID] = call{Tool: strings.Clone(ev.Name), Input: event.JSON(ev.Input)}
}

// noteResult is given a call's result as the model sees it, and the frame that has it as data.
func (p *protocol) noteResult(out agent.Sink, ev event.Event, frame gjson.Result) {
	p.findOutputFile(out, ev)
	called, followed := p.Calls[ev.CallID]
	delete(p.Calls, ev.CallID)
	if !followed {
		return
	}
	input, result := gjson.ParseBytes(called.Input), frame.Get("tool_use_result")
	switch {
	case called.Tool == "CronDelete" && strings.Contains(string(ev.Output), "No scheduled job"): // it had expired
		p.changeTimers(out, called.Tool, input, result)
	case ev.IsError, !result.IsObject() && called.Tool != "TaskUpdate":
	case kindOf(called.Tool) == event.ToolPlan:
		p.changeTodos(out, called.Tool, input, result)
	default:
		p.changeTimers(out, called.Tool, input, result)
	}
}
