package codex

import (
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/agent/jsonrpc"
	"github.com/belay/belay/internal/agent/wire"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/proc"
)

// maxWarnings bounds the warnings that a block remembers having shown.
const maxWarnings = 16

var (
	// logRecord finds the start of a record in Codex's log, and its source.
	logRecord = regexp.MustCompile(`^\S+ +(?:ERROR|WARN) ([\w:]*\w)`)
	// echoes are the sources whose records stdout has too.
	echoes = regexp.MustCompile(`^(?:codex_app_server|codex_core::tools::router|codex_core::session|rmcp::.*)$`)
)

// protocol is the dialogue with one app-server, which holds one conversation.
type protocol struct {
	launch agent.Launch

	Conn     jsonrpc.Conn   `json:"Conn"`
	Settings agent.Settings `json:"Settings"`
	Memo     memo           `json:"Memo"`

	// What was learnt before opening the conversation.
	Surveyed     bool       `json:"Surveyed"`
	DefaultModel string     `json:"DefaultModel"`
	Projects     []string   `json:"Projects"` // the directories with project configuration
	Menu         agent.Menu `json:"Menu"`

	// FailedServers are the MCP servers that would not start, and that the session goes on without.
	FailedServers []string `json:"FailedServers,omitempty"`

	Root    string             `json:"Root"` // the conversation's thread, once it is open
	Cwd     string             `json:"Cwd"`
	Threads map[string]*thread `json:"Threads"`

	Queue    []input            `json:"Queue"` // not yet given to Codex
	Given    []input            `json:"Given"` // given to Codex, and not yet in the conversation
	Turn     *turn              `json:"Turn"`
	Calls    map[string]call    `json:"Calls"`    // tool calls without a result, by item
	Requests map[string]request `json:"Requests"` // by JSON-RPC id
	Waiting  map[int64]string   `json:"Waiting"`  // for a call of ours, the request or thread that it is about

	LimitLifts int64 `json:"LimitLifts"` // in Unix seconds, when a rate limit has been reached
	// LimitModel is the model that this limit is confined to, and LimitID its name among the account's limits.
	LimitModel string `json:"LimitModel,omitempty"`
	LimitID    string `json:"LimitID,omitempty"`

	InEcho bool `json:"InEcho"` // stderr is within a record that stdout has too
}

// memo is what one process tells the block's next.
type memo struct {
	Prompt      string   `json:"prompt,omitempty"` // a digest of the system prompt that the conversation has
	ChoseModel  bool     `json:"chose_model,omitempty"`
	ChoseEffort bool     `json:"chose_effort,omitempty"`
	Warned      []string `json:"warned,omitempty"` // digests
}

func (p *protocol) Start(out agent.Sink) {
	unwanted := []string{"turn/diff/updated"}
	if p.launch.OneShot { // it has no tasks
		unwanted = append(unwanted, "item/commandExecution/outputDelta")
	}
	p.Conn.Call(out, "initialize", object{
		"clientInfo": object{"name": "belay", "title": "Belay", "version": "1"},
		"capabilities": object{
			"experimentalApi":           true, // for ending commands
			"optOutNotificationMethods": unwanted,
		},
	})
}

// Apply needs no call, as every turn carries the model, the effort and the mode. Codex's own
// subagents would keep the mode that they began with, and only a resume forgets an effort.
func (p *protocol) Apply(_ agent.Sink, settings agent.Settings) bool {
	if settings.Effort == "" && p.Settings.Effort != "" {
		return false
	}
	if settings.SystemPrompt != p.Settings.SystemPrompt || settings.PermissionMode != p.Settings.PermissionMode && len(p.Threads) > 1 {
		return false
	}
	p.Settings = settings
	return true
}

func (p *protocol) Exited(agent.Sink, proc.Exit) {}

func (p *protocol) Line(out agent.Sink, line proc.Line) bool {
	if line.Stderr {
		return p.isNoise(line.Text)
	}
	defer p.advance(out)
	if line.Dropped > 0 {
		p.dropped(out, line.Text)
		return false
	}
	switch message := p.Conn.Read(line.Text); message.Kind {
	case jsonrpc.Response:
		p.response(out, message)
	case jsonrpc.Request:
		p.request(out, message)
	case jsonrpc.Notification:
		p.notification(out, message.Method, message.Params)
	default:
		return false
	}
	return true
}

