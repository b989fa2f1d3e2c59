package claude

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/google/uuid"
	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/agent/jsonscan"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/proc"
)

const resumeRejected = "No conversation found with session ID"

// object is a JSON object to encode.
type object = map[string]any

// protocol is the dialogue with one process. It is saved as JSON, under names that must never change.
type protocol struct {
	Settings  agent.Settings `json:"Settings"`
	Cwd       string         `json:"Cwd"`
	OneShot   bool           `json:"OneShot"`
	Schema    bool           `json:"Schema"`    // the result must have structured output
	MayBypass bool           `json:"MayBypass"` // only a process launched in that mode can enter it
	Memo      memo           `json:"Memo"`
	// OwnSettings says that the overrides were not on its command line.
	OwnSettings bool `json:"OwnSettings"`
	// AllowsChanges says that its command line allows some edits or commands, and Withholds that it leaves such rules out.
	AllowsChanges  bool   `json:"AllowsChanges,omitempty"`
	Withholds      bool   `json:"Withholds,omitempty"`
	AttachmentsDir string `json:"AttachmentsDir,omitempty"`
	// Pauses says that its command line has the hook of pauseBeforeCalls.
	Pauses   bool     `json:"Pauses,omitempty"`
	OwnRules ownRules `json:"OwnRules,omitzero"`
	// Switching counts the changes of mode that the CLI has yet to confirm. Until then, what it says of its mode is stale.
	Switching int `json:"Switching,omitempty"`

	// Version is the CLI's, once it has said. It may be no version at all.
	Version *string        `json:"Version,omitempty"`
	Models  []agent.Choice `json:"Models,omitempty"`

	// Resuming is the id that the CLI was asked to resume, until it shows that it has.
	Resuming string `json:"Resuming"`
	Greeted  bool   `json:"Greeted"` // it has sent an init frame
	Rejected bool   `json:"Rejected"`
	// Held is the end of a turn that is not reported until the process exits.
	Held *agent.TurnEnd `json:"Held"`

	// Seed and Serial make ids. The CLI ignores a message whose id it has ever answered.
	Seed   uuid.UUID `json:"Seed"`
	Serial int       `json:"Serial"`

	Pending  []message       `json:"Pending"`          // sent, and not yet covered by a result
	Unsent   []input         `json:"Unsent,omitempty"` // those of them that wait for Version or OwnRules, or for Overflow to be dealt with
	Overflow *overflow       `json:"Overflow,omitempty"`
	Turn     turn            `json:"Turn"`
	Tasks    tasks           `json:"Tasks"`
	Meter    meter           `json:"Meter"`
	Fallback *fallback       `json:"Fallback,omitempty"`
	Jobs     []job           `json:"Jobs,omitempty"`
	Timers   []timer         `json:"Timers,omitempty"`
	Calls    map[string]call `json:"Calls,omitempty"`
	// Changes lists the open requests that plan mode would refuse.
	Changes []string `json:"Changes,omitempty"`
	// Questions holds the input of each open question, which its answer must repeat.
	Questions map[string]json.RawMessage `json:"Questions"`
	// Forms holds each open request of an MCP server, against which its answer is read.
	Forms map[string]json.RawMessage `json:"Forms"`
	// Previews holds the requests that wait for the content of the file that they would change.
	Previews map[string]agent.Request `json:"Previews"`

	// What this version of the CLI has been seen to report.
	SendsReceipts bool `json:"SendsReceipts"`
	SendsEchoes   bool `json:"SendsEchoes"`
	SendsStates   bool `json:"SendsStates"`
}

// memo is what one process of a block leaves to the next.
type memo struct {
	ChoseModel bool    `json:"ChoseModel,omitempty"`
	Totals     *totals `json:"Totals,omitempty"`
	Limit      string  `json:"Limit,omitempty"` // the notice about a subscription's limit that still holds
	Todos      []todo  `json:"Todos,omitempty"`
	Recurring  []timer `json:"Recurring,omitempty"` // the CLI sets them again when it resumes
}

// UnmarshalJSON replaces the whole memo. A saved one is read over the launch's, of which nothing may remain.
func (m *memo) UnmarshalJSON(data []byte) error {
	type plain memo
	*m = memo{}
	return json.Unmarshal(data, (*plain)(m))
}

func newProtocol(launch agent.Launch, past memo) *protocol {
	if launch.SessionID == "" {
		past = memo{Totals: &totals{}}
	}
	allowed := allowedTools(launch)
	return &protocol{
		AllowsChanges: slices.ContainsFunc(allowed, allowsChanges), Withholds: len(allowed) < len(launch.AllowedTools), AttachmentsDir: launch.AttachmentsDir,
		Settings: launch.Settings, Cwd: launch.Cwd, OneShot: launch.OneShot, Schema: len(launch.JSONSchema) > 0,
		MayBypass: launch.PermissionMode == agent.ModeBypass, Memo: past, OwnSettings: hasOwnSettings(launch), Resuming: launch.SessionID,
		Seed: uuid.New(), Meter: meter{Resumed: launch.SessionID != ""},
		Questions: map[string]json.RawMessage{}, Forms: map[string]json.RawMessage{}, Previews: map[string]agent.Request{},
	}
}

func (p *protocol) Start(out agent.Sink) {
	p.Pauses = !p.OwnSettings && !p.OneShot // set here, so that a process of an earlier release is known to lack it
	if p.OwnSettings {
		p.request(out, object{"subtype": "apply_flag_settings", "settings": overrides()})
	}
	if !p.OneShot {
		request := object{"subtype": "initialize", "forwardSubagentText": true} // for the menu; nothing waits for it
		if p.Settings.SystemPrompt != "" {
			// Or a resume would keep the conversation's first. The flag for this would end an older CLI.
			request["systemPromptSnapshot"] = false
		}
		p.request(out, request)
	}
	p.listRules(out)
}

