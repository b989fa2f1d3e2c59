package oneshot

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/turn"
)

const (
	firstBackoff = time.Second
	maxBackoff   = 5 * time.Minute
)

// settle ends an attempt whose process is gone: the run is done, or queued for
// another. end counts only if the agent did not report. It works from what is
// stored alone, so it also serves after a crash.
func (m *Manager) settle(tx *db.Tx, id string, end turn.End) error {
	before, err := loadRun(tx, id)
	if err != nil || !before.underWay() {
		return err
	}
	if before.stopped && end.Status == event.StatusInterrupted {
		end.Status, end.Error = event.StatusCancelled, stopped().Error
	}
	if err := m.env.Exited(tx, id, end); err != nil {
		return err
	}
	r, err := loadRun(tx, id)
	if err != nil {
		return err
	}

	obstacle := obstacleOf(r.Block, before.Reason)
	switch {
	case r.Result.Status == event.StatusOK || r.Result.Status == event.StatusCancelled:
		return m.conclude(tx, r, r.Result.Status)
	case obstacle != nil && r.BatchID != nil && !r.stopped:
		// It is no fault of this item, so the attempt does not count.
		if err := m.updateBatch(tx, *r.BatchID, func(b *Batch) { b.strike(*obstacle) }); err != nil {
			return err
		}
		return m.requeue(tx, r, event.Reason{Code: event.ReasonQueued, Message: "Waiting for its batch to go on"})
	case r.stopped || !worthRetrying(r.Result.Error) || r.options.Retries == nil || r.attempts >= *r.options.Retries:
		return m.conclude(tx, r, r.Result.Status)
	}
	r.attempts++
	until := db.Now().Add(backoff(firstBackoff, maxBackoff, r.attempts))
	if lifts := r.Result.Error.Until; lifts != nil && lifts.After(until) {
		until = *lifts
	}
	message := fmt.Sprintf("Attempt %d of %d failed (%s), and it waits to try again", r.attempts, *r.options.Retries+1, r.Result.Error.Code)
	return m.requeue(tx, r, event.Reason{Code: event.ReasonRetrying, Message: message, Until: &until})
}

// obstacleOf returns the cause of a failure that would befall a batch's other
// items too, or nil. delay is what held the attempt up when it ended.
func obstacleOf(b *blocks.Block, delay *event.Reason) *event.Reason {
	failure := b.Result.Error
	switch {
	case failure == nil:
		return nil
	case failure.Code == event.CodeRateLimited || failure.Code == event.CodeNotLoggedIn || failure.Code == event.CodeAgentMissing:
		return &event.Reason{Code: failure.Code, Message: failure.Message, Until: failure.Until}
	case failure.Code == event.CodeBudget && (b.MaxCostUSD == nil || b.Usage.Own.Tokens() == 0): // so not its own cap
		return &event.Reason{Code: reasonBilling, Message: failure.Message}
	case b.Result.Status == event.StatusTimeout && delay != nil && delay.Code == event.ReasonRateLimited:
		return delay
	}
	return nil
}

func worthRetrying(failure *event.Error) bool {
	switch failure.Code {
	case event.CodeAgentMissing, event.CodeNotLoggedIn, event.CodeBudget, event.CodeCwdMissing, event.CodeUnsupported:
		return false
	}
	return true
}

// backoff doubles with each failure, plus up to a quarter so that those who failed together part.
func backoff(first, most time.Duration, failures int) time.Duration {
	delay := min(first<<min(failures-1, 16), most)
	return (delay + rand.N(delay/4)).Truncate(time.Millisecond)
}

func (m *Manager) requeue(tx *db.Tx, r *run, why event.Reason) error {
	notBefore := int64(0)
	if why.Until != nil {
		notBefore = why.Until.UnixMilli()
	}
	if err := tx.Do(`UPDATE runs SET attempts = ?, not_before = ? WHERE block_id = ?`, r.attempts, notBefore, r.ID); err != nil {
		return err
	}
	first, _, err := blocks.ListMessages(tx, r.ID, "", blocks.Page{Limit: 1})
	if err != nil {
		return err
	}
	if err := m.post(tx, r.Block, first[0].Text); err != nil {
		return err
	}
	if err := m.env.Blocks.Edit(tx, r.ID, func(b *blocks.Block) { b.Reason = &why }); err != nil || r.BatchID == nil {
		return err
	}
	return m.moveItem(tx, *r.BatchID, r.item, itemQueued, notBefore)
}

// endUnstarted gives a queued run its last result.
func (m *Manager) endUnstarted(tx *db.Tx, r *run, result event.Result) error {
	if _, err := m.env.Blocks.UpdateInbox(tx, r.ID, func(b *blocks.Block, inbox blocks.Inbox) error {
		b.Private.Turn = &blocks.Turn{}
		return inbox.CancelPending()
	}); err != nil {
		return err
	}
	if err := m.env.Finish(tx, r.ID, turn.EndWith(result)); err != nil {
		return err
	}
	return m.conclude(tx, r, result.Status)
}

func (m *Manager) conclude(tx *db.Tx, r *run, status event.Status) error {
	if err := tx.Do(`UPDATE runs SET options = '{}' WHERE block_id = ?`, r.ID); err != nil {
		return err
	}
	if err := m.env.Blocks.Edit(tx, r.ID, func(b *blocks.Block) { b.Private.Finished = true }); err != nil || r.BatchID == nil {
		return err
	}
	return m.moveItem(tx, *r.BatchID, r.item, string(status), 0)
}

func reached(limit *float64, used event.Usage) bool { return limit != nil && used.Cost() >= *limit }

func overBudget(b *blocks.Block) event.Result {
	return event.Failed(event.CodeBudget, "The run has reached its max_cost_usd of $%g.", *b.MaxCostUSD)
}
