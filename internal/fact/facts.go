package fact

import (
	"time"

	"github.com/belay/belay/internal/event"
)

// Fact is something that has happened. Each is plain data, so that the outbox can hold it.
type Fact interface{ isFact() }

// Block names the block that a fact is about. The ids of what it does not belong to are empty.
type Block struct {
	BlockID  string `json:"block_id"`
	ParentID string `json:"parent_id,omitempty"`
	BatchID  string `json:"batch_id,omitempty"`
	Worker   string `json:"worker,omitempty"`
}

func (Block) isFact() {}

// The life of a block.
type (
	// Created follows a new block.
	Created struct{ Block }
	// Renamed follows a change of its name.
	Renamed struct{ Block }
	// Deleted comes while the block can still be read.
	Deleted struct{ Block }
	// TurnsPurged comes for some of a deleted block's turns at a time, while they can still be read.
	TurnsPurged struct {
		Block
		TurnIDs []int64 `json:"turn_ids"`
	}
	// AttachmentsReleased says that a block which may have files on its machine is gone.
	AttachmentsReleased struct {
		Block
		Dir string `json:"dir"` // see blocks.Block.AttachmentsDir
	}
)

// A block's work.
type (
	// WorkChanged says that what a session's owner should do may have changed:
	// its queue or its mode has, or a stop or a rewind has ended, or it has settled while it has a process.
	WorkChanged struct{ Block }
	// FilesRewound follows a rewind, or its undoing, that has changed files.
	FilesRewound struct{ Block }
	// MessageScheduled follows a message that must wait for its not_before.
	MessageScheduled struct{ Block }
	// RequestOpened follows an agent's request to a person.
	RequestOpened struct {
		Block
		RequestID string            `json:"request_id"`
		Kind      event.RequestKind `json:"kind"`
	}
	// Delayed says that a turn is held up.
	Delayed struct {
		Block
		Reason event.Reason `json:"reason"`
	}
	// SpendSeen says that a running turn under a cost cap has used more.
	SpendSeen struct{ Block }
	// AgentBeganTurn follows the beginning of a session's turn that no prompt was prepared for.
	AgentBeganTurn struct {
		Block
		TurnID int64 `json:"turn_id"`
	}
	// TurnEnded follows a turn's result. Usage is the turn's own.
	TurnEnded struct {
		Block
		Agent   string       `json:"agent"`
		Status  event.Status `json:"status"`
		Usage   event.Usage  `json:"usage"`
		BeganAt time.Time    `json:"began_at"`
		// TurnID is that of its row, if it has one. InSession is false for a run's attempt.
		TurnID    int64 `json:"turn_id,omitempty"`
		InSession bool  `json:"in_session,omitempty"`
	}
	// CameToRest says that a block with no lead has no work left that could go on, in itself or below it.
	CameToRest struct {
		Block
		Cause Cause `json:"cause"`
	}
	// ProcessEnded says that no block names a process any more.
	ProcessEnded struct {
		Block
		ProcessID string `json:"process_id"`
	}
)

// Trees.
type (
	// GuardsChanged follows new guards on the top of a tree.
	GuardsChanged struct {
		Block
		Concurrency int `json:"concurrency"`
	}
	// StandingChanged says that a subagent counts differently for its lead.
	// One that is being deleted gets the zero Standing. A new one is no change: whoever makes it tells its lead.
	StandingChanged struct {
		Block
		Was   Standing `json:"was"`
		Is    Standing `json:"is"`
		Cause Cause    `json:"cause"`
	}
)

// Standing is how far a block has come with its work, that of its subtree included.
type Standing struct {
	// Busy and Cut exclude each other. With neither, it has finished.
	Busy bool `json:"busy"`
	Cut  bool `json:"cut"`
	// Needy says that something in its subtree awaits a person.
	Needy bool `json:"needy"`
	// AwaitsReset says that something in its subtree goes on by itself once a usage limit has lifted.
	AwaitsReset bool `json:"awaits_reset"`
	// Reserved is how much of its lead's max_total it takes up.
	Reserved int `json:"reserved"`
}

// Finished reports whether there is no work left, whether under way or cut.
func (s Standing) Finished() bool { return !s.Busy && !s.Cut }

// Cause is what changed a standing.
type Cause string

// The causes.
const (
	ByWork       Cause = "work"
	ByWithdrawal Cause = "withdrawal" // of its last message
	ByStop       Cause = "stop"
	ByDeletion   Cause = "deletion"
)

// Runs.
type (
	// RunRequeued says that a run waits for another attempt.
	RunRequeued struct {
		Block
		// Item is its position in its batch, if it has one.
		Item      int        `json:"item"`
		NotBefore *time.Time `json:"not_before"`
		// Obstacle, unless nil, ended the last attempt and would end the batch's other items too.
		Obstacle *event.Reason `json:"obstacle"`
	}
	// RunDeleted says that a run's block is going.
	RunDeleted struct {
		Block
		Item     int  `json:"item"`
		Finished bool `json:"finished"`
	}
	// Judged says what one judge of a run has spent.
	Judged struct {
		Block
		Usage event.Usage `json:"usage"`
	}
	// RunFinished follows a run's last attempt.
	RunFinished struct {
		Block
		Item   int          `json:"item"`
		Status event.Status `json:"status"`
		// Denied says that it was refused a call, with nobody to ask.
		Denied bool `json:"denied,omitempty"`
	}
)

// WorkspaceReleased says that no block refers to a workspace any more, so that its files can go.
type WorkspaceReleased struct {
	WorkspaceID string `json:"workspace_id"`
}

func (WorkspaceReleased) isFact() {}

// SnapshotsReleased says that a store of turns' snapshots has lost its workspace, so that its files can go.
type SnapshotsReleased struct {
	Name   string `json:"name" db:"name"`
	Worker string `json:"worker" db:"worker"`
}

func (SnapshotsReleased) isFact() {}