func (p *protocol) Cancel(out agent.Sink) {
	p.Turn.Cancelling = p.inTurn()
	p.dropUnsent(out)
	p.recallQueued(out)
	p.request(out, object{"subtype": "interrupt", "cancel_queued": true})
}

func (p *protocol) Apply(out agent.Sink, settings agent.Settings) bool {
	settings.PermissionMode = cmp.Or(settings.PermissionMode, agent.ModeDefault)
	newEffort := settings.Effort != p.Settings.Effort
	switch {
	case settings.SystemPrompt != p.Settings.SystemPrompt, !p.canEnter(settings.PermissionMode):
		return false
	case p.Withholds && settings.PermissionMode != agent.ModePlan:
		return false
	case newEffort && (settings.Effort == "" || settings.Effort == "max"): // the CLI's settings have no name for these
		return false
	case newEffort:
		p.request(out, object{"subtype": "apply_flag_settings", "settings": object{"effortLevel": settings.Effort}})
	}
	if settings.Model != p.Settings.Model {
		p.request(out, object{"subtype": "set_model", "model": cmp.Or(settings.Model, "default")})
	}
	if settings.PermissionMode != p.Settings.PermissionMode {
		p.setMode(out, settings.PermissionMode)
	}
	p.Settings = settings
	return true
}

func (p *protocol) Line(out agent.Sink, line proc.Line) bool {
	switch {
	case p.Rejected:
		return true
	case line.Stderr:
		return p.rejects(out, line.Text)
	case line.Dropped > 0:
		return p.dropped(out, line.Text)
	}
	text := line.Text
	if !utf8.ValidString(text) {
		text = strings.ToValidUTF8(text, "\uFFFD")
	}
	switch { // the two commonest frames are checked as they are read
	case strings.HasPrefix(text, `{"type":"assistant",`):
		return p.assistant(out, text)
	case strings.HasPrefix(text, `{"type":"stream_event","event":{"type":"content_block_delta",`):
		return p.contentDelta(out, text)
	case !jsonscan.Valid(text):
		return strings.HasPrefix(text, resumeRejected) && p.rejects(out, text)
	}
	return p.frame(out, gjson.Parse(text))
}

func (p *protocol) frame(out agent.Sink, frame gjson.Result) bool {
	switch frame.Get("type").Str {
	case "assistant":
		return p.assistant(out, frame.Raw)
	case "stream_event":
		return p.streamEvent(out, frame)
	case "user":
		return p.user(out, frame)
	case "result":
		p.result(out, frame)
	case "system":
		p.system(out, frame)
	case "command_lifecycle":
		if frame.Get("wakeup_source").Exists() {
			p.timerFired(out, frame)
		}
		p.receipt(out, frame.Get("command_uuid").Str, frame.Get("state").Str)
	case "control_request":
		return p.controlRequest(out, frame)
	case "control_response":
		p.controlResponse(out, frame.Get("response"))
	case "control_cancel_request":
		id := frame.Get("request_id").Str
		p.forgetRequest(id)
		out.Withdraw(id)
	case "rate_limit_event":
		p.rateLimit(out, frame.Get("rate_limit_info"))
	case "conversation_reset":
		p.cleared(out)
	case "auth_status":
		notify(out, frame.Get("error").Str)
	case "active_goal", "tool_progress", "tool_use_summary", "keep_alive", "prompt_suggestion":
	default:
		return false
	}
	return true
}

// rejects reports whether the CLI's own words say that it cannot resume. Once
// the conversation has gone on, the same words can only be a quotation.
func (p *protocol) rejects(out agent.Sink, words string) bool {
	if p.Resuming != "" && strings.Contains(words, resumeRejected) {
		p.reject(out)
	}
	return p.Rejected
}

func (p *protocol) reject(out agent.Sink) {
	p.Rejected, p.Held = true, nil
	out.RejectResume()
}

// dropped handles the beginning of a line that was too long. A result's type comes near its end.
func (p *protocol) dropped(out agent.Sink, beginning string) bool {
	frame := gjson.Parse(beginning)
	switch kind := frame.Get("type").Str; {
	case kind == "result", kind == "" && (frame.Get("total_cost_usd").Exists() || frame.Get("num_turns").Exists()):
		p.loseResult(out)
	case kind == "control_request":
		respond(out, frame.Get("request_id").Str, denial("This call is too large to be shown for approval."))
	default:
		return false
	}
	return true
}

func (p *protocol) Exited(out agent.Sink, exit proc.Exit) {
	if p.Rejected {
		return
	}
	if t := p.Memo.Totals; t != nil && exit.Signal != "SIGKILL" && !exit.Lost && p.Greeted {
		t.Saved = t.Latest
		p.remember(out)
	}
	if p.Held == nil && len(p.Meter.Seen) > 0 && (p.inTurn() || p.Tasks.Running > 0 || p.Tasks.Finished) {
		// No result will cover what a background subagent spent between turns, and only a turn can account for it.
		out.BeginTurn()
		out.Spent(p.Meter.Seen)
	}
	// Without its last result, a run that was killed or went on working did not end as the held one says.
	if p.Held != nil && (p.Held.Status != event.StatusOK || exit.Code == 0 && !p.Turn.Running) {
		out.EndTurn(*p.Held)
		p.Held = nil
	}
}

func (p *protocol) remember(out agent.Sink) {
	if !p.OneShot {
		out.Remember(event.JSON(p.Memo))
	}
}

func (p *protocol) nextID(prefix string) string {
	p.Serial++
	return prefix + strconv.Itoa(p.Serial)
}

func write(out agent.Sink, frame object) { out.Write(append(event.JSON(frame), '\n')) }
