package oneshot

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/runspec"
	"github.com/belay/belay/internal/usage"
)

const (
	// blocksAtOnce is itemsAtOnce for work that changes each item's block too.
	blocksAtOnce = 100
	// cancelPatience is how long a client waits for a batch's processes to be gone.
	cancelPatience = 30 * time.Second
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
	var names []string
	if err := m.env.DB.Read.Select(&names, `SELECT DISTINCT coalesce(item.spec ->> 'agent', defaults.spec ->> 'agent')
		FROM batch_items item JOIN batch_defaults defaults USING (batch_id) WHERE batch_id = ?`, b.ID); err != nil {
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

// PauseBatch keeps a batch from starting more items.
func (m *Manager) PauseBatch(id string) (*Batch, error) {
	return m.changeBatch(id, func(b *Batch) { b.pause(reasonPaused, "The batch was paused.") })
}

// ResumeBatch lets a paused batch go on, unless it is at its cap.
func (m *Manager) ResumeBatch(id string) (*Batch, error) { return m.changeBatch(id, (*Batch).resume) }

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
	ctx, cancel := context.WithTimeoutCause(ctx, cancelPatience, fault.New(fault.Unavailable, event.ReasonWorkerSilent,
		"some items have not ended yet; those on a worker that does not answer are killed as soon as it does"))
	defer cancel()
	for _, gone := range dying {
		if err := await(ctx, gone); err != nil {
			return nil, err
		}
	}
	return m.Batch(b.ID)
}

// cancelItems cancels the queued items and kills the running ones, whose channels close once they are gone.
// If the server ends first, the next one finishes the job.
func (m *Manager) cancelItems(b *Batch) (dying []<-chan struct{}) {
	pick := func(tx *db.Tx, row itemRow) (bool, error) {
		if row.Status != itemQueued && row.Status != itemRunning {
			return false, nil
		} else if row.BlockID == nil {
			return true, nil
		}
		r, err := loadRun(tx, *row.BlockID)
		if err != nil || r.Private.Finished { // the item was waiting to be run again
			return true, err
		}
		tx.OnCommit(func() { dying = append(dying, m.kill(r.ID, stopped())) })
		return false, m.markStopped(tx, r.ID)
	}
	m.insist(b.ID, func() error { return m.sweep(b, string(event.StatusCancelled), pick) })
	return dying
}

// RetryBatch queues again the items that finished other than ok, and lets the batch go on.
func (m *Manager) RetryBatch(id string) (*Batch, error) {
	b, err := m.Batch(id)
	if err != nil {
		return nil, err
	}
	if err := m.sweep(b, itemQueued, func(_ *db.Tx, row itemRow) (bool, error) {
		return row.Status != itemQueued && row.Status != itemRunning && row.Status != string(event.StatusOK), nil
	}); err != nil {
		return nil, err
	}
	return m.ResumeBatch(b.ID)
}

// sweep visits each of a batch's items once, in bounded commits, and gives a status to those that it picks.
func (m *Manager) sweep(b *Batch, status string, pick func(*db.Tx, itemRow) (bool, error)) error {
	for first := 0; first < b.Total; first += itemsAtOnce {
		if err := m.env.DB.Write(func(tx *db.Tx) error {
			var rows, picked []itemRow
			if err := tx.Select(&rows, `SELECT item, status, block_id FROM batch_items WHERE batch_id = ? AND item >= ? AND item < ? AND status != 'ok'`,
				b.ID, first, first+itemsAtOnce); err != nil {
				return err
			}
			for _, row := range rows {
				wanted, err := pick(tx, row)
				if wanted && err == nil {
					picked, err = append(picked, row), setStatus(tx, b.ID, row.Item, status, 0)
				}
				if err != nil {
					return err
				}
			}
			if len(picked) == 0 {
				return nil
			}
			return m.updateBatch(tx, b.ID, func(b *Batch) {
				for _, row := range picked {
					b.Counts.move(row.Status, status)
				}
			})
		}); err != nil {
			return err
		}
	}
	return nil
}

// DeleteBatch cancels a batch, and removes it with its items' blocks.
func (m *Manager) DeleteBatch(ctx context.Context, id string) error {
	b, err := m.CancelBatch(context.WithoutCancel(ctx), id)
	if err != nil {
		return err
	}
	if err := m.env.DB.Write(func(tx *db.Tx) error {
		tx.OnCommit(func() { m.wakeBatch(b.ID) })
		return tx.Do(`UPDATE batches SET visible = false, client_id = NULL WHERE id = ?`, b.ID)
	}); err != nil {
		return err
	}
	return m.purge(b.ID)
}

// purge removes a hidden batch in bounded commits. If it is cut short, the next server finishes it.
func (m *Manager) purge(id string) error {
	for more := true; more && m.ctx.Err() == nil; {
		if err := m.env.DB.Write(func(tx *db.Tx) (err error) {
			more, err = m.purgeSome(tx, id)
			return err
		}); err != nil {
			return err
		}
	}
	return nil
}

func (m *Manager) purgeSome(tx *db.Tx, id string) (more bool, err error) {
	var blockIDs []string
	if err := tx.Select(&blockIDs, `SELECT id FROM blocks WHERE batch_id = ? LIMIT ?`, id, blocksAtOnce); err != nil {
		return false, err
	}
	for _, blockID := range blockIDs {
		tx.OnCommit(func() { m.kill(blockID, stopped()) }) // a retry may have started it since the cancel
		if err := m.env.Blocks.Delete(tx, blockID); err != nil {
			return false, err
		}
	}
	if len(blockIDs) > 0 {
		return true, nil
	}
	removed, err := tx.Count(`DELETE FROM batch_items WHERE rowid IN (SELECT rowid FROM batch_items WHERE batch_id = ? LIMIT ?)`, id, itemsAtOnce)
	if err != nil || removed > 0 {
		return true, err
	}
	if err := tx.Do(`DELETE FROM batch_defaults WHERE batch_id = ?`, id); err != nil {
		return false, err
	}
	return false, tx.Do(`DELETE FROM batches WHERE id = ?`, id)
}