// isNoise finds the log records that repeat a warning, an error or a tool's result.
func (p *protocol) isNoise(line string) bool {
	if record := logRecord.FindStringSubmatch(line); record != nil {
		p.InEcho = echoes.MatchString(record[1])
	} else if line != "" && line[0] != ' ' && line[0] != ',' {
		p.InEcho = false
	}
	return p.InEcho
}

// dropped keeps Codex from waiting for an answer, and the turn for its end, when the line that it took is lost.
func (p *protocol) dropped(out agent.Sink, beginning string) {
	head := gjson.Parse(event.Clip(beginning, 4<<10))
	switch method := head.Get("method").Str; {
	case method == "turn/completed":
		p.turnEnded(out, head.Get("params"), event.Failed(event.CodeOutputLost, "Codex's result was too long to read."))
	case method != "" && head.Get("id").Type == gjson.Number:
		p.Conn.Refuse(out, head.Get("id").Raw, jsonrpc.CodeInvalidRequest, "the request is too long to read")
	}
}

func (p *protocol) response(out agent.Sink, message jsonrpc.Message) {
	about := p.Waiting[message.CallID]
	delete(p.Waiting, message.CallID)
	switch message.Method {
	case "initialize":
		p.survey(out)
	case "config/read", "skills/list", "model/list":
		p.learn(out, message)
	case "thread/start", "thread/resume":
		p.opened(out, message)
	case "turn/start", "thread/compact/start":
		p.accepted(out, message)
	case "thread/backgroundTerminals/list":
		if about == "" {
			p.stopTasks(out, message.Result.Get("data"))
		} else {
			p.endCommands(out, about, message.Result.Get("data"))
		}
	case "command/exec":
		if _, open := p.Requests[about]; open {
			p.decidePatch(out, about, message.Result)
		}
	}
}

func (p *protocol) notification(out agent.Sink, method string, params gjson.Result) {
	switch method {
	case "item/agentMessage/delta", "item/plan/delta":
		p.delta(out, event.TypeText, params, params.Get("delta").Str)
	case "item/reasoning/summaryTextDelta", "item/reasoning/textDelta":
		p.delta(out, event.TypeThinking, params, params.Get("delta").Str)
	case "item/reasoning/summaryPartAdded":
		if params.Get("summaryIndex").Int() > 0 {
			p.delta(out, event.TypeThinking, params, paragraph)
		}
	case "item/started":
		p.itemStarted(out, params)
	case "item/completed":
		p.itemCompleted(out, params)
	case "turn/started":
		p.turnStarted(out, params)
	case "turn/completed":
		p.turnEnded(out, params, p.outcome(params.Get("turn")))
	case "turn/plan/updated":
		if p.isRoot(params) {
			out.Todos(wire.Todos(params.Get("plan"), "step"))
		}
	case "item/commandExecution/outputDelta":
		p.commandPrinted(out, params)
	case "thread/tokenUsage/updated":
		p.count(out, params)
	case "account/rateLimits/updated":
		p.rateLimits(out, params.Get("rateLimits"))
	case "error":
		p.retrying(out, params)
	case "hook/completed":
		p.hookEnded(out, params)
	case "serverRequest/resolved":
		p.withdraw(out, params.Get("requestId").Raw)
	case "model/rerouted":
		p.thread(params).Model = params.Get("toModel").Str
		out.Event(event.Notice("Codex switched to the model " + params.Get("toModel").Str + "."))
	case "warning", "guardianWarning":
		p.warn(out, params.Get("message").Str)
	case "configWarning", "deprecationNotice":
		p.warn(out, params.Get("summary").Str)
	case "mcpServer/startupStatus/updated":
		p.warn(out, p.launch.Sanitise(params.Get("error").Str))
	}
}

// warn shows a warning once in a block. Codex repeats some at every start, and some at every turn.
func (p *protocol) warn(out agent.Sink, text string) {
	text = strings.TrimSpace(text)
	if text == "" || slices.Contains(p.Memo.Warned, digest(text)) {
		return
	}
	p.Memo.Warned = append(p.Memo.Warned[max(0, len(p.Memo.Warned)+1-maxWarnings):], digest(text))
	p.remember(out)
	out.Event(event.Notice(text))
}

func (p *protocol) remember(out agent.Sink) { out.Remember(event.JSON(p.Memo)) }
