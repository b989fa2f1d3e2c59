package acp

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/agent/jsonrpc"
	"github.com/belay/belay/internal/event"
)

const protocolVersion = 1

// session is what the agent has said about itself and its conversation.
type session struct {
	ID     string     `json:"ID"` // empty until it is open
	Images bool       `json:"Images"`
	Menu   agent.Menu `json:"Menu"`
	Mode   selector   `json:"Mode"`
	Model  selector   `json:"Model"`
	Effort selector   `json:"Effort"`
	// Asked is the model, or else the mode or the effort, that a pending call is setting.
	Asked       string `json:"Asked"`
	AskedMode   bool   `json:"AskedMode"`
	AskedEffort bool   `json:"AskedEffort,omitempty"`

	// Replayed says that the agent has shown some history while loading.
	Replayed bool `json:"Replayed"`
	// Probing says that a load wanted a login, and that a new session is being opened to see if that is true.
	Probing bool `json:"Probing"`
}

func (p *protocol) initialized(out agent.Sink, m jsonrpc.Message) {
	if m.Error != nil {
		p.giveUp(out, failed(m.Error, event.CodeCrashed))
		return
	}
	if version := m.Result.Get("protocolVersion"); version.Int() != protocolVersion {
		p.giveUp(out, event.Failed(event.CodeUnsupported, "The agent speaks version %s of ACP, and Belay version %d.", version, protocolVersion))
		return
	}
	can := m.Result.Get("agentCapabilities")
	for _, name := range slices.Sorted(maps.Keys(p.launch.MCPServers)) {
		if kind := transport(p.launch.MCPServers[name]); kind != "stdio" && !can.Get("mcpCapabilities").Get(kind).Bool() {
			p.giveUp(out, event.Failed(event.CodeUnsupported, "The agent cannot reach the MCP server %q: it does not support %s.", name, kind))
			return
		}
	}
	p.Session.Images = can.Get("promptCapabilities.image").Bool()

	switch {
	case p.launch.SessionID == "":
		p.open(out, methodNew)
	case can.Get("loadSession").Bool():
		p.open(out, methodLoad)
	case can.Get("sessionCapabilities.resume").IsObject():
		p.open(out, methodResume)
	default:
		out.RejectResume()
	}
}

func (p *protocol) open(out agent.Sink, method string) {
	params := object{"cwd": p.launch.Cwd, "mcpServers": mcpServers(p.launch.MCPServers)}
	if method != methodNew {
		params["sessionId"] = p.launch.SessionID
	}
	p.Conn.Call(out, method, params)
}

func (p *protocol) created(out agent.Sink, m jsonrpc.Message) {
	switch id := m.Result.Get("sessionId").Str; {
	case m.Error != nil:
		p.giveUp(out, failed(m.Error, event.CodeCrashed))
	case p.Session.Probing:
		p.Dialect.loadUnauthorized(p, out)
		out.RejectResume()
	case id == "":
		p.giveUp(out, event.Failed(event.CodeCrashed, "The agent opened a session without an id."))
	default:
		p.opened(out, id, m.Result)
	}
}

// loaded trusts a load only if the agent replayed something, as the protocol
// requires: otherwise it has begun a blank conversation under the old id.
func (p *protocol) loaded(out agent.Sink, m jsonrpc.Message) {
	id := cmp.Or(m.Result.Get("sessionId").Str, p.launch.SessionID)
	switch {
	case m.Error != nil && m.Error.Code == codeAuthRequired:
		p.Session.Probing = true
		p.open(out, methodNew)
	case m.Error != nil, id != p.launch.SessionID, m.Method == methodLoad && !p.Session.Replayed:
		out.RejectResume()
	default:
		p.opened(out, id, m.Result)
	}
}

func (p *protocol) opened(out agent.Sink, id string, result gjson.Result) {
	s := &p.Session
	s.ID = id
	s.Mode.read(result.Get("modes.currentModeId"), result.Get("modes.availableModes"), "id")
	s.Model.read(result.Get("models.currentModelId"), result.Get("models.availableModels"), "modelId")
	s.readOptions(result.Get("configOptions"))
	s.Model.Default = s.Model.Current
	out.Session(id)
	p.offer(out)
	if p.launch.SessionID == "" && len(p.launch.Memo) > 0 {
		p.remember(out) // the old one was another conversation's
	}
}

func (p *protocol) offer(out agent.Sink) {
	p.Session.Menu.Models = p.Session.Model.Choices
	out.Offer(p.Session.Menu)
}

// giveUp has the process exit, so that the next message starts another, which
// sees a login made meanwhile.
func (p *protocol) giveUp(out agent.Sink, why event.Result) {
	p.Failure = &why
	out.CloseInput()
	if p.launch.OneShot {
		p.failWaiting(out, why)
	}
}

func transport(server agent.MCPServer) string {
	switch {
	case server.URL == "":
		return "stdio"
	case server.Type == "sse":
		return "sse"
	}
	return "http"
}

func mcpServers(servers map[string]agent.MCPServer) []object {
	list := []object{}
	for _, name := range slices.Sorted(maps.Keys(servers)) {
		server := servers[name]
		if kind := transport(server); kind == "stdio" {
			list = append(list, object{"name": name, "command": server.Command, "args": append([]string{}, server.Args...), "env": pairs(server.Env)})
		} else {
			list = append(list, object{"name": name, "type": kind, "url": server.URL, "headers": pairs(server.Headers)})
		}
	}
	return list
}

func pairs(values map[string]string) []object {
	list := []object{}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		list = append(list, object{"name": name, "value": values[name]})
	}
	return list
}
