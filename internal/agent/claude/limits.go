package claude

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/agent/wire"
	"github.com/belay/belay/internal/event"
)

// rateLimit handles a subscription's report, which may come with every call, and also when all is well.
func (p *protocol) rateLimit(out agent.Sink, info gjson.Result) {
	out.Limits(windowsOf(info))
	resets, status, window := info.Get("resetsAt").Int(), info.Get("status").Str, info.Get("rateLimitType").Str
	limit := strings.ReplaceAll(cmp.Or(window, "usage"), "_", " ")
	var text string
	switch {
	case info.Get("isUsingOverage").Bool():
		text = "The " + limit + " limit has been reached, and Claude Code goes on with extra usage, which is paid."
	case status == "rejected":
		p.Turn.LimitResets, p.Turn.LimitModel = resets, modelOfWindow(window)
		text = "The " + limit + " limit has been reached."
	case status == "allowed_warning":
		text = "The " + limit + " limit is near."
	}
	said := ""
	if text != "" {
		said = fmt.Sprint(text, " ", resets)
	}
	if said == p.Memo.Limit {
		return
	}
	p.Memo.Limit = said
	p.remember(out)
	if text != "" {
		notice := event.Notice(text)
		notice.Until = wire.ResetTime(resets)
		out.Event(notice)
	}
}

// windowsOf returns the windows whose use a report gives. Older versions give only the one that is nearest its end.
func windowsOf(info gjson.Result) (windows []event.Window) {
	add := func(name string, used gjson.Result, window gjson.Result) {
		known := slices.ContainsFunc(windows, func(w event.Window) bool { return w.Name == name })
		if name != "" && used.Type == gjson.Number && !known {
			windows = append(windows, event.Window{Name: name, Used: min(max(used.Num, 0), 1), ResetsAt: wire.ResetTime(window.Get("resetsAt").Int())})
		}
	}
	info.Get("unifiedWindows").ForEach(func(name, window gjson.Result) bool {
		add(strings.Clone(name.Str), window.Get("utilization"), window)
		return true
	})
	used := info.Get("utilization")
	if !used.Exists() && info.Get("status").Str == "rejected" {
		used = gjson.Parse("1")
	}
	add(strings.Clone(info.Get("rateLimitType").Str), used, info)
	return windows
}

// modelOfWindow returns the family of models that a window such as seven_day_opus is confined to, if it is.
func modelOfWindow(window string) string {
	family, found := strings.CutPrefix(window, "seven_day_")
	if !found || strings.Contains(family, "_") { // as in seven_day_overage_included
		return ""
	}
	return strings.Clone(family)
}
