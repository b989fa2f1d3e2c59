package batches

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/limits"
	"github.com/belay/belay/internal/runspec"
	"github.com/belay/belay/internal/usage"
	"github.com/belay/belay/internal/wake"
)

const (
	// blocksAtOnce is itemsAtOnce for work that changes each item's block too.
	blocksAtOnce = 100
	// cancelTimeout is how long a client waits for a batch's processes to be gone.
	cancelTimeout = 30 * time.Second
)

// BatchPatch changes what it names.
type BatchPatch struct {
	Name        *string         `json:"name,omitempty"`
	Concurrency *int            `json:"concurrency,omitempty"`
	MaxCostUSD  json.RawMessage `json:"max_cost_usd,omitempty" doc:"A number, or null for no cap. Raising it lets a batch at its cap go on."`
}

// PatchBatch changes a batch's name or limits.
func (m *Manager) PatchBatch(id string, patch BatchPatch) (*Batch, error) {
	var limit *float64
	if patch.MaxCostUSD != nil && json.Unmarshal(patch.MaxCostUSD, &limit) != nil {
		return nil, fault.Field("max_cost_usd", "must be a number, or null")
	}
	if err := cmp.Or(runspec.CheckCap(limit), checkConcurrency(patch.Concurrency), runspec.CheckLabel("name", *cmp.Or(patch.Name, new("")))); err != nil {
		return nil, err
	}
	if limit != nil {
		if err := m.checkCosted(id); err != nil {
			return nil, err
		}
	}
	return m.changeBatch(id, func(b *Batch) {
		b.Name, b.Concurrency = *cmp.Or(patch.Name, &b.Name), *cmp.Or(patch.Concurrency, &b.Concurrency)
		if patch.MaxCostUSD != nil {
			b.MaxCostUSD = limit
		}
	})
}

// checkCosted refuses a cap on a batch with an agent that reports no cost.
func (m *Manager) checkCosted(id string) error {
	b, err := m.Batch(id)
	if err != nil {
		return err
	}
	names, err := agentsOf(m.env.DB.Read, b.ID)
	if err != nil {
		return err
	}
	for _, name := range names {
		if a, err := m.env.Agents.Get(name); err == nil {
			if err := usage.CheckCosted(a); err != nil {
				return err
			}
		}
	}
	return nil
}

// agentsOf returns the agents that a batch's trials run on.
func agentsOf(from db.Reader, batchID string) (names []string, err error) {
	l, err := loadLayout(from, batchID)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(l.Arms, func(arm Arm) bool { return arm.Agent == "" }) {
		err = from.Select(&names, `SELECT DISTINCT coalesce(own.spec ->> 'agent', defaults.spec ->> 'agent', '')
			FROM item_specs own JOIN batch_defaults defaults USING (batch_id)
			WHERE batch_id = ?1 AND item < ?2 * ?3 AND item % ?3 = 0`, batchID, l.Items, len(l.Arms))
	}
	for _, arm := range l.Arms {
		if arm.Agent != "" {
			names = append(names, arm.Agent)
		}
	}
	return names, db.While("find a batch's agents", err)
}

// PauseBatch keeps a batch from starting more items.
func (m *Manager) PauseBatch(id string) (*Batch, error) {
	return m.changeBatch(id, func(b *Batch) { b.pause(reasonPaused, "The batch was paused.") })
}

// ResumeBatch lets a paused batch go on, unless it is at its cap. One item is tried at once, despite any usage limit.
func (m *Manager) ResumeBatch(id string) (*Batch, error) {
	b, err := m.Batch(id)
	if err != nil {
		return nil, err
	}
	if err := m.env.DB.Write(func(tx *db.Tx) error {
		if b.State != BatchDone {
			tx.OnCommit(func() { m.resumed.Store(b.ID, true) })
		}
		if err := limits.Leave(tx, b.ID); err != nil {
			return err
		}
		return m.updateBatch(tx, b.ID, (*Batch).resume)
	}); err != nil {
		return nil, err
	}
	return m.Batch(b.ID)
}

