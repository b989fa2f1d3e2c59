package turn

import (
	"cmp"
	"maps"
	"time"

	"github.com/tidwall/gjson"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/fact"
)

// progress is what a turn has shown of itself so far. Only the latest matters,
// so however often it changes it is written once a commit.
type progress struct {
	action   string
	fill     event.ContextFill
	hasFill  bool
	spent    event.Spend
	answered bool // see modelAnswered
}

func (p *Pump) stageProgress() {
	if !p.progressChanged {
		return
	}
	p.progressChanged = false
	latest := p.progress
	latest.spent = latest.spent.Plausible() // a copy, for the writer
	p.staged.open().progress = func(b *blocks.Block) {
		if latest.action != "" {
			b.LastAction = latest.action
		}
		if latest.hasFill {
			fill := latest.fill
			if fill.Size == 0 && b.Context != nil {
				fill.Size = b.Context.Size
			}
			b.Context = &fill
		}
		if latest.spent != nil && b.Private.Turn != nil {
			b.Private.Turn.Spent = latest.spent
			if b.MaxCostUSD != nil {
				b.Emit(fact.SpendSeen{Block: b.Ref()})
			}
		}
	}
}

func (s sink) Spent(spend event.Spend) {
	p := s.p
	if !p.progress.answered && spend.Total().Tokens() > 0 {
		p.modelAnswered()
	}
	if maps.EqualFunc(spend, p.progress.spent, event.Usage.Equal) {
		return
	}
	if p.progress.spent == nil {
		p.progress.spent = event.Spend{}
	}
	clear(p.progress.spent)
	maps.Copy(p.progress.spent, spend)
	p.progressChanged = true
}

func (s sink) Context(fill event.ContextFill) {
	if p := s.p; !p.progress.hasFill || fill != p.progress.fill {
		p.progress.fill, p.progress.hasFill, p.progressChanged = fill, true, true
	}
}

func (s sink) Delayed(reason event.Reason) {
	paused := s.p.pauseStallClock(&reason)
	if paused || !s.p.delayedFor(event.ReasonStalled) {
		s.p.setDelay(&reason)
	}
}

// pauseStallClock stops the stall clock until a rate limit lifts, if that is known. No
// other delay does so, or an agent that retries for ever would never stall.
func (p *Pump) pauseStallClock(delay *event.Reason) bool {
	if delay == nil || delay.Code != event.ReasonRateLimited || delay.Until == nil {
		return false
	}
	p.restartClock()
	p.quietSince = p.quietSince.Add(max(time.Until(*delay.Until), 0))
	return true
}

func (p *Pump) restartClock() { p.quietSince = p.clock }

func (p *Pump) setDelay(reason *event.Reason) {
	p.state.Delay = reason
	p.edit(func(b *blocks.Block) { b.SetDelay(reason) })
}

// progressed notes real work by the agent, which heartbeats and retries are not.
func (p *Pump) progressed() {
	p.restartClock()
	if p.state.Delay != nil {
		p.setDelay(nil)
	}
}

func (p *Pump) delayedFor(code string) bool {
	return p.state.Delay != nil && p.state.Delay.Code == code
}

func (p *Pump) noteSilence(silent bool) {
	if was := p.delayedFor(event.ReasonWorkerSilent); silent && !was {
		p.setDelay(&event.Reason{Code: event.ReasonWorkerSilent, Message: "Its worker does not answer. The agent may still be working there."})
	} else if was && !silent {
		p.progressed()
	}
}

// QuietSince returns when the turn last made progress. It returns false while
// silence is to be expected, or has already been flagged.
func (p *Pump) QuietSince() (time.Time, bool) {
	st := &p.state
	if !st.InTurn || len(st.Tools) > 0 || len(st.Requests) > 0 || p.delayedFor(event.ReasonStalled) || p.delayedFor(event.ReasonWorkerSilent) {
		return time.Time{}, false
	}
	return p.quietSince, true
}

// Delay returns why the turn is held up, or nil.
func (p *Pump) Delay() *event.Reason { return p.state.Delay }

// FlagStalled shows the turn as stalled, until its next progress.
func (p *Pump) FlagStalled(message string) {
	p.setDelay(&event.Reason{Code: event.ReasonStalled, Message: message})
	p.flush()
}

// describeCall names a tool call by its kind and its subject, or else the first text in its input.
func describeCall(call event.Event) string {
	verb := cmp.Or(verbs[call.ToolKind], call.Name)
	if call.Subject != "" {
		return event.Headline(verb+" "+event.Clip(call.Subject, blocks.MaxAction), blocks.MaxAction)
	}
	subject := ""
	gjson.ParseBytes(call.Input[:min(len(call.Input), 4096)]).ForEach(func(_, value gjson.Result) bool {
		subject = value.Str
		return subject == ""
	})
	return event.Headline(verb+" "+subject, blocks.MaxAction)
}

// verbs name a call alike for every agent, whatever its tool is called.
var verbs = map[event.ToolKind]string{
	event.ToolCommand: "Run", event.ToolRead: "Read", event.ToolEdit: "Edit", event.ToolSearch: "Search",
	event.ToolFetch: "Fetch", event.ToolSubagent: "Subagent", event.ToolPlan: "Planning",
}
