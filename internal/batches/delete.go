package batches

import (
	"context"
	"errors"
	"fmt"

	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/placement"
)

// DeleteBatch cancels a batch, and removes it with its items' blocks. fate is for a worktree
// that only they still hold. Without one, a worktree that has unsaved work is kept.
func (m *Manager) DeleteBatch(ctx context.Context, id string, fate placement.Fate) error {
	b, err := m.Batch(id)
	if err != nil {
		return err
	}
	if err := m.placer.AwaitReady(ctx); err != nil {
		return err
	}
	if _, err := m.CancelBatch(context.WithoutCancel(ctx), b.ID); err != nil {
		return err
	}
	if err := m.env.DB.Write(func(tx *db.Tx) error {
		tx.OnCommit(func() { m.wakeBatch(b.ID) })
		if err := placement.Decide(tx, placement.Batch(b.ID), fate); err != nil {
			return err
		}
		return tx.Do(`UPDATE batches SET visible = false, client_id = NULL WHERE id = ?`, b.ID)
	}); err != nil {
		return fmt.Errorf("delete batch %s: %w", b.ID, err)
	}
	return m.purge(b.ID)
}

// purge removes a hidden batch in bounded commits. If it is cut short, the next server finishes it.
func (m *Manager) purge(id string) error {
	if err := m.placer.AwaitReady(m.ctx); err != nil {
		return fault.ShuttingDown()
	}
	for more := true; more && m.ctx.Err() == nil; {
		var workspaces []string
		if err := m.env.DB.Write(func(tx *db.Tx) (err error) {
			workspaces, more, err = m.purgeSome(tx, id)
			return err
		}); err != nil {
			return fmt.Errorf("remove the items of batch %s: %w", id, err)
		}
		m.placer.RemoveFiles(m.ctx, workspaces)
	}
	return nil
}

// purgeSome returns the workspaces that it has released, and whether anything is left.
func (m *Manager) purgeSome(tx *db.Tx, id string) (workspaces []string, more bool, err error) {
	var blockIDs []string
	if err := tx.Select(&blockIDs, `SELECT id FROM blocks WHERE batch_id = ? LIMIT ?`, id, blocksAtOnce); err != nil {
		return nil, false, err
	}
	if len(blockIDs) > 0 {
		workspaces, err = m.placer.Delete(tx, blockIDs...)
		return workspaces, true, err
	}
	removed, err := tx.Count(`DELETE FROM batch_trials WHERE (batch_id, item, arm, repeat) IN
		(SELECT batch_id, item, arm, repeat FROM batch_trials WHERE batch_id = ? LIMIT ?)`, id, itemsAtOnce)
	if err != nil || removed > 0 {
		return nil, true, err
	}
	removed, err = tx.Count(`DELETE FROM batch_items WHERE rowid IN (SELECT rowid FROM batch_items WHERE batch_id = ? LIMIT ?)`, id, itemsAtOnce)
	if err != nil || removed > 0 {
		return nil, true, err
	}
	if err := errors.Join(tx.Do(`DELETE FROM batch_defaults WHERE batch_id = ?`, id), tx.Do(`DELETE FROM batch_layouts WHERE batch_id = ?`, id)); err != nil {
		return nil, false, err
	}
	return nil, false, tx.Do(`DELETE FROM batches WHERE id = ?`, id)
}