func (m *Manager) changeBatch(id string, change func(*Batch)) (*Batch, error) {
	b, err := m.Batch(id)
	if err != nil {
		return nil, err
	}
	if err := m.env.DB.Write(func(tx *db.Tx) error { return m.updateBatch(tx, b.ID, change) }); err != nil {
		return nil, err
	}
	return m.Batch(b.ID)
}

// CancelBatch ends every item that is not finished, and returns once their processes are gone.
func (m *Manager) CancelBatch(ctx context.Context, id string) (*Batch, error) {
	b, err := m.changeBatch(id, func(b *Batch) { b.pause(reasonCancelling, "The batch is being cancelled.") })
	if err != nil {
		return nil, err
	}
	dying := m.cancelItems(b)
	ctx, cancel := context.WithTimeoutCause(ctx, cancelTimeout, fault.New(fault.Unavailable, event.ReasonWorkerSilent,
		"some items have not ended yet; those on a worker that does not answer are killed as soon as it does"))
	defer cancel()
	for _, gone := range dying {
		if err := wake.Await(ctx, gone); err != nil {
			return nil, err
		}
	}
	return m.Batch(b.ID)
}

// cancelItems cancels the queued items and kills the running ones, whose channels close once they are gone.
// If the server ends first, the next one finishes the job.
func (m *Manager) cancelItems(b *Batch) (dying []<-chan struct{}) {
	pick := func(tx *db.Tx, row itemRow) (bool, error) {
		if row.isFinished() {
			return false, nil
		} else if row.BlockID == nil {
			return true, nil
		}
		// One whose run has finished was waiting to be run again.
		return m.runs.StopItem(tx, *row.BlockID, func(gone <-chan struct{}) { dying = append(dying, gone) })
	}
	m.retry(b.ID, func() error { return m.sweep(b, string(event.StatusCancelled), pick) })
	return dying
}

// RetryBatch queues again the items that have no verdict, and either finished other than ok or have checks. It lets the batch go on.
func (m *Manager) RetryBatch(id string) (*Batch, error) {
	b, err := m.Batch(id)
	if err != nil {
		return nil, err
	}
	l, err := loadLayout(m.env.DB.Read, b.ID)
	if err != nil {
		return nil, err
	}
	if err := m.sweep(b, itemQueued, func(tx *db.Tx, row itemRow) (bool, error) {
		if again, err := mayRetry(tx, b, l.at(row.Item), row); !again || err != nil {
			return false, err
		}
		return true, errors.Join(forgetTrial(tx, b.ID, l.at(row.Item)), m.uncountDenial(tx, b.ID, row))
	}); err != nil {
		return nil, err
	}
	return m.ResumeBatch(b.ID)
}

// uncountDenial takes an item that is to run again out of its batch's Denied.
func (m *Manager) uncountDenial(tx *db.Tx, batchID string, row itemRow) error {
	if row.Status != string(event.StatusOK) || row.BlockID == nil {
		return nil
	}
	run, err := blocks.Get(tx, *row.BlockID)
	if err != nil || run.Result == nil || len(run.Result.Denied) == 0 {
		return err
	}
	return m.updateBatch(tx, batchID, func(b *Batch) { b.Denied-- })
}

// sweep visits each of a batch's items once, in bounded commits, and gives a status to those that it picks.
func (m *Manager) sweep(b *Batch, status string, pick func(*db.Tx, itemRow) (bool, error)) error {
	for first := 0; first < b.Total; first += itemsAtOnce {
		if err := m.env.DB.Write(func(tx *db.Tx) error {
			var rows, picked []itemRow
			if err := tx.Select(&rows, `SELECT item, status, block_id FROM batch_items WHERE batch_id = ? AND item >= ? AND item < ?`,
				b.ID, first, first+itemsAtOnce); err != nil {
				return err
			}
			for _, row := range rows {
				wanted, err := pick(tx, row)
				if err != nil {
					return err
				}
				if wanted {
					picked = append(picked, row)
				}
			}
			return m.moveItems(tx, b.ID, picked, status, 0)
		}); err != nil {
			return err
		}
	}
	return nil
}
