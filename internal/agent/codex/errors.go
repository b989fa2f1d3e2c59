package codex

import (
	"cmp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/agent/failure"
	"github.com/belay/belay/internal/agent/jsonscan"
	"github.com/belay/belay/internal/event"
)

// outcome reads one of Codex's finished turns.
func (p *protocol) outcome(finished gjson.Result) event.Result {
	switch finished.Get("status").Str {
	case "completed":
		return event.Result{Status: event.StatusOK}
	case "interrupted":
		return event.CutShort(event.StatusCancelled, "The turn was interrupted.")
	}
	problem := finished.Get("error")
	result := event.Failed(codeOf(problem), "%s", cmp.Or(explain(problem), "Codex gave no reason."))
	if result.Error.Code == event.CodeRateLimited {
		result.Error.Until, result.Error.Model = p.until(), p.LimitModel
	}
	return result
}

// retrying reports an error after which the turn goes on. The last error comes again with the turn's end.
func (p *protocol) retrying(out agent.Sink, params gjson.Result) {
	if !params.Get("willRetry").Bool() || p.Turn == nil {
		return
	}
	reason := event.Reason{Code: event.ReasonRetrying, Message: explain(params.Get("error"))}
	if codeOf(params.Get("error")) == event.CodeRateLimited {
		reason.Code, reason.Until = event.ReasonRateLimited, p.until()
	}
	out.Event(event.Notice(reason.Message))
	if p.isRoot(params) {
		for _, d := range p.Turn.Drafts {
			out.Discard(d.Item)
		}
		p.Turn.Drafts = nil
		out.Delayed(reason)
	}
}

// codeOf goes by the words first: Codex files an empty account under its usage limit.
func codeOf(problem gjson.Result) string {
	info := problem.Get("codexErrorInfo")
	words := problem.Get("message").Str + "\n" + problem.Get("additionalDetails").Str
	switch code := failure.Code(int(info.Get("*.httpStatusCode").Int()), words); {
	case info.Str == "sessionBudgetExceeded" || strings.HasSuffix(info.Str, "SpendLimitExceeded"):
		return event.CodeBudget
	case code != event.CodeModelError:
		return code
	case info.Str == "unauthorized":
		return event.CodeNotLoggedIn
	case info.Str == "usageLimitExceeded" || info.Str == "rateLimitExceeded":
		return event.CodeRateLimited
	case info.Str == "contextWindowExceeded":
		return event.CodePromptTooLong
	}
	return event.CodeModelError
}

func explain(problem gjson.Result) string {
	message := problem.Get("message").Str
	if jsonscan.Valid(message) { // the API's reply, as it came
		message = cmp.Or(gjson.Get(message, "error.message").Str, message)
	}
	if details := problem.Get("additionalDetails").Str; details != "" {
		message += " (" + details + ")"
	}
	return message
}
