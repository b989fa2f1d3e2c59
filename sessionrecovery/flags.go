// Package sessionrecovery keeps the three flags that tell a client what became
// of a session, and finds the sessions that a crash left behind.
//
// The flags only report. A write of one that fails is logged, and never fails
// the transaction that it is part of.
package sessionrecovery

import (
	"slices"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/turn"
)

// Recovery writes the flags.
type Recovery struct{ env *turn.Env }

// New returns the recovery of the sessions in env.
func New(env *turn.Env) *Recovery { return &Recovery{env} }

// MarkActivePID records a session's new agent, which puts any interruption in the past.
// A lead that only its subagents have woken keeps its banner: nobody has seen that some were cut.
func (r *Recovery) MarkActivePID(tx *db.Tx, blockID string, pid int) {
	r.edit(tx, blockID, func(b *blocks.Block) {
		b.Meta.Set(blocks.MetaActivePID, pid)
		if b.Meta.Flag(blocks.MetaInterrupted) && !wokenBySubagents(tx, b) {
			delete(b.Meta, blocks.MetaInterrupted)
		}
	})
}

func wokenBySubagents(r db.Reader, b *blocks.Block) bool {
	if b.ParentID != nil || b.Private.Reserved == 0 {
		return false
	}
	running, _ := blocks.RunningMessages(r, b.ID) // in doubt, the banner stays
	return !slices.ContainsFunc(running, func(m *blocks.Message) bool { return m.From == "" })
}

// ClearActivePID records that a session has no agent.
func (r *Recovery) ClearActivePID(tx *db.Tx, blockID string) {
	r.edit(tx, blockID, func(b *blocks.Block) { delete(b.Meta, blocks.MetaActivePID) })
}

// ClearActivePIDIfPID is ClearActivePID unless another agent has started since the one with this pid.
func (r *Recovery) ClearActivePIDIfPID(tx *db.Tx, blockID string, pid int) {
	r.edit(tx, blockID, func(b *blocks.Block) {
		if b.ActivePID() == pid {
			delete(b.Meta, blocks.MetaActivePID)
		}
	})
}

// MarkResumeFailed records that the CLI rejected a session's id, and blanks the id.
func (r *Recovery) MarkResumeFailed(tx *db.Tx, blockID string) {
	r.edit(tx, blockID, func(b *blocks.Block) {
		b.Meta.Set(blocks.MetaResumeFailed, true)
		delete(b.Meta, blocks.MetaSessionID)
	})
}

// ClearResumeFailed records that the agent has its past again.
func (r *Recovery) ClearResumeFailed(tx *db.Tx, blockID string) {
	r.edit(tx, blockID, func(b *blocks.Block) { delete(b.Meta, blocks.MetaResumeFailed) })
}

// ClearInterrupted takes down the banner of a session that has nothing to resume.
func (r *Recovery) ClearInterrupted(tx *db.Tx, blockID string) {
	r.edit(tx, blockID, func(b *blocks.Block) { delete(b.Meta, blocks.MetaInterrupted) })
}

func (r *Recovery) edit(tx *db.Tx, blockID string, change func(*blocks.Block)) {
	if err := tx.Attempt(func() error { return r.env.Blocks.Edit(tx, blockID, change) }); err != nil {
		r.env.Log.Error().Err(err).Str("block", blockID).Msg("a session flag could not be written")
	}
}
