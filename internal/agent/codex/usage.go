package codex

import (
	"cmp"

	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/event"
)

// tokens is a count as Codex gives it: Input includes the cache.
type tokens struct {
	Input      int64 `json:"Input"`
	Output     int64 `json:"Output"`
	CacheRead  int64 `json:"CacheRead"`
	CacheWrite int64 `json:"CacheWrite"`
}

func tokensOf(count gjson.Result) tokens {
	return tokens{
		Input: count.Get("inputTokens").Int(), Output: count.Get("outputTokens").Int(),
		CacheRead: count.Get("cachedInputTokens").Int(), CacheWrite: count.Get("cacheWriteInputTokens").Int(),
	}
}

// since returns what was added. Codex starts its count again when the context overflows.
func (t tokens) since(earlier tokens) tokens {
	return tokens{
		Input: max(0, t.Input-earlier.Input), Output: max(0, t.Output-earlier.Output),
		CacheRead: max(0, t.CacheRead-earlier.CacheRead), CacheWrite: max(0, t.CacheWrite-earlier.CacheWrite),
	}
}

func (t tokens) usage() event.Usage {
	return event.Usage{
		InputTokens: max(0, t.Input-t.CacheRead-t.CacheWrite), OutputTokens: t.Output,
		CacheReadTokens: t.CacheRead, CacheWriteTokens: t.CacheWrite,
	}
}

// count follows a thread's running total. Old figures come again after a steer
// or an interrupt, and after a resume under an old turn's id: that one is
// where this process starts from, whoever spent what came before.
func (p *protocol) count(out agent.Sink, params gjson.Result) {
	t, report := p.thread(params), params.Get("tokenUsage")
	total := tokensOf(report.Get("total"))
	added := tokensOf(report.Get("last"))
	if t.Total != nil {
		added = total.since(*t.Total)
	}
	t.Total = &total
	if p.isRoot(params) {
		out.Context(event.ContextFill{Used: report.Get("last.totalTokens").Int(), Size: report.Get("modelContextWindow").Int()})
	}
	if p.Turn == nil || t.Turn == "" || params.Get("turnId").Str != t.Turn || added == (tokens{}) {
		return
	}
	if p.Turn.Spend == nil {
		p.Turn.Spend = event.Spend{}
	}
	model := cmp.Or(t.Model, p.threadNamed(p.Root).Model)
	p.Turn.Spend[model] = p.Turn.Spend[model].Plus(added.usage())
	out.Spent(p.spend())
}

func (p *protocol) spend() event.Spend {
	spend := event.Spend{}
	for model, usage := range p.Turn.Spend {
		usage.Incomplete = p.Turn.Incomplete
		spend[model] = usage
	}
	if len(spend) == 0 && p.Turn.Incomplete {
		spend[p.threadNamed(p.Root).Model] = event.Usage{Incomplete: true}
	}
	return spend
}
