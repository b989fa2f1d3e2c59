package limits

import (
	"slices"
	"strings"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/fact"
)

// maxModel bounds the name of a model in what a CLI says of a limit.
const maxModel = 200

// OnTurnEnded records a limit that has ended a turn, and lifts those that a turn has got past.
func (k *Keeper) OnTurnEnded(tx *db.Tx, f fact.TurnEnded) error {
	switch f.Status {
	case event.StatusOK:
		// A command such as /cost succeeds with no model. But an agent that reports no usage must not keep a limit for ever.
		return k.lift(tx, f.BlockID, func(l *Limit, _ *blocks.Block) bool {
			return l.Until == nil || f.Usage.Tokens() > 0 && !f.BeganAt.Before(l.LastMet)
		})
	case event.StatusError:
		b, err := blocks.Get(tx, f.BlockID)
		if err != nil || b.Result.Error.Code != event.CodeRateLimited {
			return err
		}
		return k.meet(tx, b, b.Result.Error)
	default:
		return nil
	}
}

// OnModelAnswered lifts the limits that a turn has got past. That need not wait
// for its end, which may be hours away, or behind a question that nobody is there to answer.
func (k *Keeper) OnModelAnswered(tx *db.Tx, f fact.ModelAnswered) error {
	return k.lift(tx, f.BlockID, func(l *Limit, b *blocks.Block) bool {
		return !b.Private.Turn.BeganAt.Before(l.LastMet) // an earlier call may have been accepted before the limit was reached
	})
}

// OnHeldByLimit puts a session in its limit's line. With no limit over it, it is let go at once.
func (k *Keeper) OnHeldByLimit(tx *db.Tx, f fact.HeldByLimit) error {
	b, err := blocks.Get(tx, f.BlockID)
	if err != nil || !b.HeldByLimit() {
		return err
	}
	l, err := Over(tx, b)
	if err != nil {
		return err
	}
	if l == nil {
		l = &Limit{Worker: b.Worker, Agent: b.Agent}
	}
	return k.Join(tx, l, b.ID)
}

// lift forgets those of the limits over a block that its turn proves to have ended.
func (k *Keeper) lift(tx *db.Tx, blockID string, isProof func(*Limit, *blocks.Block) bool) error {
	limits, err := all(tx)
	if err != nil || len(limits) == 0 {
		return err
	}
	b, err := blocks.Get(tx, blockID)
	if err != nil {
		return err
	}
	for _, l := range limits {
		if !l.appliesTo(b) || !isProof(l, b) {
			continue
		}
		k.wakeAfter(tx)
		if err := l.forget(tx); err != nil {
			return err
		}
	}
	return nil
}

// meet records that a limit has ended a block's turn.
func (k *Keeper) meet(tx *db.Tx, b *blocks.Block, refusal *event.Error) error {
	limits, err := all(tx)
	if err != nil {
		return err
	}
	now := db.Now()
	l := &Limit{Worker: b.Worker, Agent: b.Agent, Model: strings.ToLower(event.Clip(refusal.Model, maxModel)), FirstMet: now}
	known := slices.IndexFunc(limits, func(other *Limit) bool { return other.id() == l.id() })
	if known >= 0 {
		l = limits[known]
	} else if l.Revision, err = l.lastTold(tx); err != nil {
		return err
	}
	if l.Model != "" && !slices.Contains(l.Choices, b.Model) {
		l.Choices = append(l.Choices, b.Model)
	}
	l.meet(refusal.Until, now)
	if err := l.store(tx); err != nil {
		return err
	}
	// Every pass is void. A session that is held keeps its place, and anything else joins again when it asks the gate.
	if err := tx.Do(`DELETE FROM limit_line WHERE limit_id = ? AND pass > 0 AND NOT (id = ? AND ?)`, l.id(), b.ID, b.HeldByLimit()); err != nil {
		return db.While("take back the passes", err)
	}
	k.wakeAfter(tx)
	return k.blocks.Facts().Publish(tx, fact.LimitMet{Block: b.Ref(), Agent: b.Agent, Until: refusal.Until})
}
