// Package event defines what happens in a block, in terms that are the same
// for every agent. The JSON form of these types is the wire format and the
// storage format at once.
package event

import (
	"encoding/json"
	"time"
)

// Type names a kind of event.
type Type string

// The event types.
const (
	TypeUser            Type = "user"
	TypeText            Type = "text"
	TypeThinking        Type = "thinking"
	TypeToolCall        Type = "tool_call"
	TypeToolResult      Type = "tool_result"
	TypeRequest         Type = "request"
	TypeRequestResolved Type = "request_resolved"
	TypeResult          Type = "result"
	TypeDivider         Type = "divider"
	TypeSubagent        Type = "subagent"
	TypeNotice          Type = "notice"
	TypeStderr          Type = "stderr"
	TypeRaw             Type = "raw"
)

// RequestKind says what an agent wants from a person.
type RequestKind string

// The kinds of request.
const (
	// RequestPermission has the tool's own input.
	RequestPermission RequestKind = "permission"
	// RequestQuestion has the input
	// {questions: [{question, header, multiSelect, options: [{label, description}]}]}.
	RequestQuestion RequestKind = "question"
	// RequestPlan has the input {plan}, in Markdown.
	RequestPlan RequestKind = "plan"
)

// Outcome is how a request was resolved, or what a divider or a notice marks.
type Outcome string

// The outcomes of a request.
const (
	Allow        Outcome = "allow"
	AllowAlways  Outcome = "allow_always"
	AllowProject Outcome = "allow_project"
	Deny         Outcome = "deny"
	Expired      Outcome = "expired"
	Withdrawn    Outcome = "cancelled"
)

// The outcomes of a divider.
const (
	DividerInterrupted Outcome = "interrupted"
	DividerResumed     Outcome = "resumed"
	DividerContinued   Outcome = "continued"
	DividerFresh       Outcome = "fresh"
	DividerCompacted   Outcome = "compacted"
	DividerCleared     Outcome = "cleared"
)

// The outcomes of a notice about messages that the model did not get.
const (
	NotSent  Outcome = "not_sent" // and never will be
	Returned Outcome = "returned" // to the queue
)

// OfSetup marks a stderr event that is not the agent's, but the output of its workspace's set-up.
const OfSetup Outcome = "setup"

// Event is one entry in a block's log. Its type decides which fields are set.
type Event struct {
	Seq  int64     `json:"seq" doc:"Counts from 1 in each block, without gaps."`
	Time time.Time `json:"time"`
	Type Type      `json:"type" enum:"user,text,thinking,tool_call,tool_result,request,request_resolved,result,divider,subagent,notice,stderr,raw"`

	Text    Text   `json:"text,omitzero" required:"false"`
	Item    string `json:"item,omitempty" doc:"text, thinking: the unfinished item that this event completes."`
	Partial bool   `json:"partial,omitempty" doc:"text, thinking: the turn was cut before the item was complete."`

	MessageID   string       `json:"message_id,omitempty" doc:"user"`
	From        string       `json:"from,omitempty" doc:"user: the sender, when it is not a person."`
	Attachments []Attachment `json:"attachments,omitempty" doc:"user, tool_result"`

	CallID       string          `json:"call_id,omitempty" doc:"tool_call, tool_result, request"`
	ParentCallID string          `json:"parent_call_id,omitempty" doc:"The tool call whose built-in subagent produced this event."`
	Name         string          `json:"name,omitempty" doc:"tool_call, subagent"`
	ToolKind     ToolKind        `json:"tool_kind,omitempty" enum:"command,read,edit,search,fetch,subagent,plan,timer,other" doc:"tool_call, request. Events of format 1 have none."`
	Subject      string          `json:"subject,omitempty" doc:"tool_call, request: its command, path or query, up to 4 KiB."`
	Input        json.RawMessage `json:"input,omitempty" doc:"tool_call, request"`
	Edits        []Edit          `json:"edits,omitempty" doc:"tool_call, request: the changes to files that the call makes."`
	Output       json.RawMessage `json:"output,omitempty" doc:"tool_result: a string. result: the structured output."`
	IsError      bool            `json:"is_error,omitempty" doc:"tool_result"`

	RequestID string      `json:"request_id,omitempty" doc:"request, request_resolved"`
	Kind      RequestKind `json:"kind,omitempty" enum:"permission,question,plan" doc:"request"`
	Tool      string      `json:"tool,omitempty" doc:"request"`
	Rule      string      `json:"rule,omitempty" doc:"request: what allow_always or allow_project would cover. Without it they allow once."`
	Outcome   Outcome     `json:"outcome,omitempty" doc:"request_resolved, divider. notice: not_sent or returned, for messages that the model did not get. stderr: setup, for the output of a set-up."`
	Until     *time.Time  `json:"until,omitempty" doc:"notice: when the limit that it speaks of resets."`
	TurnCut   *bool       `json:"turn_cut,omitempty" doc:"divider, when interrupted: whether a turn was under way."`
	Rewind    *Rewind     `json:"rewind,omitempty" doc:"divider, when rewound or rewind_undone."`
	Rewound   bool        `json:"rewound,omitempty" doc:"Only in an export: a rewind has dropped the event."`

	Status     Status   `json:"status,omitempty" doc:"result, subagent"`
	Error      *Error   `json:"error,omitempty" doc:"result"`
	MessageIDs []string `json:"message_ids,omitzero" required:"false" doc:"result: the messages that it answers. notice: those that it is about."`
	Usage      *Usage   `json:"usage,omitempty" doc:"result"`
	Denied     []Denial `json:"denied,omitempty" doc:"result: the calls that were refused because nobody could approve them."`
	BlockID    string   `json:"block_id,omitempty" doc:"subagent"`

	Blob *Blob `json:"blob,omitempty" doc:"Where to get a field that was too large to be held here whole."`
}

// Attachment is a file that came with a message or a tool result. It holds
// Data on its way into the log, and a URL once it is stored.
type Attachment struct {
	Name      string `json:"name"`
	MediaType string `json:"media_type"`
	URL       string `json:"url"`
	Bytes     int    `json:"bytes"`
	Data      []byte `json:"-"`
}

// Edit is a change to one file: Old replaced by New, or else a unified Diff.
type Edit struct {
	Path string `json:"path"`
	Old  string `json:"old,omitempty"`
	New  string `json:"new,omitempty"`
	Diff string `json:"diff,omitempty"`
}

// Blob points to the whole value of a field whose event has only its beginning.
type Blob struct {
	URL   string `json:"url"`
	Bytes int    `json:"bytes"`
	Field string `json:"field" enum:"text,input,output"`
}

// Notice returns a notice event.
func Notice(text string) Event { return Event{Type: TypeNotice, Text: TextOf(text)} }

// Divider returns a divider event.
func Divider(outcome Outcome) Event { return Event{Type: TypeDivider, Outcome: outcome} }
