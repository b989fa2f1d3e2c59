package acp

import (
	"cmp"

	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/event"
)

func (p *protocol) usageUpdated(out agent.Sink, update gjson.Result) {
	used := update.Get("used").Int()
	out.Context(event.ContextFill{Used: used, Size: update.Get("size").Int()})
	if cost := update.Get("cost"); cost.Get("currency").Str == "USD" {
		p.costReported(out, cost.Get("amount").Float())
	}
	if p.Turn != nil {
		p.Dialect.filled(p, out, used)
	}
}

// costReported takes the session's total. One that has fallen was begun again from nothing.
func (p *protocol) costReported(out agent.Sink, total float64) {
	if !(total > 0 && total < 1e9) { // an agent gives 0 for a model whose prices it lacks
		return
	}
	added := total
	if total >= p.Memo.Cost {
		added -= p.Memo.Cost
	}
	p.Memo.Cost = total
	p.remember(out)
	if p.Turn != nil {
		p.Turn.Cost = event.Dollars(event.Usage{CostUSD: p.Turn.Cost}.Cost() + added)
		out.Spent(p.Turn.Earlier.Plus(event.Spend{p.modelName(): {CostUSD: p.Turn.Cost}}))
	}
}

// spend reads a response's usage. Agents differ on whether input includes the
// cache, and output the thinking; the total tells which.
func (p *protocol) spend(reported gjson.Result) event.Spend {
	if !reported.IsObject() && p.Turn.Cost == nil {
		return nil
	}
	usage := event.Usage{
		InputTokens:      reported.Get("inputTokens").Int(),
		OutputTokens:     reported.Get("outputTokens").Int(),
		CacheReadTokens:  reported.Get("cachedReadTokens").Int(),
		CacheWriteTokens: reported.Get("cachedWriteTokens").Int(),
		CostUSD:          p.Turn.Cost,
	}
	total, thinking := reported.Get("totalTokens").Int(), reported.Get("thoughtTokens").Int()
	cached := usage.CacheReadTokens + usage.CacheWriteTokens
	if rest := total - usage.InputTokens - usage.OutputTokens; rest == 0 || rest == thinking && rest != cached {
		usage.InputTokens = max(0, usage.InputTokens-cached)
	}
	if total == usage.Tokens()+thinking {
		usage.OutputTokens += thinking
	}
	return event.Spend{p.modelName(): usage}
}

func (p *protocol) modelName() string { return cmp.Or(p.Session.Model.Current, "unknown") }
