// Package blocks keeps the record of every block, its inbox of messages, and
// the feed of changes to them. A block's state is never set: it is derived
// from facts on every write, so it cannot contradict them.
package blocks

import (
	"cmp"
	"encoding/json"
	"time"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/event"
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

	State     State         `json:"state" enum:"queued,running,needs_input,waiting,idle,done"`
	Reason    *event.Reason `json:"reason" doc:"Why it is not getting on."`
	Attention bool          `json:"attention" doc:"It needs a person."`
	Pending   int           `json:"pending" doc:"How many messages are queued or held."`
	Requests  []event.Event `json:"requests" nullable:"false"`
	Result    *event.Result `json:"result" doc:"The latest turn's."`
	Usage     Totals        `json:"usage"`
	Meta      Meta          `json:"meta"`

	ParentID   *string  `json:"parent_id"`
	BatchID    *string  `json:"batch_id"`
	Depth      int      `json:"depth" doc:"0 unless it is a subagent."`
	Role       string   `json:"role"`
	Subagents  *Guards  `json:"subagents" doc:"Null unless it may delegate."`
	MaxCostUSD *float64 `json:"max_cost_usd"`

	Version   int64      `json:"version"`
	CreatedAt time.Time  `json:"created_at"`
	UpdatedAt time.Time  `json:"updated_at"`
	BusySince *time.Time `json:"busy_since" doc:"When it was last idle, unless it still is."`
	SettledAt *time.Time `json:"settled_at" doc:"When it last stopped being busy."`
}

// MaxAction is the most bytes of a block's LastAction.
const MaxAction = 160

