package placement

import (
	"context"
	"fmt"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/workspace"
)

// WorkingTree returns the one that a block works in, for its changes to be reviewed or landed.
func (p *Placer) WorkingTree(ctx context.Context, b *blocks.Block) (*workspace.Checkout, error) {
	current, err := p.Workspace(ctx, b.ID)
	if err != nil {
		return nil, err
	}
	dir := b.Cwd
	if current != nil {
		dir = current.Path
	}
	around, err := worktreeAround(p.config.DB.Read, b.Worker, dir)
	if err != nil {
		return nil, err
	}
	if around == nil || current != nil && current.Path != around.Path { // or it is in a repository inside the worktree
		return p.workspaces.Checkout(b.Worker, b.Cwd, current, nil)
	}
	return p.workspaces.Checkout(b.Worker, b.Cwd, current, &around.Workspace)
}

// Occupant is a block, and the top of the working tree that it works in.
type Occupant struct {
	BlockID    string `db:"block_id"`
	Path       string `db:"path"`
	Repository string `db:"repository"`
}

// OccupantOf returns where a block works. Outside a repository its Path is empty.
func OccupantOf(r db.Reader, blockID string) (Occupant, error) {
	found, err := occupants(r, `blocks.id = ?`, blockID)
	if len(found) == 0 {
		return Occupant{BlockID: blockID}, err
	}
	return found[0], nil
}

// UnsettledIn returns the blocks in a working tree that may have work.
func UnsettledIn(r db.Reader, worker, path string) ([]Occupant, error) {
	return occupants(r, `unsettled AND workspaces.worker = ? AND path = ?`, worker, path)
}

// Summarized returns the blocks in all the working trees of a repository that show a summary of theirs, but for the archived.
func Summarized(r db.Reader, worker, repository string) ([]Occupant, error) {
	var found []Occupant
	err := r.Select(&found, `SELECT block_id, path, repository FROM workspaces
		CROSS JOIN workspace_holds ON workspace_id = workspaces.id AND is_current CROSS JOIN blocks ON blocks.id = block_id
		WHERE workspaces.worker = ? AND repository = ? AND batch_id IS NULL AND NOT archived
		AND CASE WHEN json_valid(record) THEN record ->> 'git' IS NOT NULL END`, worker, repository)
	if err != nil {
		return nil, fmt.Errorf("find the blocks in %s: %w", repository, err)
	}
	return found, nil
}

func occupants(r db.Reader, condition string, args ...any) (found []Occupant, err error) {
	if err := r.Select(&found, `SELECT block_id, path, repository FROM blocks
		CROSS JOIN workspace_holds ON block_id = blocks.id AND is_current JOIN workspaces ON workspaces.id = workspace_id WHERE `+condition, args...); err != nil {
		return nil, fmt.Errorf("find where blocks work: %w", err)
	}
	return found, nil
}

// WorktreeOwner returns the top-level block that shows the worktree at a path as its own, or "".
func WorktreeOwner(r db.Reader, worker, path string) (string, error) {
	around, err := worktreeAround(r, worker, path)
	if around == nil {
		return "", err
	}
	return firstHolder(r, around.ID)
}

// FinishAdvance is workspace.Manager.FinishAdvance.
func (p *Placer) FinishAdvance(ctx context.Context, move workspace.Advance) error {
	return p.workspaces.FinishAdvance(ctx, move)
}
