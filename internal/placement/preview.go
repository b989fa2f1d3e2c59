package placement

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/workspace"
)

// Deletion is what deleting some blocks would do to the files.
type Deletion struct {
	Worktree *blocks.Worktree `json:"worktree" doc:"Of several, the one that matters most. Null if it holds none."`
	Shared   bool             `json:"shared" doc:"Another block holds the worktree too, so nothing of it goes."`
	Kept     bool             `json:"kept" doc:"An earlier delete chose to keep the worktree, so nothing of it goes."`
	workspace.Losses
	Removals []Removal `json:"removals" nullable:"false" doc:"Every worktree that would go. One choice of keep or discard covers them all."`
}

// Removal is a worktree that would go, and what would go with it.
type Removal struct {
	blocks.Worktree
	workspace.Losses

	fate Fate
}

func (r Removal) hasUnsaved() bool { return r.Unsaved() != "" }

// needsChoice reports whether it would lose work that nobody has agreed to lose.
func (r Removal) needsChoice() bool { return r.hasUnsaved() && r.fate != Discard }

// Preview says what deleting a group would remove.
func (p *Placer) Preview(ctx context.Context, group Group) (Deletion, error) {
	removals, err := p.removals(ctx, group)
	if err != nil {
		return Deletion{}, err
	}
	preview := Deletion{Losses: workspace.Losses{Ignored: []string{}}, Removals: removals}
	if len(removals) > 0 {
		chief := removals[max(0, slices.IndexFunc(removals, Removal.hasUnsaved))]
		preview.Worktree, preview.Losses = &chief.Worktree, chief.Losses
		return preview, nil
	}
	shared, err := find(p.config.DB.Read, `WHERE `+group.holdsWorktree()+` AND EXISTS (`+group.otherHolders()+`) LIMIT 1`, group.id)
	if len(shared) > 0 {
		preview.Worktree, preview.Shared, preview.Kept = describe(&shared[0].Workspace), true, shared[0].Fate == Keep
		return preview, nil
	} else if err != nil {
		return preview, err
	}
	kept, err := find(p.config.DB.Read, `WHERE `+group.holdsWorktree()+` AND fate = 'keep' LIMIT 1`, group.id)
	if len(kept) > 0 {
		preview.Worktree, preview.Kept = describe(&kept[0].Workspace), true
	}
	return preview, err
}

// removals returns the worktrees that only a group holds, and that nobody has chosen to keep.
func (p *Placer) removals(ctx context.Context, group Group) ([]Removal, error) {
	if err := p.AwaitReady(ctx); err != nil {
		return nil, err
	}
	rows, err := find(p.config.DB.Read, `WHERE `+group.holdsWorktree()+` AND fate != 'keep'
		AND NOT EXISTS (`+group.otherHolders()+`) ORDER BY rowid`, group.id)
	if err != nil {
		return nil, err
	}
	removals := []Removal{}
	for _, w := range rows {
		losses, err := p.workspaces.Losses(ctx, &w.Workspace)
		if fault.Is(err, fault.Invalid) {
			continue // its worker has been removed, so nothing there will be touched
		} else if err != nil {
			return nil, fmt.Errorf("look for unsaved work in %s: %w", w.Path, err)
		}
		removals = append(removals, Removal{Worktree: *describe(&w.Workspace), Losses: losses, fate: w.Fate})
	}
	return removals, nil
}

// CheckDelete refuses to lose work unasked, and then names every worktree that a discard would remove.
func (p *Placer) CheckDelete(ctx context.Context, group Group, fate Fate) error {
	if fate != "" {
		return p.AwaitReady(ctx)
	}
	removals, err := p.removals(ctx, group)
	if !slices.ContainsFunc(removals, Removal.needsChoice) {
		return err
	}
	var clauses []string
	for _, r := range removals {
		clauses = append(clauses, fmt.Sprintf("the worktree %s has %s", r.Path, cmp.Or(r.Unsaved(), "no unsaved work but would go too")))
	}
	return fault.New(fault.Conflict, "unsaved_work",
		"%s; delete with worktree=keep to leave it there, or worktree=discard to lose it", strings.Join(clauses, ", and "))
}
