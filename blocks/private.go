package blocks

import (
	"encoding/json"
	"time"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/event"
)

// Private is what the server knows of a block and does not show.
// Only this package and internal/turn write it.
type Private struct {
	// Format is the version of this document. The first had no number.
	Format int `json:"format,omitempty"`
	// RootID is the top of its tree, which may be the block itself.
	RootID string `json:"root_id"`
	// NameGiven says that a person chose its name, which so was not made from a prompt.
	NameGiven bool `json:"name_given,omitempty"`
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
	// LimitedChildren counts those in whose subtrees something awaits the reset of a usage limit.
	LimitedChildren int `json:"limited_children,omitempty"`
	// Reserved is how much of its max_total its subagents take up.
	Reserved int `json:"reserved,omitempty"`
	// FormerGuards are those that it had when new subagents were last forbidden.
	FormerGuards *Guards `json:"former_guards,omitempty"`
	// Stopping is set while a subtree that it is in is being stopped. Meanwhile it starts nothing.
	Stopping bool `json:"stopping,omitempty"`
	// Rewinding is set while a rewind is being made or taken back. Meanwhile it starts nothing.
	Rewinding bool `json:"rewinding,omitempty"`
	// QueuedMessages and HeldMessages count its inbox.
	QueuedMessages int `json:"queued_messages,omitempty"`
	HeldMessages   int `json:"held_messages,omitempty"`
	// ScheduledMessages counts those that wait for their not_before, and NextScheduled is the earliest.
	ScheduledMessages int        `json:"scheduled_messages,omitempty"`
	NextScheduled     *time.Time `json:"next_scheduled,omitempty"`
	// Waiting is why its next turn has yet to begin, and Delay why the one in hand is held up.
	Waiting *event.Reason `json:"waiting,omitempty"`
	Delay   *event.Reason `json:"delay,omitempty"`
	// Limit is how the usage limit stands that has cut it.
	Limit *event.Reason `json:"limit,omitempty"`
	// LimitedTurn is its last turn, if a usage limit ended that and nothing has been sent since.
	LimitedTurn *LimitedTurn `json:"limited_turn,omitempty"`
	// Refused is the message that began its last turn, if a usage limit kept that from the model.
	Refused string `json:"refused,omitempty"`
	// AskedAt is when a person last asked for its queue to be tried. A limit that was known by then does not hold it.
	AskedAt *time.Time `json:"asked_at,omitempty"`
	// FellDue says that a scheduled message released its queue, which is so meant to go with nobody there.
	FellDue bool `json:"fell_due,omitempty"`
	// Cut is set while work that was broken off waits for a person to take it up.
	// Meanwhile only a person's message can start the block.
	Cut *Cut `json:"cut,omitempty"`
	// Finished marks a run that has had its last attempt.
	Finished bool `json:"finished,omitempty"`
	// Assessing is set between the end of a run's turn and that of its attempt.
	Assessing *Assessment `json:"assessing,omitempty"`
	// HasPatch says that what a run's latest attempt changed is stored.
	HasPatch bool `json:"has_patch,omitempty"`
	// Judges is the run that this one grades.
	Judges string `json:"judges,omitempty"`

	// Rules are what a person has allowed always.
	Rules []string `json:"rules,omitempty"`
	// OnlyTools, unless nil, are the only tools that its role may use.
	OnlyTools []string `json:"only_tools,omitzero"`
	// MCPServers are those that a person gave a session. They may hold secrets.
	MCPServers map[string]agent.MCPServer `json:"mcp_servers,omitempty"`
	// HasAttachments says that some message had one, which may have been written to its machine.
	HasAttachments bool `json:"has_attachments,omitempty"`
	// AttachmentsOf is the block in whose directory a fork has its files, since its conversation names them by their paths there.
	AttachmentsOf string `json:"attachments_of,omitempty"`
	// Memo is the driver's own.
	Memo json.RawMessage `json:"memo,omitempty"`
	// Lost is set while the agent has no conversation, although the block has a past.
	Lost *Lost `json:"lost,omitempty"`
	// Origin is where a block of format 1 began, or nil outside a repository.
	//
	// Deprecated: a block's workspace has its origin.
	Origin *Origin `json:"origin,omitempty"`
}

// Origin is the state of a block's working tree when it began, as format 1 stored it.
//
// Deprecated: a block's workspace has its origin.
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
	// ID is that of its row in the turns table. A turn that was begun in format 1 has none.
	ID      int64       `json:"id,omitempty"`
	Spent   event.Spend `json:"spent,omitempty"`
	BeganAt time.Time   `json:"began_at,omitzero"`
	// Answered says that the model has accepted a call of this turn.
	Answered bool `json:"answered,omitempty"`
}

// Cut describes work that was broken off: by an interruption, unless it says otherwise.
type Cut struct {
	// Turn is false if only its queue or its subagents were.
	Turn       bool     `json:"turn,omitempty"`
	MessageIDs []string `json:"message_ids,omitempty"`
	// Capped says that it was a cost cap, so raising that takes the block up again.
	Capped bool `json:"capped,omitempty"`
	// Limited says that it was a usage limit.
	Limited bool `json:"limited,omitempty"`
	// GoesOn says that it needs no person, but only that limit to lift. GaveUp says that it did, until Belay stopped waiting.
	GoesOn bool `json:"goes_on,omitempty"`
	GaveUp bool `json:"gave_up,omitempty"`
	// Setup, unless empty, says how the set-up of its workspace failed.
	Setup string `json:"setup,omitempty"`
}

// Lost says how far a block has come in getting its conversation back.
type Lost struct {
	// SessionID is the id that the CLI rejected. It is empty once restoring it
	// has failed, and in a fork onto another agent.
	SessionID string `json:"session_id,omitempty"`
	// Rejected says that the CLI has refused to resume, rather than that Belay saw the loss coming.
	Rejected bool `json:"rejected,omitempty"`
}

// privateFormat is the Format that is written.
const privateFormat = 2

// upgrade reads a block of format 1, which stored its reason and not the cause of it.
func (b *Block) upgrade() {
	p := &b.Private
	switch {
	case p.Format != 0 || b.Reason == nil:
	case b.Reason.Code == event.ReasonReconnecting && p.Lost != nil:
		p.Lost.Rejected = true
	case p.Turn == nil && b.Reason.Code != event.ReasonWorkerSilent:
		p.Waiting = b.Reason
	default:
		p.Delay = b.Reason
	}
}
