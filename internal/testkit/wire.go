package testkit

import (
	"time"

	"github.com/belay/belay/internal/event"
)

// JSON is an object to send.
type JSON = map[string]any

// Block is a block as a client sees it. These types are declared apart from the
// server's own, so that renaming a field there fails a test.
type Block struct {
	ID             string                        `json:"id"`
	Kind           string                        `json:"kind"`
	Name           string                        `json:"name"`
	Agent          string                        `json:"agent"`
	Cwd            string                        `json:"cwd"`
	Model          string                        `json:"model"`
	PermissionMode string                        `json:"permission_mode"`
	Worker         string                        `json:"worker"`
	Archived       bool                          `json:"archived"`
	State          string                        `json:"state"`
	Reason         *event.Reason                 `json:"reason"`
	Attention      bool                          `json:"attention"`
	Pending        int                           `json:"pending"`
	Version        int64                         `json:"version"`
	ParentID       string                        `json:"parent_id"`
	BatchID        string                        `json:"batch_id"`
	Depth          int                           `json:"depth"`
	Role           string                        `json:"role"`
	LastSeq        int64                         `json:"last_seq"`
	Meta           JSON                          `json:"meta"`
	Requests       []event.Event                 `json:"requests"`
	Result         *event.Result                 `json:"result"`
	Context        *event.ContextFill            `json:"context"`
	Worktree       struct{ Path, Branch string } `json:"worktree"`
	Usage          struct {
		Own     event.Usage `json:"own"`
		Subtree event.Usage `json:"subtree"`
	} `json:"usage"`
}

// SessionID returns the CLI's id for the conversation, or "".
func (b Block) SessionID() string {
	id, _ := b.Meta["agent:sessionid"].(string)
	return id
}

// PID returns the pid of the agent, or 0.
func (b Block) PID() int {
	pid, _ := b.Meta["session:active_pid"].(float64)
	return int(pid)
}

// Interrupted reports whether the banner session:was_interrupted is up.
func (b Block) Interrupted() bool { return b.Meta["session:was_interrupted"] == true }

// ResumeFailed reports whether the banner session:resume_failed is up.
func (b Block) ResumeFailed() bool { return b.Meta["session:resume_failed"] == true }

// Message is a message to a block.
type Message struct {
	ID        string        `json:"id"`
	Text      string        `json:"text"`
	State     string        `json:"state"`
	From      string        `json:"from"`
	Result    *event.Result `json:"result"`
	Reason    *event.Reason `json:"reason"`
	CreatedAt time.Time     `json:"created_at"`
}

// Problem is an error reply.
type Problem struct {
	Status int    `json:"status"`
	Code   string `json:"code"`
	Detail string `json:"detail"`
}

// Events is part of a block's log.
type Events []event.Event

// OfType returns the events of one type.
func (events Events) OfType(kind event.Type) Events {
	var found Events
	for _, ev := range events {
		if ev.Type == kind {
			found = append(found, ev)
		}
	}
	return found
}

// Texts returns the text of each event of one type.
func (events Events) Texts(kind event.Type) []string {
	var texts []string
	for _, ev := range events.OfType(kind) {
		texts = append(texts, ev.Text.String())
	}
	return texts
}

// Outcomes returns the outcome of each event of one type: dividers, or resolved requests.
func (events Events) Outcomes(kind event.Type) []event.Outcome {
	var outcomes []event.Outcome
	for _, ev := range events.OfType(kind) {
		outcomes = append(outcomes, ev.Outcome)
	}
	return outcomes
}

// Types returns the type of each event.
func (events Events) Types() []event.Type {
	var types []event.Type
	for _, ev := range events {
		types = append(types, ev.Type)
	}
	return types
}
