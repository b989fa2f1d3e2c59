package pi

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/agent/failure"
	"github.com/belay/belay/internal/agent/wire"
	"github.com/belay/belay/internal/event"
)

// maxDenials bounds the calls that a run's result lists.
const maxDenials = 64

// startFailure finds the lines of stderr with which Pi gives up before its first call of a model.
var startFailure = regexp.MustCompile(`No API key found|No models? (available|selected)|Authentication failed|Error: (Model .* not found|Unknown provider)`)

// failed goes by the provider's own words, which are all that Pi passes on.
func failed(message string) event.Result {
	return event.Failed(failure.Code(0, message), "%s", cmp.Or(message, "Pi gave no reason."))
}

// event handles what both modes report, and says whether it knows the kind.
func (p *protocol) event(out agent.Sink, kind string, record gjson.Result) bool {
	switch kind {
	case "agent_start":
		p.started(out)
	case "agent_settled":
		p.settled(out, record.Get("aborted").Bool())
	case "message_start", "message_update", "message_end":
		if p.Turn != nil {
			p.message(out, kind, record)
		}
	case "tool_execution_start":
		ev := toolCall(record.Get("toolCallId").Str, record.Get("toolName").Str, record.Get("args"))
		ev.ParentCallID = record.Get("parentToolCallId").Str
		out.Event(ev)
	case "tool_execution_end":
		p.toolEnded(out, record)
	case "auto_retry_start", "summarization_retry_scheduled":
		p.retrying(out, record)
	case "queue_update":
		p.queued(record.Get("steering").Array())
	case "compaction_end":
		p.compacted(out, record)
	case "entry_appended":
		p.entry(out, record.Get("entry"))
	default:
		return slices.Contains([]string{
			"agent_end", "turn_start", "turn_end", "tool_execution_update", "compaction_start", "auto_retry_end",
			"session_info_changed", "thinking_level_changed", "summarization_retry_attempt_start", "summarization_retry_finished",
		}, kind)
	}
	return true
}

func (p *protocol) message(out agent.Sink, kind string, record gjson.Result) {
	if kind == "message_update" {
		p.delta(out, record)
		return
	}
	message := record.Get("message")
	switch role := message.Get("role").Str; {
	case role == "assistant" && kind == "message_start":
		p.discardDrafts(out)
		p.Replies++
		p.Model = cmp.Or(message.Get("model").Str, p.Model)
	case role == "assistant":
		p.replied(out, message)
	case kind == "message_start":
	case role == "user":
		text, _ := wire.TextAndImages(message.Get("content"))
		p.taken(out, text)
	case role == "toolResult": // a tool may call a model of its own
		p.count(out, p.Model, message.Get("usage"))
	case role == "custom" && message.Get("display").Bool():
		text, _ := wire.TextAndImages(message.Get("content"))
		out.Event(event.Notice(text))
	}
}

func (p *protocol) item(index int64) string { return fmt.Sprintf("%d.%d", p.Replies, index) }

func (p *protocol) delta(out agent.Sink, record gjson.Result) {
	update := record.Get("assistantMessageEvent")
	kind := event.TypeText
	switch update.Get("type").Str {
	case "thinking_delta":
		kind = event.TypeThinking
	case "text_delta":
	case "text_start", "thinking_start", "toolcall_start": // in case the process is killed
		p.Turn.Streaming = usageOf(record.Get("usage"))
		out.Spent(p.spend())
		return
	default:
		return
	}
	item := p.item(update.Get("contentIndex").Int())
	if !slices.Contains(p.Turn.Drafts, item) {
		p.Turn.Drafts = append(p.Turn.Drafts, item)
	}
	out.Delta(kind, item, update.Get("delta").Str)
}

// replied takes a whole reply. One that failed may yet be retried, and until then its text stays unfinished.
func (p *protocol) replied(out agent.Sink, message gjson.Result) {
	p.Turn.Streaming = event.Usage{}
	usage := message.Get("usage")
	p.count(out, cmp.Or(message.Get("model").Str, p.Model), usage)
	stop := message.Get("stopReason").Str
	if stop == "aborted" || stop == "error" {
		p.Turn.Result = failed(message.Get("errorMessage").Str)
		p.Turn.Incomplete = p.Turn.Incomplete || len(p.Turn.Drafts) > 0 || usageOf(usage).Tokens() > 0
		return
	}

	for index, block := range message.Get("content").Array() {
		if ev, ok := said(block); ok {
			ev.Item = p.item(int64(index))
			p.Turn.Drafts = slices.DeleteFunc(p.Turn.Drafts, func(item string) bool { return item == ev.Item })
			out.Event(ev)
		}
	}
	p.discardDrafts(out)
	p.Turn.Result = event.Result{Status: event.StatusOK}
	if stop == "length" {
		p.Turn.Result = event.Failed(event.CodeModelError, "The model reached its limit on output, and its answer is cut short.")
	}
	out.Context(event.ContextFill{Used: usageOf(usage).Tokens(), Size: p.Window})
}

func (p *protocol) discardDrafts(out agent.Sink) {
	for _, item := range p.Turn.Drafts {
		out.Discard(item)
	}
	p.Turn.Drafts = nil
}

func (p *protocol) toolEnded(out agent.Sink, record gjson.Result) {
	ev := toolResult(record.Get("toolCallId").Str, record.Get("result.content"), record.Get("isError").Bool())
	ev.ParentCallID = record.Get("parentToolCallId").Str
	out.Event(ev)
	if record.Get("toolName").Str == outputTool && !ev.IsError && p.Turn != nil {
		p.Turn.Output = wire.Input(record.Get("result.details.output"))
	}
}

func (p *protocol) retrying(out agent.Sink, record gjson.Result) {
	if p.Turn == nil {
		return
	}
	p.discardDrafts(out)
	cause := failed(record.Get("errorMessage").Str).Error
	reason := event.Reason{
		Code:    event.ReasonRetrying,
		Message: fmt.Sprintf("Retrying, %d of %d: %s", record.Get("attempt").Int(), record.Get("maxAttempts").Int(), cause.Message),
		Until:   new(time.Now().UTC().Add(time.Duration(record.Get("delayMs").Int()) * time.Millisecond)),
	}
	if cause.Code == event.CodeRateLimited {
		reason.Code = event.ReasonRateLimited
	}
	out.Event(event.Notice(reason.Message))
	out.Delayed(reason)
}

func (p *protocol) compacted(out agent.Sink, record gjson.Result) {
	result := record.Get("result")
	if !result.IsObject() {
		if reason := record.Get("errorMessage").Str; reason != "" && record.Get("reason").Str != "manual" {
			out.Event(event.Notice(reason))
		}
		return
	}
	p.count(out, p.Model, result.Get("usage"))
	out.Event(event.Divider(event.DividerCompacted))
	out.Context(event.ContextFill{Used: result.Get("estimatedTokensAfter").Int(), Size: p.Window})
}

func (p *protocol) entry(out agent.Sink, entry gjson.Result) {
	switch {
	case entry.Get("type").Str == "usage":
		p.count(out, entry.Get("model").Str, entry.Get("usage"))
	case entry.Get("customType").Str == noticeEntry:
		out.Event(event.Notice(entry.Get("data").Str))
	case entry.Get("customType").Str == deniedEntry && p.Turn != nil && len(p.Turn.Denied) < maxDenials:
		call := event.Denial{Tool: entry.Get("data.tool").Str, Input: wire.Input(entry.Get("data.input"))}
		call.ToolKind, call.Subject = ownTools.Describe(call.Tool, call.Input)
		p.Turn.Denied = append(p.Turn.Denied, call)
	}
}
