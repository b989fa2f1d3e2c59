// Package agent defines how Belay speaks to a coding-agent CLI. A driver turns
// settings into a command line, and one CLI's protocol into neutral events.
// Drivers do no I/O of their own and start no goroutines.
package agent

import (
	"encoding/json"

	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/proc"
)

// Driver knows one CLI, or one protocol.
type Driver interface {
	Capabilities() Capabilities
	// CheckSessionID says what is wrong with an id that the CLI could never have issued.
	CheckSessionID(id string) error
	// Prepare returns what to run, and the protocol to speak with it. Its error,
	// a fault.Error, names a setting that the CLI cannot honour. It has no side
	// effects, so it also serves to validate settings.
	Prepare(launch Launch) (Invocation, Protocol, error)
	// Store returns the layout of the CLI's session files, or nil if it is unknown.
	Store() Store
}

// Capabilities says what an agent can do under Belay.
type Capabilities struct {
	PermissionModes  []Mode `json:"permission_modes" enum:"default,accept_edits,plan,bypass" nullable:"false"`
	Steer            bool   `json:"steer" doc:"A message can join a running turn."`
	Images           bool   `json:"images"`
	Questions        bool   `json:"questions" doc:"It can ask questions and propose plans."`
	SlashCommands    bool   `json:"slash_commands"`
	Model            bool   `json:"model" doc:"The model can be chosen."`
	SystemPrompt     bool   `json:"system_prompt"`
	Resume           bool   `json:"resume"`
	Restore          bool   `json:"restore" doc:"Its session files are mirrored and restored."`
	Import           bool   `json:"import" doc:"Conversations begun in a terminal can be adopted."`
	MCP              bool   `json:"mcp" doc:"It takes MCP servers, and so can lead subagents."`
	AllowedTools     bool   `json:"allowed_tools"`
	StructuredOutput bool   `json:"structured_output"`
	Isolated         bool   `json:"isolated"`
	Effort           bool   `json:"effort" doc:"How hard the model thinks can be chosen."`
	Todos            bool   `json:"todos" doc:"It keeps a checklist."`
	Tasks            bool   `json:"tasks" doc:"Its background tasks can be seen and stopped."`
	NestedCalls      bool   `json:"nested_calls" doc:"The steps of its own subagents are shown, under the call that began them."`
	MCPStatus        bool   `json:"mcp_status" doc:"An MCP server that failed to start says so."`
	LiveMode         bool   `json:"live_mode" doc:"A stricter permission mode applies to its very next call. Otherwise that cuts the turn."`
	Usage            bool   `json:"usage" doc:"It reports tokens."`
	Cost             bool   `json:"cost" doc:"It reports cost, or its profile has prices."`
}

// Settings are the choices that can change from one turn to the next.
type Settings struct {
	Model          string `json:"model" doc:"Empty for the agent's own default."`
	PermissionMode Mode   `json:"permission_mode" enum:"default,accept_edits,plan,bypass"`
	SystemPrompt   string `json:"system_prompt" doc:"Added to the agent's own."`
	Effort         string `json:"effort" required:"false" doc:"How hard the model thinks. Empty for the agent's own default."`
}

// Launch describes one process. It is saved as JSON, under names that must never change.
type Launch struct {
	Settings
	// Cwd has its symbolic links resolved, as in the paths that an agent reports.
	Cwd string `json:"Cwd"`
	// SessionID is the conversation to resume. Empty starts a new one.
	SessionID string `json:"SessionID"`
	// Memo is what the driver last gave to Sink.Remember in this block.
	Memo json.RawMessage `json:"Memo,omitempty"`
	// ProfileArgs are the arguments that come before the driver's. Agent.Prepare sets them.
	ProfileArgs []string `json:"-"`
	// Privileged says that the process will run as root.
	Privileged bool                 `json:"Privileged"`
	MCPServers map[string]MCPServer `json:"MCPServers"`
	// AllowedTools need no approval.
	AllowedTools []string `json:"AllowedTools"`
	// OnlyTools, unless nil, are the only built-in tools that the agent may use.
	OnlyTools []string `json:"OnlyTools"`

	// AttachmentsDir holds the files of the block's messages, and may not exist yet. The agent may read there unasked.
	AttachmentsDir string `json:"AttachmentsDir,omitempty"`

	// OneShot selects a single turn: Send is called once, and the driver calls
	// EndTurn once, with everything spent. The process is then killed.
	OneShot    bool            `json:"OneShot"`
	JSONSchema json.RawMessage `json:"JSONSchema,omitempty"`
	// Isolated leaves out the project's hooks and MCP servers.
	Isolated bool `json:"Isolated"`
	// MaxCostUSD, unless zero, is what it may spend. A CLI that has such a limit is given it.
	MaxCostUSD float64 `json:"MaxCostUSD,omitempty"`
}

