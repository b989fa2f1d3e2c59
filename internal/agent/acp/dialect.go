package acp

import (
	"errors"
	"regexp"
	"strings"
	"unicode"

	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/agent/wire"
	"github.com/belay/belay/internal/event"
)

// dialect is what the protocol leaves to each agent. It is a pointer to plain
// data, which is saved with the protocol.
type dialect interface {
	capabilities() agent.Capabilities
	checkSessionID(id string) error
	store() agent.Store
	invocation(p *protocol) agent.Invocation
	// modeID returns the agent's own mode for one of Belay's. Belay enforces the rest by how it answers.
	modeID(mode agent.Mode) string
	// loadUnauthorized is told that a session could not be loaded for want of a login.
	loadUnauthorized(p *protocol, out agent.Sink)
	// link returns the content blocks that give the agent some files, whose paths the text names already.
	link(p *protocol, out agent.Sink, paths []string) []object
	// asksForLink reports whether a call that asks for permission is only the agent opening such a file.
	asksForLink(p *protocol, call gjson.Result) bool
	// isHistory reports whether a replayed update shows that a conversation was loaded.
	isHistory(update gjson.Result) bool
	// chunk returns what a text or thinking update adds to the answer, having acted on anything else in it.
	chunk(p *protocol, out agent.Sink, kind event.Type, update gjson.Result) string
	// describe completes a tool call, after each update to it.
	describe(call *toolCall, update gjson.Result)
	// called is told of a call that has succeeded.
	called(p *protocol, out agent.Sink, call *toolCall)
	// filled is told how many tokens the context holds, during a turn.
	filled(p *protocol, out agent.Sink, tokens int64)
	// conclude may amend the end of a turn, given the response to its prompt if it had one.
	conclude(p *protocol, out agent.Sink, response gjson.Result, end *agent.TurnEnd)
	// isNoise reports whether a line of stderr tells the user nothing.
	isNoise(line string) bool
}

// standard is the dialect of an agent about which only the protocol is known.
type standard struct {
	Warned           bool  `json:"Warned"` // that it changes files unasked
	WarnedOfCommands bool  `json:"WarnedOfCommands"`
	Filled           int64 `json:"Filled"` // the tokens in the context
}

// toolServerCall matches the ways in which agents title a tool of Belay's MCP server.
var toolServerCall = regexp.MustCompile(`^(mcp_+)?` + agent.ToolServer + `[_/.:]+(` + strings.Join(agent.ToolNames(), "|") + `)\b`)

// capabilities lists what the protocol can carry. What an agent lacks shows
// only once it runs, and then fails the turn that needs it as unsupported.
func (*standard) capabilities() agent.Capabilities {
	return agent.Capabilities{
		PermissionModes: []agent.Mode{agent.ModeDefault, agent.ModeAcceptEdits, agent.ModeBypass},
		Images:          true,
		SlashCommands:   true,
		Model:           true,
		SystemPrompt:    true,
		Resume:          true,
		MCP:             true,
		AllowedTools:    true,
		Effort:          true,
		Todos:           true,
		LiveMode:        true,
		Usage:           true,
	}
}

func (*standard) checkSessionID(id string) error {
	if id == "" || len(id) > 1024 || strings.ContainsFunc(id, unicode.IsControl) {
		return errors.New("it must be one line of up to 1024 bytes")
	}
	return nil
}

func (*standard) store() agent.Store { return nil }

func (*standard) invocation(*protocol) agent.Invocation { return agent.Invocation{} }

func (*standard) modeID(agent.Mode) string { return askingMode }

func (*standard) loadUnauthorized(*protocol, agent.Sink) {}

// link gives none: an unknown agent might put a file that its model refuses into the conversation for good.
func (*standard) link(*protocol, agent.Sink, []string) []object { return nil }

func (*standard) asksForLink(*protocol, gjson.Result) bool { return false }

func (*standard) isHistory(gjson.Result) bool { return true }

func (*standard) chunk(_ *protocol, _ agent.Sink, _ event.Type, update gjson.Result) string {
	return contentText(update.Get("content"))
}

func (*standard) describe(call *toolCall, _ gjson.Result) {
	call.Trusted = call.Kind == kindOther && toolServerCall.MatchString(call.name())
	if call.isChecklist() {
		call.Neutral = event.ToolPlan
	}
}

// called follows a checklist, and says so if the agent does not keep to its mode: the protocol lets it ask, but cannot make it.
func (s *standard) called(p *protocol, out agent.Sink, call *toolCall) {
	const advice = " Belay can hold it to its permission mode only when it asks: turn on approvals in its own settings or its profile's args."
	switch {
	case call.Neutral == event.ToolPlan:
		out.Todos(wire.Todos(gjson.Get(call.Input, "todos"), "content"))
	case call.Asked || p.allows(call):
	case call.changesFiles() && !s.Warned:
		s.Warned = true
		out.Event(event.Notice("This agent changed files without asking." + advice))
	case call.Kind == kindExecute && !s.WarnedOfCommands && !p.policy().OnlyReads(call.command()):
		s.WarnedOfCommands = true
		out.Event(event.Notice("This agent ran a command without asking." + advice))
	}
}

func (s *standard) filled(_ *protocol, _ agent.Sink, tokens int64) { s.Filled = tokens }

// conclude finds the agents that report only a turn's last call of the model: the input of several would exceed the context.
func (s *standard) conclude(p *protocol, _ agent.Sink, _ gjson.Result, end *agent.TurnEnd) {
	usage := end.Spend[p.modelName()]
	if p.Turn.Several && usage.Tokens() > 0 && usage.Tokens()-usage.OutputTokens <= s.Filled {
		usage.Incomplete = true
		end.Spend[p.modelName()] = usage
	}
}

func (*standard) isNoise(string) bool { return false }
