package pi

import (
	"encoding/base64"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/agent/wire"
	"github.com/belay/belay/internal/event"
)

// turn lasts until Pi has settled with every message sent: through retries, compaction and steers.
type turn struct {
	Result     event.Result    `json:"Result"`
	Output     json.RawMessage `json:"Output,omitempty"`
	Denied     []event.Denial  `json:"Denied"`
	Drafts     []string        `json:"Drafts"`    // the items of the latest reply that are unfinished
	Streaming  event.Usage     `json:"Streaming"` // of the reply under way
	Incomplete bool            `json:"Incomplete"`
	Cancelled  bool            `json:"Cancelled"`
}

func newTurn() *turn { return &turn{Result: event.Result{Status: event.StatusOK}} }

// prompt is a message that waits for Pi to be ready for it.
type prompt struct {
	ID     string  `json:"ID"`
	Text   string  `json:"Text"`
	Images []image `json:"Images"`
	// Own marks one that the driver wrote itself, and that is no message of the block's.
	Own bool `json:"Own"`
	// Steer marks one that was given to a run. If Pi refuses it, it waits for the next.
	Steer bool `json:"Steer"`
	// Queued is its text in Pi's own queue, with any skill or template expanded.
	Queued string `json:"Queued"`
}

type image struct {
	Type     string `json:"type"`
	Data     string `json:"data"`
	MimeType string `json:"mimeType"`
}

func (p *protocol) Send(out agent.Sink, message agent.Message) {
	if p.Turn == nil {
		p.Turn = newTurn()
	}
	next := prompt{ID: message.ID, Text: wire.TextWithPaths(message)}
	if message.Literal && strings.HasPrefix(strings.TrimSpace(next.Text), "/") {
		next.Text = wire.WordJoiner + next.Text
	}
	if p.launch.OneShot {
		p.Given = []prompt{{ID: next.ID}}
		out.Write([]byte(next.Text))
		out.CloseInput()
		return
	}
	for _, a := range wire.Images(message) {
		next.Images = append(next.Images, image{"image", base64.StdEncoding.EncodeToString(a.Data), a.MediaType})
	}
	p.Queue = append(p.Queue, next)
	p.advance(out)
}

func (p *protocol) Cancel(out agent.Sink) {
	if p.Turn == nil || p.launch.OneShot {
		return
	}
	p.Queue, p.Turn.Cancelled = nil, true
	if p.Ready {
		p.abort(out)
	}
	p.closeDialogs(out) // an abort waits for them
	p.advance(out)
}

// abort first clears Pi's queue, which it would otherwise go on with.
func (p *protocol) abort(out agent.Sink) {
	p.command(out, "clear_queue", nil)
	p.command(out, "abort", nil)
}

// advance takes the turn's next step, if nothing that it depends on is outstanding.
func (p *protocol) advance(out agent.Sink) {
	switch {
	case p.Turn == nil || p.launch.OneShot:
	case !p.Ready:
		if len(p.Queue) == 0 {
			p.endTurn(out)
		}
	case p.awaits("prompt", "compact", "get_state", "abort"):
	case len(p.Queue) > 0:
		p.deliver(out)
	case p.Running:
	case !p.Turn.Cancelled && slices.ContainsFunc(p.Given, prompt.isQueued):
		p.takeBack(out)
	default:
		p.endTurn(out)
	}
}

func (m prompt) isQueued() bool { return m.Queued != "" }

// takeBack empties the queue of a Pi that has stopped, where steers would wait for some later
// message. After a run that went well they begin the next.
func (p *protocol) takeBack(out agent.Sink) {
	p.command(out, "clear_queue", nil)
	for _, steer := range p.Given {
		if steer.isQueued() && p.Turn.Result.Status == event.StatusOK {
			steer.Queued = ""
			p.Queue = append(p.Queue, steer)
		}
	}
	p.Given = nil
	p.advance(out)
}

// queued notes the text under which Pi has queued the prompt that it is being given.
func (p *protocol) queued(steering []gjson.Result) {
	last := len(p.Given) - 1
	if p.awaits("prompt") && last >= 0 && len(steering) > last && !p.Given[last].isQueued() {
		p.Given[last].Queued = steering[len(steering)-1].Str
	}
}

// taken follows a message into the conversation. An extension's own messages come the same way.
func (p *protocol) taken(out agent.Sink, text string) {
	if i := slices.IndexFunc(p.Given, func(m prompt) bool { return strings.HasPrefix(text, m.Queued) }); i >= 0 {
		p.take(out, i)
	}
}

func (p *protocol) take(out agent.Sink, i int) {
	if !p.Given[i].Own {
		out.Taken(p.Given[i].ID)
	}
	p.Given = slices.Delete(p.Given, i, i+1)
}

