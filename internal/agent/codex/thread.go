package codex

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/agent/failure"
	"github.com/belay/belay/internal/agent/jsonrpc"
	"github.com/belay/belay/internal/agent/wire"
	"github.com/belay/belay/internal/event"
)

// notThere finds the refusals to resume that mean a missing or unreadable file.
// The others, such as a conversation that is open in a terminal, lose nothing.
var notThere = regexp.MustCompile(`no rollout found|invalid paginated history|invalid session id|failed to (read|load) (thread|session|rollout)`)

// thread is the conversation, or one of Codex's own subagents.
type thread struct {
	Model     string  `json:"Model"`
	SpawnedBy string  `json:"SpawnedBy"` // a subagent's tool call
	Turn      string  `json:"Turn"`      // the latest to be accepted or started
	Phase     phase   `json:"Phase"`
	Total     *tokens `json:"Total"` // as last reported
}

type phase int

const (
	idle     phase = iota
	accepted       // its turn cannot be interrupted yet
	running
)

// thread returns the thread that a message is about.
func (p *protocol) thread(params gjson.Result) *thread {
	return p.threadNamed(params.Get("threadId").Str)
}

func (p *protocol) threadNamed(id string) *thread {
	if p.Threads[id] == nil {
		p.Threads[strings.Clone(id)] = &thread{}
	}
	return p.Threads[id]
}

func (p *protocol) isRoot(params gjson.Result) bool { return params.Get("threadId").Str == p.Root }

// survey asks what must be known before the conversation opens, and what the menu needs.
func (p *protocol) survey(out agent.Sink) {
	p.Conn.Notify(out, "initialized", nil)
	p.Menu.Commands = []agent.Choice{wire.CompactChoice()}
	p.Conn.Call(out, "config/read", object{"cwd": ".", "includeLayers": p.launch.Isolated})
	p.Conn.Call(out, "skills/list", object{})
	if !p.launch.OneShot {
		p.Conn.Call(out, "model/list", object{})
	}
}

func (p *protocol) learn(out agent.Sink, message jsonrpc.Message) {
	if message.Error != nil && message.Method == "config/read" && p.launch.Isolated {
		p.refused(out, message.Error) // there is no telling what to leave out
		return
	}
	switch result := message.Result; message.Method {
	case "config/read":
		p.DefaultModel = strings.Clone(cmp.Or(result.Get("config.model").Str, p.DefaultModel))
		for _, folder := range result.Get("layers.#.name.dotCodexFolder").Array() {
			p.Projects = append(p.Projects, path.Dir(folder.Str))
		}
		p.Surveyed = true
	case "skills/list":
		p.Menu.Commands = append(p.Menu.Commands, wire.Choices(result.Get("data.0.skills.#(enabled==true)#"), "name")...)
	case "model/list":
		p.Menu.Models = wire.Choices(result.Get("data"), "model")
		p.DefaultModel = strings.Clone(cmp.Or(p.DefaultModel, result.Get("data.#(isDefault==true).model").Str))
	}
	if !p.awaits("config/read", "skills/list", "model/list") {
		out.Offer(p.Menu)
	}
}

// open starts or resumes the conversation. A resume forgets the sandbox and the MCP servers, so both get everything.
func (p *protocol) open(out agent.Sink) {
	config := object{"tools.update_plan.enabled": true}
	if len(p.launch.MCPServers) > 0 {
		config["mcp_servers"] = mcpConfig(p.launch.MCPServers, p.FailedServers)
	}
	if len(p.Projects) > 0 {
		config["projects"] = distrust(p.Projects)
	}
	mode := enforce(p.Settings.PermissionMode)
	params := object{"approvalPolicy": mode.approvals, "approvalsReviewer": "user", "sandbox": mode.sandbox, "config": config}
	if model := p.model(); model != "" {
		params["model"] = model
	}
	if p.Settings.SystemPrompt != "" {
		params["developerInstructions"] = p.Settings.SystemPrompt
	}
	if p.launch.SessionID == "" {
		// It takes the process's directory. Given one, Codex would record it as trusted in the user's configuration.
		p.Conn.Call(out, "thread/start", params)
		return
	}
	params["threadId"], params["cwd"], params["excludeTurns"] = p.launch.SessionID, p.launch.Cwd, true
	p.Conn.Call(out, "thread/resume", params)
}

