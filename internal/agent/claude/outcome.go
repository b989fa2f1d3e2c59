package claude

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/agent/failure"
	"github.com/belay/belay/internal/agent/wire"
	"github.com/belay/belay/internal/event"
)

const (
	loginAdvice = "Claude Code is not logged in. Run `claude` in a terminal and use /login, or give Belay ANTHROPIC_API_KEY."
	// maxCause bounds the words that explain a failure.
	maxCause = 4 << 10
)

// outcome reads how a turn ended from its result frame.
func (p *protocol) outcome(frame gjson.Result, failed bool) event.Result {
	switch {
	case p.Turn.LoggedOut:
		return event.Failed(event.CodeNotLoggedIn, "%s The API refuses its credentials.", loginAdvice)
	case strings.HasPrefix(frame.Get("terminal_reason").Str, "aborted"), failed && p.Turn.Cancelling:
		return agent.Cancelled()
	case failed:
		return p.failure(frame)
	case frame.Get("terminal_reason").Str == "hook_stopped", p.Turn.HookSaid != "" && frame.Get("num_turns").Raw == "0":
		// The CLI calls these a success. A Stop hook is not among them, as it comes after the whole answer.
		return event.Failed(event.CodeBlocked, "%s", cmp.Or(p.Turn.HookSaid, "A hook stopped the turn."))
	}
	result := event.Result{Status: event.StatusOK, Text: strings.Clone(frame.Get("result").Str)}
	if !p.Turn.Answer.Cut {
		result.Text = p.Turn.Answer.Earlier + result.Text
	}
	if output := frame.Get("structured_output"); output.Exists() {
		result.Output = json.RawMessage(output.Raw)
	}
	return result
}

func (p *protocol) failure(frame gjson.Result) event.Result {
	var causes []string
	for _, cause := range frame.Get("errors").Array() {
		causes = append(causes, cause.String())
	}
	subtype := frame.Get("subtype").Str
	words := event.Clip(cmp.Or(strings.Join(causes, "\n"), frame.Get("result").Str, "Claude Code reported a failure: "+subtype), maxCause)
	code := p.failureCode(frame, words)
	switch {
	case code == event.CodeNotLoggedIn:
		return event.Failed(code, "%s It said: %s", loginAdvice, words)
	case code == event.CodeRateLimited:
		result := event.Failed(code, "%s", words)
		result.Error.Until, result.Error.Model = wire.ResetTime(p.Turn.LimitResets), p.Turn.LimitModel
		return result
	case code == event.CodeModelError && frame.Get("startup_failure_reason").Exists():
		return event.Failed(event.CodeCrashed, "Claude Code could not start: %s", words)
	}
	return event.Failed(code, "%s", words)
}

// failureCode goes by the CLI's own name for a failure where that is clear, and otherwise by the provider's words.
func (p *protocol) failureCode(frame gjson.Result, words string) string {
	switch frame.Get("terminal_reason").Str {
	case "prompt_too_long", "blocking_limit", "rapid_refill_breaker":
		return event.CodePromptTooLong
	}
	if frame.Get("subtype").Str == "error_max_budget_usd" {
		return event.CodeBudget
	}
	code := failure.Code(int(frame.Get("api_error_status").Int()), words)
	switch p.Turn.APIError {
	case "billing_error", "oauth_org_not_allowed", "account_on_hold":
		return event.CodeBudget
	case "authentication_failed", "cloud_credential_error", "verification_required":
		if code != event.CodeBudget {
			return event.CodeNotLoggedIn
		}
	case "rate_limit":
		if code != event.CodeBudget || p.Turn.LimitResets > 0 {
			return event.CodeRateLimited
		}
	}
	return code
}

func denials(result gjson.Result) []event.Denial {
	var denied []event.Denial
	for _, d := range result.Get("permission_denials").Array() {
		call := event.Denial{Tool: d.Get("tool_name").Str, Input: rawJSON(d.Get("tool_input"))}
		call.ToolKind, call.Subject = classify(call.Tool, d.Get("tool_input"))
		denied = append(denied, call)
	}
	return denied
}