// handled follows a message that an extension took for itself, and which may have changed the model or the conversation.
func (p *protocol) handled(out agent.Sink) {
	if last := len(p.Given) - 1; last >= 0 {
		if isCommand := strings.HasPrefix(strings.TrimSpace(p.Given[last].Text), "/"); !isCommand && !p.Running {
			p.Turn.Result = intercepted()
		}
		p.take(out, last)
	}
	p.command(out, "get_state", nil)
}

func intercepted() event.Result {
	return event.Failed(event.CodeBlocked, "One of Pi's extensions kept the message from the model.")
}

func (p *protocol) deliver(out agent.Sink) {
	next := p.Queue[0]
	switch word, instructions, _ := strings.Cut(strings.TrimSpace(next.Text), " "); {
	case next.Steer && p.Running:
		return
	case word != "/"+wire.Compact:
		next.Steer = p.Running
		p.Given = append(p.Given, next)
		// As a steer it joins a run, and starts one if that has just ended.
		p.command(out, "prompt", object{"message": next.Text, "images": append([]image{}, next.Images...), "streamingBehavior": "steer"})
	case p.Running:
		return
	default:
		out.Taken(next.ID)
		p.command(out, "compact", object{"customInstructions": instructions})
	}
	p.Queue = slices.Delete(p.Queue, 0, 1)
}

func (p *protocol) accepted(out agent.Sink, response gjson.Result) {
	reason, last := response.Get("error").Str, len(p.Given)-1
	switch disposition := response.Get("data.disposition").Str; {
	case p.Turn == nil:
	case !response.Get("success").Bool() && last >= 0 && p.Given[last].Steer:
		if !p.Turn.Cancelled {
			p.Queue = slices.Insert(p.Queue, 0, p.Given[last])
		}
		p.Given = p.Given[:last]
	case !response.Get("success").Bool():
		p.Turn.Result = failed(reason)
		if p.Turn.Result.Error.Code == event.CodeModelError {
			p.Turn.Result.Error.Code = event.CodeRefused
		}
	case disposition == "started":
		p.Running = true
	case disposition == "handled":
		p.handled(out)
	case p.Turn.Cancelled && disposition == "queued":
		p.abort(out)
	}
}

func (p *protocol) started(out agent.Sink) {
	if p.Turn == nil { // by an extension
		p.Turn = newTurn()
		out.BeginTurn()
	}
	p.Running = true
	if p.Turn.Cancelled && !p.launch.OneShot { // before there was anything to abort
		p.abort(out)
	}
}

func (p *protocol) settled(out agent.Sink, aborted bool) {
	p.Running = false
	if p.Turn == nil {
		return
	}
	if aborted {
		p.Turn.Result = agent.Cancelled()
	}
	if p.launch.OneShot {
		p.endTurn(out)
	}
}

func (p *protocol) endTurn(out agent.Sink) {
	end := agent.TurnEnd{Result: p.Turn.Result, Spend: p.spend()}
	switch {
	case p.Turn.Cancelled:
		end.Result = agent.Cancelled()
	case end.Status != event.StatusOK || len(p.launch.JSONSchema) == 0:
	case p.Turn.Output == nil:
		end.Result = event.Failed(event.CodeModelError, "The model gave no answer that fits json_schema.")
	default:
		end.Output = p.Turn.Output
	}
	end.Denied = p.Turn.Denied
	p.closeDialogs(out)
	p.Turn, p.Given, p.Spend, p.Fatal = nil, nil, nil, nil
	out.EndTurn(end)
}

// count adds a finished call of a model. Pi gives a cost of 0 for a model whose prices it lacks.
func (p *protocol) count(out agent.Sink, model string, report gjson.Result) {
	usage := usageOf(report)
	if usage.Tokens() == 0 {
		return
	}
	if p.Spend == nil {
		p.Spend = event.Spend{}
	}
	p.Spend[model] = p.Spend[model].Plus(usage)
	if p.Turn != nil {
		out.Spent(p.spend())
	}
}

// spend returns all that the turn has used, with the reply under way.
func (p *protocol) spend() event.Spend {
	spend := event.Spend{}
	maps.Copy(spend, p.Spend)
	if unfinished := p.Turn.Streaming; unfinished.Tokens() > 0 || p.Turn.Incomplete {
		unfinished.Incomplete = true
		spend[p.Model] = spend[p.Model].Plus(unfinished)
	}
	return spend
}

func usageOf(report gjson.Result) event.Usage {
	const maxCost = 1e9 // beyond all reason, and infinity could not be stored
	usage := event.Usage{
		InputTokens: report.Get("input").Int(), OutputTokens: report.Get("output").Int(),
		CacheReadTokens: report.Get("cacheRead").Int(), CacheWriteTokens: report.Get("cacheWrite").Int(),
	}
	if cost := report.Get("cost.total").Float(); cost > 0 && cost < maxCost {
		usage.CostUSD = event.Dollars(cost)
	}
	return usage
}
