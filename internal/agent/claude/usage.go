package claude

import (
	"cmp"
	"math"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/event"
)

// syntheticModel marks messages that the CLI made up itself.
const syntheticModel = "<synthetic>"

// meter follows the model's messages as they come. Only a result is exact, and has a cost.
type meter struct {
	Seen    event.Spend       `json:"Seen"`    // since the last result
	Counted map[string]string `json:"Counted"` // the latest message that is in Seen, by parent call
	Model   string            `json:"Model"`   // of the main conversation's latest message
	Output  int64             `json:"Output"`  // the tokens of that message, as far as counted
	Fill    event.ContextFill `json:"Fill"`
	Resumed bool              `json:"Resumed"` // and it has not yet given a result
}

// totals are the CLI's running totals for a conversation. It saves them when it
// exits in good order, and a resume goes on from there.
type totals struct {
	Latest event.Spend `json:"Latest,omitempty"`
	Saved  event.Spend `json:"Saved,omitempty"`
}

// countMessage counts a model's message once, in however many frames it comes.
func (p *protocol) countMessage(out agent.Sink, r reply) {
	m := &p.Meter
	if r.usage == "" || r.model == syntheticModel || m.Counted[r.parent] == r.id {
		return
	}
	if m.Counted == nil {
		m.Counted = map[string]string{}
	}
	m.Counted[strings.Clone(r.parent)] = strings.Clone(r.id)
	used := apiUsage(gjson.Parse(r.usage))
	if r.parent != "" {
		p.see(out, strings.Clone(r.model), used)
		return
	}
	if m.Model != r.model {
		m.Model = strings.Clone(r.model)
	}
	p.Turn.Model = m.Model
	m.Output = used.OutputTokens
	p.see(out, m.Model, used)
	p.fill(out, used.Tokens())
}

// countOutput takes the true output of the latest message, which is known only at its end.
func (p *protocol) countOutput(out agent.Sink, tokens int64) {
	if more := tokens - p.Meter.Output; more > 0 {
		p.Meter.Output = tokens
		p.see(out, p.Meter.Model, event.Usage{OutputTokens: more})
		p.fill(out, p.Meter.Fill.Used+more)
	}
}

func (p *protocol) see(out agent.Sink, model string, used event.Usage) {
	if p.Meter.Seen == nil {
		p.Meter.Seen = event.Spend{}
	}
	p.Meter.Seen[model] = p.Meter.Seen[model].Plus(used)
	if p.inTurn() {
		out.Spent(p.Meter.Seen)
	}
}

func (p *protocol) fill(out agent.Sink, used int64) {
	p.Meter.Fill.Used = used
	out.Context(p.Meter.Fill)
}

// spend returns what the turn that ends with result used, subagents and compaction included.
func (p *protocol) spend(out agent.Sink, result gjson.Result) event.Spend {
	model := cmp.Or(p.Meter.Model, p.Settings.Model, "unknown")
	result.Get("modelUsage").ForEach(func(name, used gjson.Result) bool {
		if name.Str == model || strings.HasPrefix(name.Str, model+"[") { // as in "model[1m]"
			p.Meter.Fill.Size = used.Get("contextWindow").Int()
			out.Context(p.Meter.Fill)
		}
		return true
	})

	mainLoop := apiUsage(result.Get("usage"))
	total := byModel(result.Get("modelUsage"))
	if cost := result.Get("total_cost_usd"); len(total) == 0 && cost.Num > 0 {
		total = event.Spend{"": {CostUSD: dollars(cost)}}
	}
	var spend event.Spend
	if own := result.Get("model_usage_since_last_result"); own.IsObject() {
		spend = byModel(own)
	} else if result.Get("usage").IsObject() || len(total) > 0 {
		spend = p.difference(total, mainLoop, model)
	}
	if len(total) > 0 {
		p.noteTotal(out, total)
	}
	return spend
}

func (p *protocol) noteTotal(out agent.Sink, total event.Spend) {
	if p.Memo.Totals == nil {
		p.Memo.Totals = &totals{}
	}
	p.Memo.Totals.Latest, p.Meter.Resumed = total, false
	p.remember(out)
}

