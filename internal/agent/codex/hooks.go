package codex

import (
	"cmp"

	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/event"
)

// hookEnded shows what one of the user's hooks had to say. Codex reports a turn that a hook ended as completed.
func (p *protocol) hookEnded(out agent.Sink, params gjson.Result) {
	run := params.Get("run")
	name, status := run.Get("eventName").Str, run.Get("status").Str
	said := join(run.Get(`entries.#(kind!="context")#.text`))
	ends := status == "blocked" && name == "userPromptSubmit" || status == "stopped" && name != "stop"
	switch {
	case ends && p.Turn != nil && p.isRoot(params):
		p.Turn.Blocked = "A " + name + " hook stopped the turn: " + cmp.Or(said, "it gave no reason.")
		out.Event(event.Notice(p.Turn.Blocked))
	case said != "":
		out.Event(event.Notice("A " + name + " hook said: " + said))
	}
}
