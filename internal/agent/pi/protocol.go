package pi

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/agent/jsonscan"
	"github.com/belay/belay/internal/agent/wire"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/proc"
)

// protocol is the dialogue with one process. JSON mode has RPC mode's events, and takes no commands.
type protocol struct {
	launch agent.Launch

	Awaited []string   `json:"Awaited"` // the commands that have no response yet
	Ready   bool       `json:"Ready"`   // Pi has named the conversation
	Model   string     `json:"Model"`
	Window  int64      `json:"Window"`
	Menu    agent.Menu `json:"Menu"`

	Queue   []prompt          `json:"Queue"` // not yet given to Pi
	Given   []prompt          `json:"Given"` // given to Pi, and not yet in the conversation
	Turn    *turn             `json:"Turn"`
	Running bool              `json:"Running"` // between the start of Pi's run and its settling
	Replies int               `json:"Replies"` // counts the model's messages, to name their items
	Spend   event.Spend       `json:"Spend"`   // since the last turn ended: Pi also keeps its cache warm in between
	Dialogs map[string]dialog `json:"Dialogs"`

	Fatal *event.Error `json:"Fatal"` // what stderr said, should Pi exit
}

func (p *protocol) Start(out agent.Sink) {
	if !p.launch.OneShot {
		p.command(out, "get_state", nil)
		p.command(out, "get_commands", nil)
		p.command(out, "get_available_models", nil)
	}
}

// Apply leaves every change to a new process: the extension reads its settings once.
func (p *protocol) Apply(_ agent.Sink, settings agent.Settings) bool {
	return settings == p.launch.Settings
}

func (p *protocol) command(out agent.Sink, name string, fields object) {
	p.Awaited = append(p.Awaited, name)
	write(out, name, fields)
}

func write(out agent.Sink, kind string, fields object) {
	if fields == nil {
		fields = object{}
	}
	fields["type"] = kind
	out.Write(append(event.JSON(fields), '\n'))
}

func (p *protocol) awaits(commands ...string) bool {
	return slices.ContainsFunc(commands, func(name string) bool { return slices.Contains(p.Awaited, name) })
}

func (p *protocol) Line(out agent.Sink, line proc.Line) bool {
	switch {
	case line.Stderr:
		return p.stderr(line.Text)
	case line.Dropped > 0:
		p.dropped(out, gjson.Parse(event.Clip(line.Text, 4<<10)))
		return false
	case !jsonscan.Valid(line.Text):
		return false
	}
	defer p.advance(out)
	record := gjson.Parse(line.Text)
	switch kind := record.Get("type").Str; kind {
	case "session":
		p.Ready = true
		out.Session(record.Get("id").Str)
	case "response":
		p.response(out, record)
	case "extension_ui_request":
		p.dialog(out, record)
	case "extension_error":
		out.Event(event.Notice("An extension failed: " + record.Get("error").Str))
	default:
		return p.event(out, kind, record)
	}
	return true
}

func (p *protocol) dropped(out agent.Sink, head gjson.Result) {
	switch kind := head.Get("type").Str; {
	case kind == "extension_ui_request":
		write(out, "extension_ui_response", object{"id": head.Get("id").Str, "cancelled": true})
	case kind == "message_end" && head.Get("message.role").Str == "assistant" && p.Turn != nil:
		p.Turn.Result, p.Turn.Incomplete = event.Failed(event.CodeOutputLost, "Pi's answer was too long to read."), true
	}
}

func (p *protocol) stderr(text string) bool {
	if !p.Ready && p.launch.SessionID != "" && strings.Contains(text, "No project session found with id") {
		// The rejection waits for Pi's state. Killed while it starts, Pi leaves a lock that fails the next start.
		return true
	}
	if p.Fatal == nil && startFailure.MatchString(text) {
		p.Fatal = failed(strings.TrimSpace(text)).Error
	}
	return false
}

func (p *protocol) Exited(out agent.Sink, exit proc.Exit) {
	switch {
	case p.Turn == nil || p.Running:
	case p.Fatal != nil && exit.Code > 0:
		p.Turn.Result = event.Result{Status: event.StatusError, Error: p.Fatal}
		p.endTurn(out)
	case p.launch.OneShot && p.Ready && exit == (proc.Exit{}): // it has ended well, and never called the model
		p.Turn.Result = intercepted()
		p.endTurn(out)
	}
}

func (p *protocol) response(out agent.Sink, record gjson.Result) {
	name, data := record.Get("command").Str, record.Get("data")
	i := slices.Index(p.Awaited, name)
	if i < 0 {
		return
	}
	p.Awaited = slices.Delete(p.Awaited, i, i+1)
	switch name {
	case "get_state":
		p.state(out, data)
	case "prompt", "compact":
		p.accepted(out, record)
	case "get_commands":
		p.Menu.Commands = append([]agent.Choice{wire.CompactChoice()}, wire.Choices(data.Get("commands"), "name")...)
		p.offer(out)
	case "get_available_models":
		for _, model := range data.Get("models").Array() {
			choice := agent.Choice{Name: model.Get("provider").Str + "/" + model.Get("id").Str, Description: model.Get("name").Str}
			p.Menu.Models = append(p.Menu.Models, choice)
		}
		p.offer(out)
	}
}

func (p *protocol) offer(out agent.Sink) {
	if !p.awaits("get_commands", "get_available_models") {
		out.Offer(p.Menu)
		p.Menu = agent.Menu{}
	}
}

// state comes before the first prompt is sent, as Pi begins a blank conversation under an id that it cannot find.
func (p *protocol) state(out agent.Sink, data gjson.Result) {
	id := data.Get("sessionId").Str
	if wanted := p.launch.SessionID; !p.Ready && wanted != "" && (id != wanted || data.Get("messageCount").Int() == 0) {
		p.Queue, p.Turn = nil, nil
		out.RejectResume()
		return
	}
	if !p.Ready {
		out.Remember(event.JSON(object{choseModel: p.launch.Model != "", choseEffort: p.launch.Effort != ""}))
		if level := data.Get("thinkingLevel").Str; p.launch.Effort != "" && level != p.launch.Effort {
			out.Event(event.Notice("This model has no effort " + p.launch.Effort + ", so Pi uses " + level + "."))
		}
	}
	p.Ready, p.Window = true, data.Get("model.contextWindow").Int()
	p.Model = cmp.Or(data.Get("model.id").Str, p.Model)
	out.Session(id)
	if data.Get("isStreaming").Bool() && p.Turn != nil {
		p.Running = true
	}
}
