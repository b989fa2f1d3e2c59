package codex

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/agent/jsonrpc"
	"github.com/belay/belay/internal/agent/wire"
	"github.com/belay/belay/internal/event"
)

// turn is a turn as Belay sees it. It lasts until every message sent has been
// answered and Codex's own subagents are done, so it may span several of Codex's.
type turn struct {
	Result     event.Result `json:"Result"`
	Spend      event.Spend  `json:"Spend"`
	Incomplete bool         `json:"Incomplete"` // a call of the model was cut, and Codex never reports those
	Drafts     []draft      `json:"Drafts"`     // the items that are streaming
	Threads    []string     `json:"Threads"`    // those that have worked on it
	Compacting bool         `json:"Compacting"`
	Cancelled  bool         `json:"Cancelled"`
	Swept      bool         `json:"Swept"`   // after a cancel: its commands have been looked for
	Deleted    bool         `json:"Deleted"` // of a run: its conversation
	// Blocked is why a hook has kept the model from answering.
	Blocked string `json:"Blocked"`
}

func newTurn() *turn { return &turn{Result: event.Result{Status: event.StatusOK}} }

func (p *protocol) Send(out agent.Sink, message agent.Message) {
	if p.Turn == nil {
		p.Turn = newTurn()
	}
	if !p.busy() { // the message is the reply
		p.withdrawQuestions(out)
	}
	p.Queue = append(p.Queue, inputOf(message))
	p.advance(out)
}

func (p *protocol) Cancel(out agent.Sink) {
	if p.Turn == nil || p.Turn.Cancelled {
		return
	}
	p.Queue, p.Turn.Cancelled = nil, true
	for _, id := range slices.Sorted(maps.Keys(p.Threads)) {
		if t := p.Threads[id]; t.Phase == running {
			p.interrupt(out, id)
		}
	}
	p.advance(out)
}

func (p *protocol) interrupt(out agent.Sink, threadID string) {
	p.Conn.Call(out, "turn/interrupt", object{"threadId": threadID, "turnId": p.Threads[threadID].Turn})
}

func (p *protocol) awaits(methods ...string) bool { return slices.ContainsFunc(methods, p.Conn.Awaits) }

func (p *protocol) busy() bool {
	for _, t := range p.Threads {
		if t.Phase != idle {
			return true
		}
	}
	return p.Turn.Compacting
}

// advance takes the turn's next step, if nothing that it depends on is outstanding.
func (p *protocol) advance(out agent.Sink) {
	switch {
	case p.Turn == nil || p.awaits("turn/start", "thread/backgroundTerminals/list", "thread/backgroundTerminals/terminate", "thread/delete"):
	case len(p.Queue) > 0:
		p.deliver(out)
	case p.busy(), p.awaitsPerson():
	case p.Turn.Cancelled && !p.Turn.Swept:
		p.Turn.Swept = true
		p.findCommands(out)
		p.advance(out)
	case p.launch.OneShot && p.Root != "" && !p.Turn.Deleted:
		// An ephemeral conversation would leave nothing to delete, but Codex's subagents begin from its file.
		p.Turn.Deleted = true
		p.Conn.Call(out, "thread/delete", object{"threadId": p.Root})
	default:
		p.endTurn(out)
	}
}

// deliver gives Codex the oldest waiting message. Starting a turn while one runs steers that one.
func (p *protocol) deliver(out agent.Sink) {
	switch next := p.Queue[0]; {
	case p.Turn.Compacting || p.awaits("initialize", "config/read", "skills/list", "thread/start", "thread/resume"):
	case p.Root == "" && p.model() == "" && p.forgetsEffort() && p.awaits("model/list"):
	case !p.Surveyed:
		p.survey(out)
	case p.Root == "":
		p.open(out)
	case next.Steer && p.threadNamed(p.Root).Phase != idle:
	case !next.compacts():
		next.Steer = p.threadNamed(p.Root).Phase != idle
		p.Queue = slices.Delete(p.Queue, 0, 1)
		p.Given = append(p.Given, next)
		p.startTurn(out, next)
	case !p.busy():
		p.Queue, p.Turn.Compacting = slices.Delete(p.Queue, 0, 1), true
		out.Taken(next.ID)
		p.Conn.Call(out, "thread/compact/start", object{"threadId": p.Root})
	}
}

func (p *protocol) startTurn(out agent.Sink, in input) {
	mode := enforce(p.Settings.PermissionMode)
	params := object{
		"threadId": p.Root, "input": p.content(in), "clientUserMessageId": in.ID,
		"approvalPolicy": mode.approvals, "sandboxPolicy": object{"type": mode.sandboxType},
	}
	if model := p.model(); model != "" {
		params["model"], p.threadNamed(p.Root).Model = model, model
		if chose := p.Settings.Model != ""; chose != p.Memo.ChoseModel {
			p.Memo.ChoseModel = chose
			p.remember(out)
		}
	}
	if p.Settings.Effort != "" {
		params["effort"] = p.Settings.Effort
	}
	if chose := p.Settings.Effort != ""; chose != p.Memo.ChoseEffort {
		p.Memo.ChoseEffort = chose
		p.remember(out)
	}
	if schema := strictCopy(p.launch.JSONSchema); schema != nil {
		params["outputSchema"] = schema
	} else if len(p.launch.JSONSchema) > 0 {
		p.inject(out, p.Root, "developer", schemaInstructions(p.launch.JSONSchema))
	}
	p.Conn.Call(out, "turn/start", params)
}

