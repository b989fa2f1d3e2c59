package event

import (
	"encoding/json"
	"fmt"
	"time"
)

// Status is how a turn ended.
type Status string

// The statuses of a result.
const (
	StatusOK          Status = "ok"
	StatusError       Status = "error"
	StatusTimeout     Status = "timeout"
	StatusCancelled   Status = "cancelled"
	StatusInterrupted Status = "interrupted"
)

// The codes of a failed result. A result that timed out, was cancelled or was
// interrupted has its status as its code.
const (
	CodeAgentMissing = "agent_missing"
	CodeAgentTooOld  = "agent_too_old"
	CodeNotLoggedIn  = "not_logged_in"
	CodeRateLimited  = "rate_limited"
	CodeModelError   = "model_error"
	CodeCrashed      = "crashed"
	CodeBudget       = "budget"
	CodeCwdMissing   = "cwd_missing"
	CodeStalled      = "stalled"
	CodeOutputLost   = "output_lost"
	CodeStorage      = "storage"
	CodeUnsupported  = "unsupported"
	CodeRefused      = "refused" // the agent would not begin the turn

	CodePromptTooLong = "prompt_too_long" // for the model's context
	CodeBlocked       = "blocked"         // by a hook
	CodeSetupFailed   = "setup_failed"    // of its workspace
)

// Result is the outcome of a turn.
type Result struct {
	Status Status          `json:"status" enum:"ok,error,timeout,cancelled,interrupted"`
	Text   string          `json:"text" doc:"The final answer, or as much as there was."`
	Output json.RawMessage `json:"output,omitempty" doc:"Structured output."`
	Error  *Error          `json:"error,omitempty" doc:"Set unless the status is ok."`
	Denied []Denial        `json:"denied,omitempty" doc:"The calls that were refused because nobody could approve them."`
	Blob   *Blob           `json:"blob,omitempty" doc:"Where to get a field that was too large to be held here whole."`
	Data   json.RawMessage `json:"data,omitempty" doc:"That which a run was given."`
	Grade
}

// Error says why a turn did not end well.
type Error struct {
	Code    string     `json:"code"`
	Message string     `json:"message"`
	Until   *time.Time `json:"until,omitempty" doc:"When a rate limit lifts, if the agent said."`
	Model   string     `json:"model,omitempty" doc:"The model that a rate limit is confined to, or a part of its name, if the agent said."`
}

// Denial is a tool call that needed an approval which nobody could give.
type Denial struct {
	Tool     string          `json:"tool"`
	ToolKind ToolKind        `json:"tool_kind,omitempty" enum:"command,read,edit,search,fetch,subagent,plan,timer,other" doc:"As in its tool_call event."`
	Subject  string          `json:"subject,omitempty" doc:"As in its tool_call event."`
	Input    json.RawMessage `json:"input,omitempty"`
}

// Failed returns a result with status error.
func Failed(code, format string, args ...any) Result {
	return Result{Status: StatusError, Error: &Error{Code: code, Message: fmt.Sprintf(format, args...)}}
}

// CutShort returns the result of a turn that timed out, was cancelled or was interrupted.
func CutShort(status Status, message string) Result {
	return Result{Status: status, Error: &Error{Code: string(status), Message: message}}
}

// BareResult returns the event that ends a turn which was run elsewhere: it has no usage, and answers no message.
func BareResult(result Result) Event {
	return Event{Type: TypeResult, Status: result.Status, Error: result.Error, MessageIDs: []string{}, Usage: &Usage{}}
}

// The codes of a Reason.
const (
	ReasonQueued       = "queued"
	ReasonStalled      = "stalled"
	ReasonRateLimited  = "rate_limited"
	ReasonRetrying     = "retrying"
	ReasonReconnecting = "reconnecting"
	ReasonWorkerSilent = "worker_silent"
	ReasonScheduled    = "scheduled"
	ReasonSettingUp    = "setting_up"
	ReasonChecking     = "checking"
	ReasonStopping     = "stopping"
	ReasonRewinding    = "rewinding"
)

// Reason says why a block or a batch is not getting on.
type Reason struct {
	Code    string     `json:"code"`
	Message string     `json:"message"`
	Until   *time.Time `json:"until"`
}