// distrust turns off the hooks, rules and MCP servers of these directories, for one thread.
func distrust(directories []string) object {
	projects := object{}
	for _, directory := range directories {
		projects[directory] = object{"trust_level": "untrusted"}
	}
	return projects
}

// model returns the model to name, if any. A conversation keeps the last that was named,
// and its last effort too unless it is resumed with a model.
func (p *protocol) model() string {
	if p.Settings.Model == "" && (p.Memo.ChoseModel || p.forgetsEffort()) {
		return p.DefaultModel
	}
	return p.Settings.Model
}

func (p *protocol) forgetsEffort() bool { return p.Memo.ChoseEffort && p.Settings.Effort == "" }

func (p *protocol) opened(out agent.Sink, message jsonrpc.Message) {
	resumed := message.Method == "thread/resume"
	result := message.Result
	id := result.Get("thread.id").Str
	blank := result.Get("thread.preview").Str == "" && result.Get("turnsBackwardsCursor").Str == ""
	switch {
	case message.Error != nil && p.excuseServers(out, message.Error.Message):
		return // advance opens it again
	case message.Error != nil && (!resumed || !notThere.MatchString(message.Error.Message)):
		p.refused(out, message.Error)
		return
	case resumed && (id != p.launch.SessionID || blank):
		p.Queue, p.Turn = nil, nil
		out.RejectResume()
		return
	case id == "":
		p.refused(out, &jsonrpc.Error{Message: "it named no conversation"})
		return
	}
	p.Root, p.Cwd = id, result.Get("cwd").Str
	p.threadNamed(id).Model = result.Get("model").Str
	out.Session(id)

	if prompt := digest(p.Settings.SystemPrompt); prompt != p.Memo.Prompt {
		if resumed { // Codex goes on with the instructions that the conversation began with
			p.inject(out, id, "developer", replacementPrompt(p.Settings.SystemPrompt))
		}
		p.Memo.Prompt = prompt
		p.remember(out)
	}
}

// excuseServers lets a session do without the MCP servers that a refusal names, and reports whether there were any.
func (p *protocol) excuseServers(out agent.Sink, refusal string) (excused bool) {
	_, failures, _ := strings.Cut(refusal, "required MCP servers failed to initialize:")
	for _, name := range slices.Sorted(maps.Keys(p.launch.MCPServers)) {
		needed := p.launch.OneShot || name == agent.ToolServer
		if !needed && strings.Contains(failures, " "+name+": ") && !slices.Contains(p.FailedServers, name) {
			p.FailedServers, excused = append(p.FailedServers, name), true
			out.Event(event.Notice("The MCP server " + name + " failed to start, and Codex goes on without it."))
		}
	}
	return excused
}

func replacementPrompt(prompt string) string {
	if prompt == "" {
		return "The custom instructions given earlier in this conversation no longer apply."
	}
	return "These custom instructions replace any given earlier in this conversation.\n\n" + prompt
}

// inject adds a message to what the model sees, without starting or cutting a reply.
func (p *protocol) inject(out agent.Sink, threadID, role, text string) {
	item := object{"type": "message", "role": role, "content": []object{{"type": "input_text", "text": text}}}
	p.Conn.Call(out, "thread/inject_items", object{"threadId": threadID, "items": []object{item}})
}

// refused ends a turn that Codex would not begin. The next message tries again.
func (p *protocol) refused(out agent.Sink, refusal *jsonrpc.Error) {
	if p.Turn == nil {
		return
	}
	switch reason := refusal.Message; {
	case strings.Contains(reason, "active writer"):
		p.Turn.Result = event.Failed(event.CodeRefused, "This conversation is open in another program, such as Codex in a terminal. Close it there first.")
	case failure.Code(0, reason) == event.CodeNotLoggedIn && !strings.Contains(reason, "MCP"):
		p.Turn.Result = event.Failed(event.CodeNotLoggedIn, "%s", reason)
	default:
		p.Turn.Result = event.Failed(event.CodeRefused, "Codex refused: %s", p.launch.Sanitise(reason))
	}
	p.Queue = nil
	p.endTurn(out)
}

func digest(text string) string {
	if text == "" {
		return ""
	}
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:8])
}