func (p *protocol) accepted(out agent.Sink, message jsonrpc.Message) {
	root, id := p.threadNamed(p.Root), message.Result.Get("turn.id").Str
	switch last := len(p.Given) - 1; {
	case p.Turn == nil:
	case message.Error != nil && last >= 0 && p.Given[last].Steer:
		if !p.Turn.Cancelled {
			p.Queue = slices.Insert(p.Queue, 0, p.Given[last])
		}
		p.Given = p.Given[:last]
	case message.Error != nil:
		p.refused(out, message.Error)
	case id != "" && id != root.Turn:
		root.Turn, root.Phase = id, accepted
	}
}

// taken follows a message into the conversation. A Codex that does not name it takes them in order.
func (p *protocol) taken(out agent.Sink, clientID string) {
	if i := slices.IndexFunc(p.Given, func(in input) bool { return clientID == "" || in.ID == clientID }); i >= 0 {
		if !p.Given[i].Own {
			out.Taken(p.Given[i].ID)
		}
		p.Given = slices.Delete(p.Given, i, i+1)
	}
}

func (p *protocol) turnStarted(out agent.Sink, params gjson.Result) {
	if p.Turn == nil { // Codex goes on by itself, as towards a goal
		p.Turn = newTurn()
		out.BeginTurn()
	}
	t := p.thread(params)
	t.Turn, t.Phase = params.Get("turn.id").Str, running
	if p.Turn.Spend == nil { // should the process be killed before its first figures
		out.Spent(event.Spend{p.threadNamed(p.Root).Model: {Incomplete: true}})
	}
	id := params.Get("threadId").Str
	if !slices.Contains(p.Turn.Threads, id) {
		p.Turn.Threads = append(p.Turn.Threads, id)
	}
	if p.Turn.Cancelled {
		p.interrupt(out, id)
	}
}

func (p *protocol) turnEnded(out agent.Sink, params gjson.Result, result event.Result) {
	t, id := p.thread(params), params.Get("turn.id").Str
	if t.Phase == idle || id == t.Turn || id == "" { // and not once a later one has been accepted
		t.Turn, t.Phase = cmp.Or(id, t.Turn), idle
	}
	if p.Turn == nil {
		return
	}
	p.Turn.Incomplete = p.Turn.Incomplete || result.Status == event.StatusCancelled
	if p.isRoot(params) {
		p.cutDrafts(out)
		if p.Turn.Blocked != "" && result.Status == event.StatusOK {
			result = event.Failed(event.CodeBlocked, "%s", p.Turn.Blocked)
		}
		p.Turn.Blocked = ""
		result.Text = p.Turn.Result.Text
		p.Turn.Result, p.Turn.Compacting = result, false
	}
}

// findCommands looks for the commands of a cancelled turn, which an interrupt
// leaves running. The newest may not have been announced yet.
func (p *protocol) findCommands(out agent.Sink) {
	for _, id := range p.Turn.Threads {
		p.Waiting[p.Conn.Call(out, "thread/backgroundTerminals/list", object{"threadId": id})] = id
	}
}

// endCommands spares what earlier turns left running, such as a dev server.
func (p *protocol) endCommands(out agent.Sink, threadID string, terminals gjson.Result) {
	for _, listed := range terminals.Array() {
		id := listed.Get("itemId").Str
		c, announced := p.Calls[id]
		if !announced {
			p.Calls[id] = call{Thread: threadID}
			out.Event(described(event.Event{
				Type: event.TypeToolCall, CallID: id, ParentCallID: p.threadNamed(threadID).SpawnedBy,
				Name: shellTool, Input: wire.Input(listed.Get("{command}")),
			}))
		}
		if !c.Background {
			p.terminate(out, threadID, listed)
		}
	}
}

func (p *protocol) endTurn(out agent.Sink) {
	end := agent.TurnEnd{Result: p.Turn.Result, Spend: p.spend()}
	// A subagent's model may have said more, but it is not the one that answered.
	if model := p.threadNamed(p.Root).Model; end.Spend[model].OutputTokens > 0 {
		end.Model = model
	}
	switch {
	case p.Turn.Cancelled:
		end.Result = agent.Cancelled()
	case end.Status == event.StatusOK && len(p.launch.JSONSchema) > 0:
		end.Result = structured(end.Text, p.launch.JSONSchema)
	}
	p.closeCalls(out)
	for _, id := range slices.Sorted(maps.Keys(p.Requests)) {
		p.withdraw(out, id)
	}
	p.Turn, p.Given = nil, nil
	out.EndTurn(end)
}
