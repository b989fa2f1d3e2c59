package batches

import (
	"cmp"
	"iter"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/turn"
)

// recordTrial keeps what a report needs of a finished run. That outlasts the run's block.
func recordTrial(tx *db.Tx, batchID string, position int, blockID string) error {
	l, err := loadLayout(tx, batchID)
	if err != nil {
		return err
	}
	b, err := blocks.Get(tx, blockID)
	if err != nil {
		return err
	}
	_, duration, err := turn.Tally(tx, blockID)
	if err != nil {
		return err
	}
	grade, cost := cmp.Or(b.Result, &event.Result{}).Grade, b.Usage.Own.CostUSD
	var passed *bool
	if grade.Verdict != nil {
		passed = new(*grade.Verdict == event.Pass)
	}
	if cost == nil && b.Usage.Own.Tokens() == 0 {
		cost = new(0.0)
	}
	t := l.at(position)
	err = tx.Do(`INSERT OR REPLACE INTO batch_trials (batch_id, item, arm, repeat, key, passed, cost, judge_cost, duration)
		SELECT batch_id, ?, ?, ?, key, ?, ?, ?, ? FROM batch_items WHERE batch_id = ? AND item = ?`,
		t.item, t.arm, t.repeat, passed, cost, cmp.Or(grade.JudgeUsage, &event.Usage{}).Cost(), duration.Seconds(), batchID, position)
	return db.While("record a trial", err)
}

// forgetTrial takes a trial that is to run again out of the report.
func forgetTrial(tx *db.Tx, batchID string, t trial) error {
	err := tx.Do(`DELETE FROM batch_trials WHERE batch_id = ? AND item = ? AND arm = ? AND repeat = ?`, batchID, t.item, t.arm, t.repeat)
	return db.While("forget a trial", err)
}

// mayRetry reports whether a retry of its batch runs a trial again. A verdict is final,
// even that of an agent which timed out: another try for only the fails would raise the pass rate.
func mayRetry(from db.Reader, b *Batch, t trial, row itemRow) (bool, error) {
	failed := row.isFinished() && row.Status != string(event.StatusOK)
	if !b.Graded || !row.isFinished() {
		return failed, nil
	}
	var hasVerdict bool
	err := from.Get(&hasVerdict, `SELECT EXISTS (SELECT 1 FROM batch_trials
		WHERE batch_id = ? AND item = ? AND arm = ? AND repeat = ? AND passed IS NOT NULL)`, b.ID, t.item, t.arm, t.repeat)
	if err != nil || hasVerdict {
		return false, db.While("look up a verdict", err)
	}
	if failed || row.BlockID == nil {
		return failed, nil
	}
	run, err := blocks.Get(from, *row.BlockID) // not every item of a graded batch need have checks
	return err == nil && run.Result != nil && len(run.Result.Checks) > 0, err
}

// Score is how an item did in one arm.
type Score struct {
	Trials int `json:"trials" db:"trials" doc:"Those that were graded."`
	Passes int `json:"passes" db:"passes"`
}

func (s Score) rate() float64 { return float64(s.Passes) / float64(s.Trials) }

// scoredItem is an item of which some trial has finished.
type scoredItem struct {
	index  int
	key    string
	scores []Score // by arm
}

// scoredItems yields a batch's items in order, from an index on. It holds a few hundred at a time.
func scoredItems(from db.Reader, b *Batch, l layout, first int) iter.Seq2[scoredItem, error] {
	return func(yield func(scoredItem, error) bool) {
		for start := first; start < min(l.Items, b.Total); start += itemsAtOnce {
			var rows []struct {
				Item, Arm int
				Key       string
				Score
			}
			if err := from.Select(&rows, `SELECT item, arm, key, count(passed) AS trials, coalesce(sum(passed), 0) AS passes
				FROM batch_trials WHERE batch_id = ? AND item >= ? AND item < ? GROUP BY item, arm ORDER BY item, arm`,
				b.ID, start, start+itemsAtOnce); err != nil {
				yield(scoredItem{}, db.While("read a batch's trials", err))
				return
			}
			scores := make([]Score, len(l.Arms))
			for i, row := range rows {
				scores[row.Arm] = row.Score
				if i+1 < len(rows) && rows[i+1].Item == row.Item {
					continue
				}
				if !yield(scoredItem{row.Item, row.Key, scores}, nil) {
					return
				}
				scores = make([]Score, len(l.Arms))
			}
		}
	}
}

// scoreOf returns how the item with a key did in an arm of a batch.
func scoreOf(from db.Reader, batchID, key string, arm int) (s Score, err error) {
	err = from.Get(&s, `SELECT count(passed) AS trials, coalesce(sum(passed), 0) AS passes
		FROM batch_trials INDEXED BY batch_trials_by_key WHERE batch_id = ? AND key = ? AND arm = ?`, batchID, key, arm)
	return s, db.While("read an earlier batch's trials", err)
}
