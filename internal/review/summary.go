package review

import (
	"context"
	"time"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/fact"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/placement"
	"github.com/belay/belay/internal/workspace"
)

// refreshTimeout keeps one block, as on a silent worker, from holding up the summaries of the others.
const refreshTimeout = 30 * time.Second

// Status says how a block's working tree stands, and stores a summary of that in the block.
func (d *Desk) Status(ctx context.Context, blockID string) (workspace.GitStatus, error) {
	unlock, err := d.looking.Lock(ctx, blockID)
	if err != nil {
		return workspace.GitStatus{}, err
	}
	defer unlock()
	b, tree, err := d.open(ctx, blockID)
	if err != nil {
		return workspace.GitStatus{}, err
	}
	status, err := tree.Status(ctx)
	if err != nil {
		return workspace.GitStatus{}, err
	}
	summary := blocks.GitSummary{
		Branch: status.Branch, Base: status.Base, Files: status.Files, Additions: status.Additions, Deletions: status.Deletions,
		Behind: status.Behind, Conflict: len(status.Conflicts) > 0, WouldConflict: len(status.WouldConflict) > 0, Merged: status.Merged,
	}
	if b.Git != nil && *b.Git == summary {
		return status, nil
	}
	return status, d.config.DB.Write(func(tx *db.Tx) error {
		return d.config.Blocks.Edit(tx, blockID, func(now *blocks.Block) {
			if now.Cwd == b.Cwd {
				now.Git = &summary
			}
		})
	})
}

// OnTurnEnded refreshes the summaries that a turn may have changed: that of its own block and, if
// it worked in another's worktree, that one's. A run or a subagent has one only with a worktree of its own.
func (d *Desk) OnTurnEnded(tx *db.Tx, f fact.TurnEnded) error { return d.refreshWorkOf(tx, f.Block) }

// OnFilesRewound is OnTurnEnded for a rewind, or its undoing, that has changed files.
func (d *Desk) OnFilesRewound(tx *db.Tx, f fact.FilesRewound) error {
	return d.refreshWorkOf(tx, f.Block)
}

func (d *Desk) refreshWorkOf(tx *db.Tx, f fact.Block) error {
	if f.BatchID != "" {
		return nil
	}
	place, err := placement.OccupantOf(tx, f.BlockID)
	if err != nil || place.Path == "" {
		return err
	}
	b, err := blocks.Get(tx, f.BlockID)
	if err != nil {
		return err
	}
	var stale []string
	if b.Worktree != nil || b.Kind == blocks.Session && b.ParentID == nil {
		stale = append(stale, b.ID)
	}
	owner, err := placement.WorktreeOwner(tx, f.Worker, place.Path)
	if owner != "" {
		stale = append(stale, owner)
	}
	tx.OnCommit(func() { d.refresh(stale...) })
	return err
}

// refreshAfter follows an action. The block's own summary is right by the time that its client is answered.
func (d *Desk) refreshAfter(ctx context.Context, b *blocks.Block, place placement.Occupant) {
	if _, err := d.Status(ctx, b.ID); err != nil {
		d.refresh(b.ID)
	}
	// A commit there may have been on a branch that is others' base.
	others, err := placement.Summarized(d.config.DB.Read, b.Worker, place.Repository)
	if err != nil {
		d.config.Log.Warn().Err(err).Msg("the git summaries of a repository stay as they were")
	}
	for _, other := range others {
		if other.BlockID != b.ID && (other.Path == place.Path || place.Path == place.Repository) {
			d.refresh(other.BlockID)
		}
	}
}

// refreshRepository follows the move of a branch, which one block has brought about and any in the repository may be measured from.
func (d *Desk) refreshRepository(worker, repository, blockID string) error {
	others, err := placement.Summarized(d.config.DB.Read, worker, repository)
	stale := []string{blockID}
	for _, other := range others {
		stale = append(stale, other.BlockID)
	}
	d.refresh(stale...)
	return err
}

// refresh has the summaries of some blocks taken again, one at a time and in the background.
func (d *Desk) refresh(blockIDs ...string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, id := range blockIDs {
		d.stale[id] = true
	}
	if !d.refreshing && len(d.stale) > 0 && d.ctx.Err() == nil {
		d.refreshing = true
		d.running.Go(d.refreshStale)
	}
}

func (d *Desk) refreshStale() {
	for id := d.takeStale(); id != ""; id = d.takeStale() {
		ctx, cancel := context.WithTimeout(d.ctx, refreshTimeout)
		_, err := d.Status(ctx, id)
		cancel()
		if fault.OKIfDeleted(err) != nil {
			d.config.Log.Debug().Err(err).Str("block", id).Msg("its git summary stays as it was")
		}
	}
}

// takeStale returns "" when there is no more to do.
func (d *Desk) takeStale() string {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.ctx.Err() == nil {
		for id := range d.stale {
			delete(d.stale, id)
			return id
		}
	}
	d.refreshing = false
	return ""
}
