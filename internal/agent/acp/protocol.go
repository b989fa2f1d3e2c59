package acp

import (
	"strings"

	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/agent/jsonrpc"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/proc"
)

// The methods that are named in more than one place.
const (
	methodInitialize = "initialize"
	methodNew        = "session/new"
	methodLoad       = "session/load"
	methodResume     = "session/resume"
	methodSetMode    = "session/set_mode"
	methodSetModel   = "session/set_model"
	methodSetOption  = "session/set_config_option"
	methodPrompt     = "session/prompt"
)

// protocol has at most one call pending. After each response, advance makes the next.
type protocol struct {
	launch agent.Launch // not saved, since it holds secrets

	Conn     jsonrpc.Conn   `json:"Conn"`
	Dialect  dialect        `json:"Dialect"`
	Settings agent.Settings `json:"Settings"`
	Memo     memo           `json:"Memo"`
	Session  session        `json:"Session"`

	// Failure is why there can be no session. It ends the turn once the process has exited.
	Failure *event.Result `json:"Failure"`
	Waiting []message     `json:"Waiting"`
	Turn    *turn         `json:"Turn"` // set while a prompt is pending
	// Instructed is the system prompt that this process's conversation has been given.
	Instructed string `json:"Instructed"`
	Serial     int    `json:"Serial"` // counts items and requests
}

// memo is what a conversation's next process needs.
type memo struct {
	// Notes go to the model with the next prompt.
	Notes []string `json:"notes"`
	// Cost is the session's total in dollars, as last reported.
	Cost float64 `json:"cost"`
	// AuthMethod is how to log in, for an agent that has to be told.
	AuthMethod string `json:"auth_method"`
	// OwnEffort is the effort that the agent had before Belay chose another, which a load may bring back.
	OwnEffort string `json:"own_effort,omitempty"`
	// AttachmentsDir is set once that directory is known to exist.
	AttachmentsDir string `json:"attachments_dir,omitempty"`
}

// object is a JSON object to send.
type object = map[string]any

func (p *protocol) Start(out agent.Sink) {
	p.Conn.Call(out, methodInitialize, object{
		"protocolVersion":    protocolVersion,
		"clientCapabilities": object{"elicitation": object{"form": object{}, "url": object{}}},
	})
}

// Send never joins a running turn: an agent would take a second prompt for a cancellation.
func (p *protocol) Send(out agent.Sink, m agent.Message) {
	p.Waiting = append(p.Waiting, newMessage(m))
	p.advance(out)
}

func (p *protocol) Cancel(out agent.Sink) {
	waiting := len(p.Waiting) > 0
	p.Waiting = nil
	switch {
	case p.Turn != nil:
		p.Turn.Cancelled = true
		p.Conn.Notify(out, "session/cancel", object{"sessionId": p.Session.ID})
		p.withdrawRequests(out)
	case waiting:
		out.EndTurn(agent.TurnEnd{Result: agent.Cancelled(), Spend: event.Spend{}})
	}
}

// Apply only notes the settings: advance passes them on before the next prompt.
func (p *protocol) Apply(_ agent.Sink, settings agent.Settings) bool {
	if refuse(agent.Launch{Settings: settings}, p.Dialect.capabilities()) != nil ||
		p.Dialect.modeID(settings.PermissionMode) != p.Dialect.modeID(p.Settings.PermissionMode) {
		return false
	}
	p.Settings = settings
	return true
}

// SwitchMode implements agent.ModeSwitcher, between the modes that differ only in how Belay answers.
func (p *protocol) SwitchMode(out agent.Sink, mode agent.Mode) bool {
	settings := p.Settings
	settings.PermissionMode = mode
	return p.Apply(out, settings)
}

func (p *protocol) Line(out agent.Sink, line proc.Line) bool {
	switch {
	case line.Stderr:
		p.checkAttachmentsDir(out, line.Text)
		return p.Dialect.isNoise(line.Text)
	case line.Dropped > 0:
		p.lost(out, line.Text)
		return false
	}
	switch m := p.Conn.Read(line.Text); {
	case m.Kind == jsonrpc.Response:
		p.responded(out, m)
		p.advance(out)
	case m.Kind == jsonrpc.Request && m.Method == "session/request_permission":
		p.permissionRequested(out, m.ID, m.Params)
	case m.Kind == jsonrpc.Request && m.Method == "elicitation/create":
		p.inputRequested(out, m.ID, m.Params)
	case m.Kind == jsonrpc.Request:
		p.Conn.Refuse(out, m.ID, jsonrpc.CodeMethodNotFound, "Method not found")
	case m.Kind == jsonrpc.Notification && m.Method == "session/update":
		return p.updated(out, m.Params)
	case m.Kind == jsonrpc.Notification && m.Method == "$/cancel_request":
		p.requestCancelled(out, m.Params.Get("requestId").Raw)
	case m.Kind == jsonrpc.Notification && m.Method == "elicitation/complete": // its request has had its answer
	default:
		return m.Kind == jsonrpc.Notification && strings.HasPrefix(m.Method, "_") // an extension, which a client is to ignore
	}
	return true
}

// checkAttachmentsDir forgets a directory that the agent complains of as it starts, which it may not survive.
func (p *protocol) checkAttachmentsDir(out agent.Sink, stderr string) {
	if dir := p.Memo.AttachmentsDir; dir != "" && p.Session.ID == "" && strings.Contains(stderr, dir) {
		p.Memo.AttachmentsDir = ""
		p.remember(out)
	}
}

func (p *protocol) Exited(out agent.Sink, _ proc.Exit) {
	if p.Failure != nil {
		p.failWaiting(out, *p.Failure)
	}
}

func (p *protocol) responded(out agent.Sink, m jsonrpc.Message) {
	switch m.Method {
	case methodInitialize:
		p.initialized(out, m)
	case methodNew:
		p.created(out, m)
	case methodLoad, methodResume:
		p.loaded(out, m)
	case methodSetMode, methodSetModel, methodSetOption:
		p.configured(out, m)
	case methodPrompt:
		p.answered(out, m)
	}
}

// advance takes the next step towards prompting with the first waiting message.
func (p *protocol) advance(out agent.Sink) {
	for len(p.Waiting) > 0 && len(p.Conn.Pending) == 0 && p.Session.ID != "" {
		if !p.configure(out) {
			p.prompt(out)
		}
	}
}

// lost deals with the beginning of a line that was too long, so that neither side waits for ever.
func (p *protocol) lost(out agent.Sink, beginning string) {
	id, method := gjson.Get(beginning, "id"), gjson.Get(beginning, "method")
	switch {
	case id.Type != gjson.Number && id.Type != gjson.String:
		p.Session.Replayed = true
	case method.Exists():
		p.Conn.Refuse(out, string(event.JSON(id.Value())), jsonrpc.CodeInvalidRequest, "The request is too large")
	case p.Turn != nil && p.Conn.Pending[id.Int()] == methodPrompt:
		delete(p.Conn.Pending, id.Int())
		p.endTurn(out, gjson.Result{}, event.Failed(event.CodeOutputLost, "The agent's result was too long to read."))
		p.advance(out)
	}
}

func (p *protocol) remember(out agent.Sink) { out.Remember(event.JSON(p.Memo)) }