// MCPServer is a server reached by URL, or started by Command. Every value
// may be a secret, and stays out of argv.
type MCPServer struct {
	Type    string            `json:"type,omitempty" enum:"stdio,http,sse"`
	URL     string            `json:"url,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`
	Command string            `json:"command,omitempty"`
	Args    []string          `json:"args,omitempty"`
	Env     map[string]string `json:"env,omitempty"`
}

// ToolServer names Belay's own MCP server. Its tools need no approval in any mode.
const ToolServer = "belay"

// ToolNames returns the tools of that server, for a CLI that can allow them only one by one.
func ToolNames() []string {
	return []string{"subagents", "message_subagent", "message_lead_agent", "stop_subagent"}
}

// Invocation is a driver's part of a command line. Args and Env may refer to
// Files through proc.FilesDir.
type Invocation struct {
	Args  []string
	Env   map[string]string
	Files map[string][]byte
}

// Protocol is the state of the dialogue with one process. It is plain data:
// encoding/json saves it, and restores it over a freshly prepared one, perhaps in a
// later release. So every saved field has a tag, which outlives the field's name.
// One goroutine calls it, and everything it does goes through the Sink.
type Protocol interface {
	// Start opens the dialogue. Send may follow at once, before any output.
	Start(out Sink)
	// Send starts a turn or, for an agent that can be steered, joins the running one.
	Send(out Sink, message Message)
	// Cancel ends the running turn, its commands, and any message not yet answered.
	Cancel(out Sink)
	// Answer resolves a request that is open.
	Answer(out Sink, requestID string, answer Answer)
	// Apply changes settings between turns. False means that it takes a new process.
	Apply(out Sink, settings Settings) bool
	// Line handles a line of output, and reports whether it understood it. One
	// that it did not is stored as raw or stderr. A dropped line is reported to
	// the user by the caller; Line only ends the turn if it was the result.
	// A line of stderr has been through Launch.Sanitise.
	Line(out Sink, line proc.Line) bool
	// Exited follows the last line. If a turn is still open afterwards, the
	// caller ends it, as a crash unless it asked for the exit.
	Exited(out Sink, exit proc.Exit)
}

// Message is one input to an agent.
type Message struct {
	// ID is unique in the block, and may be any string. A message is sent to a
	// second process only if the first rejected its resume.
	ID          string
	Text        string
	Attachments []event.Attachment // with Data that is a PNG, JPEG, GIF or WebP image, whatever its MediaType says
	// Files are the other attachments. A driver gives each natively if its CLI can take it, and otherwise names its Path.
	Files []File
	// Literal marks text that no person typed. It must not trigger the CLI's
	// @path or slash-command handling.
	Literal bool
}

// File is an attachment that is no image.
type File struct {
	Name      string
	MediaType string // as its bytes show it
	Path      string // on the agent's machine, below Launch.AttachmentsDir
	Data      []byte
}

// ModeSwitcher is a Protocol whose permission mode can change in mid-turn.
type ModeSwitcher interface {
	// SwitchMode makes a stricter mode apply to the agent's very next call. False means that it cannot, and has changed nothing.
	SwitchMode(out Sink, mode Mode) bool
}

// TaskStopper is a Protocol that can end one of the tasks that it has reported.
type TaskStopper interface {
	// StopTask ends a task, or cancels a timer. The driver then reports it as stopped.
	StopTask(out Sink, taskID string)
}

// Answer is the reply to a request. Belay itself remembers allow_always.
type Answer struct {
	Allow   bool              `json:"Allow"`
	Message string            `json:"Message"`
	Answers map[string]string `json:"Answers"` // by question
}
