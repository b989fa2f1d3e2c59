// Package blocks keeps the record of every block, its inbox of messages, and the feed of changes to them.
//
// A block changes only inside Store.Update, and its messages inside Store.UpdateInbox.
// Its State, Reason and Attention are never set: they are derived from Private on every write,
// so they cannot contradict it. Other packages change Private through the methods of Block and
// Inbox, which say what happened. Once the block is written, Update publishes
// the facts of the change in the same transaction, and their handlers may update
// the block again. The change itself must not: that is an error.
package blocks

import (
	"cmp"
	"encoding/json"
	"time"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/fact"
)

// Kind says who drives a block.
type Kind string

// The kinds of block. A subagent is a session with a parent.
const (
	Session Kind = "session"
	Run     Kind = "run"
)

// State is what a block is doing.
type State string

// The states of a block.
const (
	Queued     State = "queued"
	Running    State = "running"
	NeedsInput State = "needs_input"
	Waiting    State = "waiting"
	Idle       State = "idle"
	Done       State = "done"
)

// Settled reports whether nothing more will happen unless someone asks.
func (s State) Settled() bool { return s == Idle || s == Done }

// Block is a conversation with an agent.
type Block struct {
	Record
	Progress
	LastSeq int64   `json:"last_seq" doc:"The number of the newest event."`
	Private Private `json:"-"`

	emitted []fact.Fact // by the update under way
}

// Record is the part of a block whose every change raises its version.
type Record struct {
	ID    string `json:"id"`
	Kind  Kind   `json:"kind" enum:"session,run"`
	Name  string `json:"name"`
	Agent string `json:"agent"`
	agent.Settings
	Cwd      string    `json:"cwd"`
	Project  string    `json:"project" doc:"The repository that it works on, or else its cwd."`
	Worktree *Worktree `json:"worktree"`
	Worker   string    `json:"worker" doc:"Empty for the server's own machine."`
	Archived bool      `json:"archived"`

	Git *GitSummary `json:"git,omitempty" doc:"How its working tree stood after its last turn or git action, or the last GET of its git. Absent until then."`

	AllowedTools   []string `json:"allowed_tools,omitempty" doc:"A session's tools that need no approval."`
	MCPServerNames []string `json:"mcp_server_names,omitempty" doc:"Those of a session's mcp_servers."`

	State     State         `json:"state" enum:"queued,running,needs_input,waiting,idle,done"`
	Reason    *event.Reason `json:"reason" doc:"Why it is not getting on."`
	Attention bool          `json:"attention" doc:"It needs a person."`
	Pending   int           `json:"pending" doc:"How many messages are queued or held."`
	Requests  []event.Event `json:"requests" nullable:"false"`
	Todos     []event.Todo  `json:"todos" nullable:"false" required:"false" doc:"The agent's checklist."`
	Tasks     []event.Task  `json:"tasks" nullable:"false" required:"false" doc:"The agent's background work, oldest first."`
	Result    *event.Result `json:"result" doc:"The latest turn's."`
	Usage     Totals        `json:"usage"`
	Meta      Meta          `json:"meta"`

	ParentID   *string  `json:"parent_id"`
	BatchID    *string  `json:"batch_id"`
	Depth      int      `json:"depth" doc:"0 unless it is a subagent."`
	Role       string   `json:"role"`
	Subagents  *Guards  `json:"subagents" doc:"Null unless it may delegate."`
	MaxCostUSD *float64 `json:"max_cost_usd"`

	ContinueAfterLimit bool    `json:"continue_after_limit" required:"false" doc:"It goes on by itself once a usage limit has lifted. A subagent has its lead's."`
	Limited            Limited `json:"limited,omitempty" enum:"waiting,held,gave_up" doc:"Set while a usage limit has stopped a session: it goes on by itself, or needs a person, or Belay has stopped waiting."`

	Version   int64      `json:"version"`
	CreatedAt time.Time  `json:"created_at"`
	UpdatedAt time.Time  `json:"updated_at"`
	BusySince *time.Time `json:"busy_since" doc:"When it was last idle, unless it still is, or only waits for a scheduled message."`
	SettledAt *time.Time `json:"settled_at" doc:"When it last stopped being busy."`
}

// MaxAction is the most bytes of a block's LastAction.
const MaxAction = 160

// Progress follows from new events, and so raises no version.
type Progress struct {
	LastAction string             `json:"last_action" doc:"One line on its latest tool call or answer."`
	Context    *event.ContextFill `json:"context"`
	AnsweredBy string             `json:"answered_by,omitempty" doc:"The model that last answered, which may not be the one that was asked for."`
}

// Totals is what a block has spent.
type Totals struct {
	Own     event.Usage `json:"own"`
	Subtree event.Usage `json:"subtree" doc:"Its own, plus all its descendants'."`
}

// Worktree is a git worktree made for one block.
type Worktree struct {
	Path   string `json:"path"`
	Branch string `json:"branch"`
}

// GitSummary is how a block's working tree stood when it was last looked at.
type GitSummary struct {
	Branch        string `json:"branch"`
	Base          string `json:"base"`
	Files         int    `json:"files"`
	Additions     int    `json:"additions"`
	Deletions     int    `json:"deletions"`
	Behind        int    `json:"behind"`
	Conflict      bool   `json:"conflict" doc:"Files are left to resolve."`
	WouldConflict bool   `json:"would_conflict" doc:"Its commits and the base's conflict."`
	Merged        bool   `json:"merged"`
}

// Guards bound a tree of subagents.
type Guards struct {
	MaxDepth       int  `json:"max_depth"`
	MaxTotal       int  `json:"max_total"`
	Concurrency    int  `json:"concurrency"`
	MaxTasks       int  `json:"max_tasks"`
	RecursiveRoles bool `json:"recursive_roles"`
}

// DefaultGuards returns the guards of a tree whose person has named none.
func DefaultGuards() *Guards { return &Guards{MaxDepth: 3, MaxTotal: 50, Concurrency: 8, MaxTasks: 30} }

// HasReason reports whether the block is held up for the reason with this code.
func (b *Block) HasReason(code string) bool { return b.Reason != nil && b.Reason.Code == code }

// InTurn reports whether a turn has begun and has no result yet.
func (b *Block) InTurn() bool { return b.Private.Turn != nil }

// InTree reports whether the block has a lead, or may have subagents.
func (b *Block) InTree() bool {
	return b.ParentID != nil || b.Subagents != nil || b.Private.Reserved > 0
}

// Guards returns those of the top of a tree. They still bind its subagents while new ones are forbidden.
func (b *Block) Guards() *Guards { return cmp.Or(b.Subagents, b.Private.FormerGuards, DefaultGuards()) }

// AwaitsPerson reports whether it has work that cannot go on until a person acts.
func (b *Block) AwaitsPerson() bool {
	return len(b.Requests) > 0 || b.Private.HeldMessages > 0 && !b.AwaitsReset()
}

// SessionID returns the CLI's id for the conversation, or "" if there is none.
func (b *Block) SessionID() string {
	var id string
	_ = json.Unmarshal(b.Meta[MetaSessionID], &id) // absent means none
	return id
}

// ActivePID returns the pid of its agent, or 0.
func (b *Block) ActivePID() int {
	var pid int
	_ = json.Unmarshal(b.Meta[MetaActivePID], &pid) // absent means none
	return pid
}