// Progress follows from new events, and so raises no version.
type Progress struct {
	LastAction string             `json:"last_action" doc:"One line on its latest tool call or answer."`
	Context    *event.ContextFill `json:"context"`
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

// Private is what the server knows of a block and does not show.
type Private struct {
	// RootID is the top of its tree, which may be the block itself.
	RootID string `json:"root_id"`
	// Process is the id of its live process.
	Process string `json:"process,omitempty"`
	// Turn is set while one is under way.
	Turn *Turn `json:"turn,omitempty"`
	// Background counts the agent's own background tasks, and BusyChildren the direct subagents at work.
	Background   int `json:"background,omitempty"`
	BusyChildren int `json:"busy_children,omitempty"`
	// CutChildren and NeedyChildren count the direct subagents in whose subtrees
	// something was cut, or awaits a person.
	CutChildren   int `json:"cut_children,omitempty"`
	NeedyChildren int `json:"needy_children,omitempty"`
	// Reserved is how much of its max_total its subagents take up.
	Reserved int `json:"reserved,omitempty"`
	// FormerGuards are those that it had when new subagents were last forbidden.
	FormerGuards *Guards `json:"former_guards,omitempty"`
	// Stopping is set while a subtree that it is in is being stopped. Meanwhile it starts nothing.
	Stopping bool `json:"stopping,omitempty"`
	// QueuedMessages and HeldMessages count its inbox.
	QueuedMessages int `json:"queued_messages,omitempty"`
	HeldMessages   int `json:"held_messages,omitempty"`
	// Cut is set from an interruption until a person takes the block up again.
	// Meanwhile only a person's message can start it.
	Cut *Cut `json:"cut,omitempty"`
	// Finished marks a run that has had its last attempt.
	Finished bool `json:"finished,omitempty"`

	// Rules are what a person has allowed always.
	Rules []string `json:"rules,omitempty"`
	// OnlyTools, unless nil, are the only tools that its role may use.
	OnlyTools []string `json:"only_tools,omitzero"`
	// Memo is the driver's own.
	Memo json.RawMessage `json:"memo,omitempty"`
	// Lost is set while the agent has no conversation, although the block has a past.
	Lost *Lost `json:"lost,omitempty"`
	// Origin is nil outside a repository.
	Origin *Origin `json:"origin,omitempty"`
}

// Origin is the state of a block's working tree when it began.
type Origin struct {
	Commit string `json:"commit,omitempty"` // empty before the first
	// Tree, if there were uncommitted changes, is a git tree that has them. Its
	// objects are in the host's snapshot of this name.
	Tree     string `json:"tree,omitempty"`
	Snapshot string `json:"snapshot,omitempty"`
	// Skipped are the untracked files that were too large for the snapshot.
	Skipped []string `json:"skipped,omitempty"`
}

// Turn is what must be known of a running turn in order to end it after a crash.
type Turn struct {
	Spent event.Spend `json:"spent,omitempty"`
}

// Cut describes the work that an interruption cut.
type Cut struct {
	// Turn is false if only its queue or its subagents were.
	Turn       bool     `json:"turn,omitempty"`
	MessageIDs []string `json:"message_ids,omitempty"`
	// Capped says that it was a cost cap, so raising that takes the block up again.
	Capped bool `json:"capped,omitempty"`
}

// Lost says how far a block has come in getting its conversation back.
type Lost struct {
	// SessionID is the id that the CLI rejected. It is empty once restoring it
	// has failed, and in a fork onto another agent.
	SessionID string `json:"session_id,omitempty"`
}

// derive sets everything that follows from the block's facts.
func (b *Block) derive(now time.Time) {
	if cut := b.Private.Cut; cut != nil && cut.Capped && b.Private.HeldMessages == 0 {
		b.Private.Cut = nil // all that the cap held was withdrawn
	}
	b.State = b.state()
	b.Pending = b.Private.QueuedMessages + b.Private.HeldMessages
	if b.State.Settled() {
		if b.BusySince != nil {
			b.SettledAt = &now
		}
		b.Reason, b.BusySince = nil, nil
	} else if b.BusySince == nil {
		b.BusySince = &now
	}
	b.Attention = b.needsPerson()
	if b.Requests == nil {
		b.Requests = []event.Event{}
	}
}

func (b *Block) state() State {
	p := &b.Private
	switch {
	case p.Finished:
		return Done
	case len(b.Requests) > 0:
		return NeedsInput
	case p.Turn != nil, b.Kind == Run && p.Process != "":
		return Running
	case b.Kind == Run:
		return Queued
	case p.QueuedMessages > 0 && (p.Process == "" || b.HasReason(event.ReasonQueued)):
		return Queued
	case p.QueuedMessages > 0:
		return Running
	case p.Background > 0 || p.BusyChildren > 0:
		return Waiting
	default:
		return Idle
	}
}

// HasReason reports whether the block is held up for the reason with this code.
func (b *Block) HasReason(code string) bool { return b.Reason != nil && b.Reason.Code == code }

// InTree reports whether the block has a lead, or may have subagents.
func (b *Block) InTree() bool {
	return b.ParentID != nil || b.Subagents != nil || b.Private.Reserved > 0
}

// Guards returns those of the top of a tree. They still bind its subagents while new ones are forbidden.
func (b *Block) Guards() *Guards { return cmp.Or(b.Subagents, b.Private.FormerGuards, DefaultGuards()) }

// AwaitsPerson reports whether it has work that cannot go on until a person acts.
func (b *Block) AwaitsPerson() bool { return len(b.Requests) > 0 || b.Private.HeldMessages > 0 }

func (b *Block) needsPerson() bool {
	return b.AwaitsPerson() || b.hasUnseenFailure() ||
		b.HasReason(event.ReasonStalled) || b.Meta.Flag(MetaInterrupted) || b.Meta.Flag(MetaResumeFailed)
}

// hasUnseenFailure leaves out what is reported elsewhere: a subagent's failure
// goes to its lead, and an interrupted session has its banner.
func (b *Block) hasUnseenFailure() bool {
	if b.Result == nil || !b.State.Settled() || b.ParentID != nil || b.Meta.Flag(MetaResultDismissed) {
		return false
	}
	status := b.Result.Status
	return status == event.StatusError || status == event.StatusTimeout || status == event.StatusInterrupted && b.Kind == Run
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
