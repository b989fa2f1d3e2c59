package demo

import (
	"encoding/json"
	"errors"
	"strings"

	"github.com/google/uuid"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/proc"
)

// Driver is the agent.Driver of the demo. Its command is proc.Self with Subcommand.
type Driver struct{}

// Capabilities implements agent.Driver.
func (Driver) Capabilities() agent.Capabilities {
	return agent.Capabilities{
		PermissionModes: []agent.Mode{agent.ModeDefault, agent.ModeAcceptEdits, agent.ModePlan, agent.ModeBypass},
		Steer:           true, Images: true, Questions: true, Model: true, SystemPrompt: true, Resume: true, Restore: true,
		Import: true, MCP: true, AllowedTools: true, Isolated: true, Usage: true, Effort: true, Todos: true, Tasks: true, LiveMode: true,
		NestedCalls: true,
	}
}

// Efforts returns the levels that the demo takes. It only repeats them.
func Efforts() []string { return []string{"low", "medium", "high"} }

// CheckSessionID implements agent.Driver.
func (Driver) CheckSessionID(id string) error {
	if !isSessionID(id) {
		return errors.New("a demo session id is a UUID")
	}
	return nil
}

func isSessionID(id string) bool {
	parsed, err := uuid.Parse(id)
	return err == nil && strings.EqualFold(parsed.String(), id)
}

// Prepare implements agent.Driver. Every setting goes through stdin.
func (Driver) Prepare(launch agent.Launch) (agent.Invocation, agent.Protocol, error) {
	if len(launch.JSONSchema) > 0 {
		return agent.Invocation{}, nil, fault.Field("json_schema", "the demo is no model, and cannot give structured output")
	}
	if err := agent.CheckEffort(launch.Effort, Efforts()); err != nil {
		return agent.Invocation{}, nil, err
	}
	return agent.Invocation{}, &protocol{launch: launch}, nil
}

// Store implements agent.Driver.
func (Driver) Store() agent.Store { return store{} }

type protocol struct {
	launch  agent.Launch // holds secrets, and is not saved
	Pending []string     `json:"Pending"` // the ids of the messages that await a result
	Taken   int          `json:"Taken"`   // how many of them the demo has begun to answer
	Ready   bool         `json:"Ready"`
}

func send(out agent.Sink, in input) { out.Write(append(event.JSON(in), '\n')) }

func (p *protocol) Start(out agent.Sink) { send(out, input{Launch: &p.launch}) }

func (p *protocol) Send(out agent.Sink, m agent.Message) {
	p.Pending = append(p.Pending, m.ID)
	sent := message{Text: m.Text, Images: len(m.Attachments)}
	for _, file := range m.Files {
		sent.Files = append(sent.Files, file.Path)
	}
	send(out, input{Message: &sent})
}

// SwitchMode implements agent.ModeSwitcher.
func (p *protocol) SwitchMode(out agent.Sink, mode agent.Mode) bool {
	send(out, input{Mode: mode})
	return true
}

// StopTask implements agent.TaskStopper.
func (p *protocol) StopTask(out agent.Sink, taskID string) { send(out, input{StopTask: taskID}) }

func (p *protocol) Cancel(out agent.Sink) { send(out, input{Cancel: true}) }

func (p *protocol) Answer(out agent.Sink, _ string, answer agent.Answer) {
	send(out, input{Answer: &answer})
}

func (p *protocol) Apply(out agent.Sink, settings agent.Settings) bool {
	send(out, input{Settings: &settings})
	return true
}

func (p *protocol) Line(out agent.Sink, line proc.Line) bool {
	if line.Stderr {
		rejected := !p.Ready && strings.HasPrefix(line.Text, unknownSession)
		if rejected {
			out.RejectResume()
		}
		return rejected
	}
	var o output
	if line.Dropped > 0 || json.Unmarshal([]byte(line.Text), &o) != nil {
		return false
	}
	switch {
	case o.Session != "":
		p.Ready = true
		out.Session(o.Session)
	case o.Taken && p.Taken < len(p.Pending):
		out.Taken(p.Pending[p.Taken])
		p.Taken++
	case o.Delta != nil:
		out.Delta(o.Delta.Kind, o.Delta.Item, o.Delta.Text)
	case o.Event != nil:
		out.Event(*o.Event)
	case o.Request != nil:
		out.Ask(*o.Request)
	case o.Mode != "":
		out.ModeChanged(o.Mode)
	case o.Begin:
		out.BeginTurn()
	case o.Todos != nil:
		out.Todos(o.Todos)
	case o.Task != nil:
		out.Task(*o.Task)
	case o.Printed != nil:
		out.TaskOutput(o.Printed.TaskID, o.Printed.Text)
	case o.Background != nil:
		out.Background(*o.Background)
	case o.End != nil:
		p.Pending = append([]string(nil), p.Pending[min(max(o.End.Messages, 0), len(p.Pending)):]...)
		p.Taken = 0
		out.EndTurn(agent.TurnEnd{Result: o.End.Result, Spend: o.End.Spend, Unanswered: p.Pending})
	default:
		return false
	}
	return true
}

func (p *protocol) Exited(agent.Sink, proc.Exit) {}
