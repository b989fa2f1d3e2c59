package placement

import (
	"fmt"
	"time"

	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/fact"
	"github.com/belay/belay/internal/setup"
	"github.com/belay/belay/internal/wake"
)

// Fate says what deleting its last block does to a worktree. Without one, the
// worktree goes too, unless it has unsaved work: then nothing is deleted.
type Fate string

// The fates.
const (
	Discard Fate = "discard"
	Keep    Fate = "keep"
	// abandoned is that of a workspace whose block was never stored.
	abandoned Fate = "abandoned"
)

// Group is some blocks that are deleted together.
type Group struct {
	query string // selects their ids, given ?1
	id    string
}

// Subtree is a block and its descendants.
func Subtree(id string) Group {
	return Group{`WITH RECURSIVE below(id) AS (VALUES (?1) UNION ALL SELECT child.id FROM blocks child JOIN below ON child.parent_id = below.id)
		SELECT id FROM below`, id}
}

// Batch is the blocks of a batch's items.
func Batch(id string) Group { return Group{`SELECT id FROM blocks WHERE batch_id = ?1`, id} }

// holdsWorktree is the condition on workspaces for the worktrees that the group holds.
func (g Group) holdsWorktree() string {
	return `branch != '' AND id IN (SELECT workspace_id FROM workspace_holds WHERE block_id IN (` + g.query + `))`
}

// otherHolders selects the blocks outside the group that hold a workspace.
func (g Group) otherHolders() string {
	return `SELECT 1 FROM workspace_holds JOIN blocks holder ON holder.id = block_id
		WHERE workspace_id = workspaces.id AND block_id NOT IN (` + g.query + `)`
}

// mayWorkAgain is the condition on otherHolders for those that may yet change a file: all but
// the runs that are over for good. A batch can retry an item that did not succeed.
const mayWorkAgain = `(holder.kind != 'run' OR holder.state != 'done'
	OR holder.batch_id IS NOT NULL AND holder.record ->> '$.result.status' IS NOT 'ok')`

// Decide records a person's choice for the worktrees of a group that is about to be deleted.
//
// Keep is final, unless the block that the worktree was made for stays: that one decides in its turn.
// Discard covers only the work that is there now, so it is not recorded while another holder may add to it.
func Decide(tx *db.Tx, group Group, fate Fate) error {
	if fate == "" {
		return nil
	}
	prevents := mayWorkAgain
	if fate == Keep {
		prevents = `holder.id = workspaces.id`
	}
	if err := tx.Do(`UPDATE workspaces SET fate = ?2 WHERE `+group.holdsWorktree()+` AND fate != 'keep'
		AND NOT EXISTS (`+group.otherHolders()+` AND `+prevents+`)`, group.id, fate); err != nil {
		return fmt.Errorf("record the fate of a worktree: %w", err)
	}
	return nil
}

// Delete removes blocks, in order, and returns the workspaces whose files are now to go: see RemoveFiles.
func (p *Placer) Delete(tx *db.Tx, blockIDs ...string) (toRemove []string, err error) {
	for _, id := range blockIDs {
		workspaces, err := p.deleteOne(tx, id)
		if err != nil {
			return nil, err
		}
		toRemove = append(toRemove, workspaces...)
	}
	return toRemove, nil
}

func (p *Placer) deleteOne(tx *db.Tx, blockID string) (toRemove []string, err error) {
	holds, err := find(tx, `WHERE id IN (SELECT workspace_id FROM workspace_holds WHERE block_id = ?)`, blockID)
	if err != nil {
		return nil, err
	}
	if err := p.config.Blocks.Delete(tx, blockID); err != nil {
		return nil, err
	}
	tx.OnCommit(func() { wake.Up(p.trash) })
	if err := tx.Do(`DELETE FROM workspace_holds WHERE block_id = ?`, blockID); err != nil {
		return nil, fmt.Errorf("let go of the workspaces of block %s: %w", blockID, err)
	}
	if err := setup.ForgetBlock(tx, blockID); err != nil {
		return nil, err
	}
	for _, w := range holds {
		hasFiles, err := p.releaseIfUnheld(tx, w)
		if err != nil {
			return nil, fmt.Errorf("let go of the workspace %s: %w", w.Path, err)
		}
		if hasFiles {
			toRemove = append(toRemove, w.ID)
		}
	}
	return toRemove, nil
}

// releaseIfUnheld follows the end of one hold on a workspace. It reports whether that leaves files to remove.
func (p *Placer) releaseIfUnheld(tx *db.Tx, w *row) (hasFiles bool, err error) {
	var stillHeld bool
	if err := tx.Get(&stillHeld, `SELECT EXISTS (SELECT 1 FROM workspace_holds WHERE workspace_id = ?)`, w.ID); err != nil {
		return false, err
	}
	switch {
	case stillHeld && w.IsWorktree():
		first, err := firstHolder(tx, w.ID)
		if first == "" {
			return false, err
		}
		return false, p.showWorktree(tx, first)
	case stillHeld:
		return false, nil
	case !w.IsWorktree() && !w.IsCopy() && w.Origin.Snapshot == "":
		return false, tx.Do(`DELETE FROM workspaces WHERE id = ?`, w.ID)
	}
	if err := tx.Do(`UPDATE workspaces SET state = ? WHERE id = ?`, released, w.ID); err != nil {
		return false, err
	}
	return true, p.config.Blocks.Facts().Publish(tx, fact.WorkspaceReleased{WorkspaceID: w.ID})
}

func (p *Placer) emptyTrash() {
	for p.ctx.Err() == nil { // the first time, what the last server left
		if err := p.config.Blocks.EmptyTrash(p.ctx); err != nil && p.ctx.Err() == nil {
			p.config.Log.Error().Err(err).Msg("the data of deleted blocks could not be removed")
		}
		wake.Wait(p.ctx, p.trash, time.Time{})
	}
}
