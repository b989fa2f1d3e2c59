package delegate

import (
	"context"
	"fmt"
	"slices"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/placement"
)

const worktreeBriefing = "You work in a git worktree of your own. Commit what you want your lead to have: it is told your branch."

func (task Task) checkout() placement.Checkout {
	return placement.Checkout{Worktree: task.Worktree, Base: task.Base, Branch: task.Branch, Setup: task.Setup}
}

// checkSetups keeps an agent from running, as a subagent's set-up, a command that it would have to ask for.
func checkSetups(lead *blocks.Block, by Sender, tasks []Task) error {
	if by != Agent || lead.PermissionMode == agent.ModeBypass && lead.Private.OnlyTools == nil {
		return nil
	}
	if i := slices.IndexFunc(tasks, func(task Task) bool { return task.Setup != "" }); i >= 0 {
		return inTask(i, fault.Field("setup", "only a lead that may run any command unasked can give one; put it in the prompt instead"))
	}
	return nil
}

// openAll makes the worktrees that tasks ask for, unless the tasks would be refused anyway. If it or the spawn fails, call abandonAll.
func (t *Trees) openAll(ctx context.Context, lead *blocks.Block, tasks []Task, drafts []*placement.Draft) error {
	if slices.ContainsFunc(tasks, func(task Task) bool { return task.Worktree }) {
		if err := t.admit(t.DB.Read, lead, tasks, blocksOf(drafts)); err != nil {
			return err
		}
	}
	for i, task := range tasks {
		if err := t.Placer.OpenWithoutSnapshot(ctx, drafts[i], task.checkout()); err != nil {
			return inTask(i, err)
		}
	}
	return nil
}

func (t *Trees) abandonAll(ctx context.Context, drafts []*placement.Draft) {
	for _, d := range drafts {
		t.Placer.Abandon(ctx, d)
	}
}

// describeWorktree tells a lead where a subagent's work is. It is empty for one that shares its lead's directory.
func describeWorktree(b *blocks.Block) string {
	if b.Worktree == nil {
		return ""
	}
	return fmt.Sprintf("Its work is on the branch %s. Anything that it has not committed is in its worktree, %s.\n\n", b.Worktree.Branch, b.Worktree.Path)
}
