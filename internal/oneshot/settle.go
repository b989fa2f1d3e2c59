package oneshot

import (
	"fmt"
	"slices"
	"time"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/fact"
	"github.com/belay/belay/internal/limits"
	"github.com/belay/belay/internal/turn"
	"github.com/belay/belay/internal/wake"
)

// Why a batch is paused, besides the code of an item's failure.
const (
	reasonBilling     = "billing" // its account can spend no more
	reasonStorageFull = "storage_full"
)

const (
	firstBackoff = time.Second
	maxBackoff   = 5 * time.Minute
)

// settle ends an attempt whose process is gone: the run is done, or queued for
// another, or left to assess. end counts only if the agent did not report. It works from what is
// stored alone, so it also serves after a crash.
func (m *Manager) settle(tx *db.Tx, id string, end turn.End) error {
	before, err := loadRun(tx, id)
	if err != nil || !before.underWay() || before.Private.Assessing != nil {
		return err
	}
	if before.stopped && end.Status == event.StatusInterrupted {
		end.Status, end.Error = event.StatusCancelled, stopped().Error
	}
	if err := m.env.Exited(tx, id, end); err != nil {
		return err
	}
	if before.needsAssessment() {
		return m.env.Blocks.Edit(tx, id, func(b *blocks.Block) {
			b.BeginAssessment(blocks.Assessment{Started: before.Private.Process != "", Delay: before.Private.Delay})
		})
	}
	r, err := loadRun(tx, id)
	if err != nil {
		return err
	}
	return m.decide(tx, r, obstacleOf(r.Block, before.Private.Delay))
}

// decide says what follows an attempt that is over.
func (m *Manager) decide(tx *db.Tx, r *run, obstacle *event.Reason) error {
	cutTrial := r.isGraded() && r.Result.Status == event.StatusInterrupted
	switch {
	case (obstacle != nil || cutTrial) && r.BatchID != nil && !r.stopped:
		// It is no fault of this item, so the attempt does not count.
		return m.requeue(tx, r, event.Reason{Code: event.ReasonQueued, Message: "Waiting for its batch to go on"}, obstacle)
	case r.Result.Status == event.StatusOK || r.Result.Status == event.StatusCancelled:
		return m.conclude(tx, r, r.Result.Status)
	case r.stopped || !worthRetrying(r.Result.Error) || r.options.Retries == nil || r.attempts >= *r.options.Retries:
		return m.conclude(tx, r, r.Result.Status)
	default:
		return m.retryLater(tx, r)
	}
}

// retryLater queues another attempt, for after a pause and any reset of a usage limit. One that is not waited for ends the run.
func (m *Manager) retryLater(tx *db.Tx, r *run) error {
	limit, err := limits.Over(tx, r.Block)
	if err != nil {
		return err
	}
	if limit != nil && limit.GaveUp != "" && r.Result.Error.Code == event.CodeRateLimited {
		return m.conclude(tx, r, r.Result.Status)
	}
	r.attempts++
	until := db.Now().Add(wake.Backoff(firstBackoff, maxBackoff, r.attempts))
	if limit != nil && limit.AwaitsNamedReset() && limit.Until.After(until) {
		until = *limit.Until
	}
	message := fmt.Sprintf("Attempt %d of %d failed (%s), and it waits to try again", r.attempts, *r.options.Retries+1, r.Result.Error.Code)
	return m.requeue(tx, r, event.Reason{Code: event.ReasonRetrying, Message: message, Until: &until}, nil)
}

// obstacleOf returns the cause of a failure that would befall a batch's other
// items too, or nil. delay is what held the attempt up when it ended.
func obstacleOf(b *blocks.Block, delay *event.Reason) *event.Reason {
	failure := b.Result.Error
	switch {
	case failure == nil:
		return nil
	case slices.Contains([]string{event.CodeRateLimited, event.CodeNotLoggedIn, event.CodeAgentMissing, event.CodeAgentTooOld}, failure.Code):
		return &event.Reason{Code: failure.Code, Message: failure.Message, Until: failure.Until}
	case failure.Code == event.CodeBudget && (b.MaxCostUSD == nil || b.Usage.Own.Tokens() == 0): // so not its own cap
		return &event.Reason{Code: reasonBilling, Message: failure.Message}
	case failure.Message == diskFull().Error.Message:
		return &event.Reason{Code: reasonStorageFull, Message: failure.Message}
	case b.Result.Status == event.StatusTimeout && delay != nil && delay.Code == event.ReasonRateLimited:
		return delay
	}
	return nil
}

func worthRetrying(failure *event.Error) bool {
	switch failure.Code {
	case event.CodeAgentMissing, event.CodeNotLoggedIn, event.CodeBudget, event.CodeCwdMissing, event.CodeUnsupported,
		event.CodeAgentTooOld, event.CodePromptTooLong, event.CodeBlocked, event.CodeSetupFailed:
		return false
	}
	return true
}

func (m *Manager) requeue(tx *db.Tx, r *run, why event.Reason, obstacle *event.Reason) error {
	if err := tx.Do(`UPDATE runs SET attempts = ? WHERE block_id = ?`, r.attempts, r.ID); err != nil {
		return fmt.Errorf("count the attempts of run %s: %w", r.ID, err)
	}
	if err := m.placer.DiscardAttempt(tx, r.ID); err != nil {
		return err
	}
	first, _, err := blocks.ListMessages(tx, r.ID, "", blocks.Page{Limit: 1})
	if err != nil {
		return err
	}
	if err := m.post(tx, r.Block, first[0].Text); err != nil {
		return err
	}
	return m.env.Blocks.Edit(tx, r.ID, func(b *blocks.Block) {
		b.SetWaiting(&why)
		b.Emit(fact.RunRequeued{Block: b.Ref(), Item: r.item, NotBefore: why.Until, Obstacle: obstacle})
	})
}

// endUnstarted gives a queued run its last result.
func (m *Manager) endUnstarted(tx *db.Tx, r *run, result event.Result) error {
	if err := m.env.EndUnstarted(tx, r.ID, nil, result, blocks.Inbox.CancelPending); err != nil {
		return err
	}
	return m.conclude(tx, r, result.Status)
}

func (m *Manager) conclude(tx *db.Tx, r *run, status event.Status) error {
	if err := tx.Do(`UPDATE runs SET options = '{}' WHERE block_id = ?`, r.ID); err != nil {
		return fmt.Errorf("forget the options of run %s: %w", r.ID, err)
	}
	if r.IsJudge() {
		if err := m.reportJudge(tx, r.Block); err != nil {
			return err
		}
	}
	judges, err := judgeUsage(tx, r.ID)
	if err != nil {
		return err
	}
	return m.env.Blocks.Edit(tx, r.ID, func(b *blocks.Block) {
		result := *b.Result
		result.JudgeUsage = judges
		if len(r.options.Data) <= maxData {
			result.Data = r.options.Data
		}
		b.Result = &result
		b.FinishRun()
		b.Emit(fact.RunFinished{Block: b.Ref(), Item: r.item, Status: status, Denied: len(result.Denied) > 0})
	})
}
