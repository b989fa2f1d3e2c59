package codex

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/agent/wire"
	"github.com/belay/belay/internal/event"
)

// accountLimit is the id of the limit that counts all of an account's models.
const accountLimit = "codex"

// rateLimits handles a report on one of the account's limits. Reports are sparse: one with no windows says nothing.
func (p *protocol) rateLimits(out agent.Sink, report gjson.Result) {
	id, model := cmp.Or(report.Get("limitId").Str, accountLimit), ""
	if id != accountLimit {
		model = strings.ToLower(cmp.Or(report.Get("normalModelSlug").Str, report.Get("limitName").Str))
	}
	var windows []event.Window
	var lifts int64
	for _, rank := range []string{"primary", "secondary"} {
		window := report.Get(rank)
		if window.Get("usedPercent").Type != gjson.Number {
			continue
		}
		name := cmp.Or(spanName(window.Get("windowDurationMins").Int()), rank)
		if id != accountLimit {
			name += "_" + cmp.Or(model, id)
		}
		used, resets := min(max(window.Get("usedPercent").Num/100, 0), 1), window.Get("resetsAt").Int()
		windows = append(windows, event.Window{Name: name, Used: used, ResetsAt: wire.ResetTime(resets)})
		if used >= 1 {
			lifts = max(lifts, resets)
		}
	}
	if len(windows) == 0 {
		return
	}
	out.Limits(windows)
	if lifts > 0 || id == cmp.Or(p.LimitID, accountLimit) {
		p.LimitLifts, p.LimitID, p.LimitModel = lifts, strings.Clone(id), ""
	}
	if lifts > 0 {
		p.LimitModel = strings.Clone(model)
	}
}

// spanName names a window by its length, as Claude Code does the two that both have.
func spanName(minutes int64) string {
	const hour, day = 60, 24 * 60
	switch {
	case minutes <= 0:
		return ""
	case minutes == 5*hour:
		return "five_hour"
	case minutes == 7*day:
		return "seven_day"
	case minutes%day == 0:
		return fmt.Sprint(minutes/day, "_day")
	case minutes%hour == 0:
		return fmt.Sprint(minutes/hour, "_hour")
	default:
		return fmt.Sprint(minutes, "_minute")
	}
}

func (p *protocol) until() *time.Time { return wire.ResetTime(p.LimitLifts) }
