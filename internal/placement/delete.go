package placement

import (
	"context"
	"fmt"
	"time"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/fact"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/wake"
	"github.com/belay/belay/internal/workspace"
)

// Fate says what deleting its last block does to a worktree. Without one, the
// worktree goes too, unless it has unsaved work: then nothing is deleted.
type Fate string

// The fates.
const (
	Discard Fate = "discard"
	Keep    Fate = "keep"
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

// Deletion is what deleting some blocks would do to the files.
type Deletion struct {
	Worktree *blocks.Worktree `json:"worktree" doc:"Null if it holds none."`
	Shared   bool             `json:"shared" doc:"Another block holds the worktree too, so nothing of it goes."`
	workspace.Losses
}

// Preview says what deleting a group would remove. Of several worktrees it describes the one that matters most.
func (p *Placer) Preview(ctx context.Context, group Group) (Deletion, error) {
	if err := p.AwaitReady(ctx); err != nil {
		return Deletion{}, err
	}
	preview := Deletion{Losses: workspace.Losses{Ignored: []string{}}}
	shared, err := find(p.config.DB.Read, `WHERE `+group.holdsWorktree()+` AND EXISTS (`+group.otherHolders()+`) LIMIT 1`, group.id)
	if err != nil {
		return preview, err
	} else if len(shared) > 0 {
		preview.Worktree, preview.Shared = describe(&shared[0].Workspace), true
	}
	doomed, err := find(p.config.DB.Read, `WHERE `+group.holdsWorktree()+` AND fate = '' AND NOT EXISTS (`+group.otherHolders()+`)`, group.id)
	if err != nil {
		return preview, err
	}
	for _, w := range doomed {
		losses, err := p.workspaces.Losses(ctx, &w.Workspace)
		if fault.Is(err, fault.Invalid) {
			continue // its worker has been removed, so nothing there will be touched
		} else if err != nil {
			return preview, fmt.Errorf("look for unsaved work in %s: %w", w.Path, err)
		}
		preview = Deletion{Worktree: describe(&w.Workspace), Losses: losses}
		if losses.Unsaved() != "" {
			break
		}
	}
	return preview, nil
}

// CheckDelete refuses to lose work unasked. It must come before Delete.
func (p *Placer) CheckDelete(ctx context.Context, group Group, fate Fate) error {
	if fate != "" {
		return p.AwaitReady(ctx)
	}
	preview, err := p.Preview(ctx, group)
	if err != nil || preview.Unsaved() == "" {
		return err
	}
	return fault.New(fault.Conflict, "unsaved_work",
		"the worktree %s has %s; delete with worktree=keep to leave it there, or worktree=discard to lose it", preview.Worktree.Path, preview.Unsaved())
}

// Decide records a person's choice for the worktrees of a group that is about to be deleted.
// It waits for any runs that still hold one, but does not bind another session that works there.
func Decide(tx *db.Tx, group Group, fate Fate) error {
	if fate == "" {
		return nil
	}
	if err := tx.Do(`UPDATE workspaces SET fate = ?2 WHERE `+group.holdsWorktree()+`
		AND NOT EXISTS (`+group.otherHolders()+` AND holder.kind = 'session')`, group.id, fate); err != nil {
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
	for _, w := range holds {
		hasFiles, err := p.letGo(tx, w)
		if err != nil {
			return nil, fmt.Errorf("let go of the workspace %s: %w", w.Path, err)
		}
		if hasFiles {
			toRemove = append(toRemove, w.ID)
		}
	}
	return toRemove, nil
}

// letGo follows the end of one hold on a workspace. It reports whether that leaves files to remove.
func (p *Placer) letGo(tx *db.Tx, w *row) (hasFiles bool, err error) {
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
	case !w.IsWorktree() && w.Origin.Snapshot == "":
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