// difference works out a turn's spend from running totals, for a CLI that reports nothing better.
func (p *protocol) difference(total event.Spend, mainLoop event.Usage, model string) event.Spend {
	all := total.Total()
	switch {
	case len(total) == 0 && mainLoop.Tokens() == 0:
		return event.Spend{}
	case len(total) == 0:
		return event.Spend{model: mainLoop}
	case p.Memo.Totals == nil && all.Tokens() > mainLoop.Tokens():
		// The totals include a past that Belay did not see.
		mainLoop.CostUSD, mainLoop.Estimated = event.Dollars(all.Cost()*float64(mainLoop.Tokens())/float64(all.Tokens())), true
		return event.Spend{model: mainLoop}
	}

	base := p.baseOf(all, mainLoop)
	if all.Tokens() == 0 {
		mainLoop.CostUSD = event.Dollars(all.Cost() - base.Total().Cost())
		return event.Spend{model: mainLoop}
	}
	spend := event.Spend{}
	for name, used := range total {
		if added := minus(used, base[name]); added.Tokens() > 0 || added.Cost() > 0 {
			spend[name] = added
		}
	}
	return spend
}

// baseOf returns the earlier totals from which all was reached. After a resume
// that may be the latest, the last saved or none: the first that leaves room for
// the turn's own tokens.
func (p *protocol) baseOf(all, mainLoop event.Usage) event.Spend {
	t := p.Memo.Totals
	if t == nil {
		return nil
	}
	candidates := []event.Spend{t.Latest, t.Saved}
	if p.Meter.Resumed && all.Tokens() == 0 {
		candidates = candidates[1:] // with no tokens to go by, only how it exited tells
	}
	for _, base := range candidates {
		rest := minus(all, base.Total())
		if rest.Cost() >= 0 && (all.Tokens() == 0 || rest.InputTokens >= mainLoop.InputTokens && rest.OutputTokens >= mainLoop.OutputTokens) {
			return base
		}
	}
	return nil
}

// apiUsage reads usage in the terms of the model's API.
func apiUsage(usage gjson.Result) (u event.Usage) {
	usage.ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "input_tokens":
			u.InputTokens = tokens(value)
		case "output_tokens":
			u.OutputTokens = tokens(value)
		case "cache_read_input_tokens":
			u.CacheReadTokens = tokens(value)
		case "cache_creation_input_tokens":
			u.CacheWriteTokens = tokens(value)
		}
		return true
	})
	return u
}

// byModel reads usage in the terms of the CLI's own accounts.
func byModel(usage gjson.Result) event.Spend {
	spend := event.Spend{}
	for model, used := range usage.Map() {
		spend[strings.Clone(model)] = event.Usage{
			InputTokens:      tokens(used.Get("inputTokens")),
			OutputTokens:     tokens(used.Get("outputTokens")),
			CacheReadTokens:  tokens(used.Get("cacheReadInputTokens")),
			CacheWriteTokens: tokens(used.Get("cacheCreationInputTokens")),
			CostUSD:          dollars(used.Get("costUSD")),
		}
	}
	return spend
}

// tokens and dollars keep a nonsensical figure out of sums that last for ever.
func tokens(value gjson.Result) int64 { return int64(min(max(value.Num, 0), 1<<40)) }

func dollars(value gjson.Result) *float64 {
	if value.Type != gjson.Number || value.Num < 0 || value.Num > math.MaxInt32 {
		return nil
	}
	return event.Dollars(value.Num)
}

func minus(u, v event.Usage) event.Usage {
	return u.Plus(event.Usage{
		InputTokens: -v.InputTokens, OutputTokens: -v.OutputTokens, CacheReadTokens: -v.CacheReadTokens, CacheWriteTokens: -v.CacheWriteTokens,
		CostUSD: negated(v.CostUSD),
	})
}

func negated(cost *float64) *float64 {
	if cost == nil {
		return nil
	}
	return new(-*cost)
}
