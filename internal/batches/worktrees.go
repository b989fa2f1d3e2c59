package batches

import (
	"errors"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/oneshot"
	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/runspec"
	"github.com/belay/belay/internal/workers"
)

// branchClaims is the item that asks for each branch, by worker, directory and name.
type branchClaims map[[3]string]int

func (claims branchClaims) claim(index int, spec runspec.Spec) error {
	if spec.Branch == "" {
		return nil
	}
	key := [3]string{spec.Worker, spec.Cwd, spec.Branch}
	if first, taken := claims[key]; taken {
		return fault.Field("branch", "%q is also the branch of items[%d]", spec.Branch, first)
	}
	claims[key] = index
	return nil
}

// staysPut reports whether an item's next attempt is where its last one was, without being placed again.
func staysPut(spec runspec.Spec, last *blocks.Block) bool {
	if spec.HasWorktree() {
		return last.Worktree != nil
	}
	return spec.Worker != workers.Any
}

// open makes the worktree of an item that has its slot, so that a long batch has none for the items that wait.
// It fails only where a later try may work: any other failure is the item's own.
func (d *dispatcher) open(next *candidate) error {
	if next.stays {
		return nil
	}
	err := d.m.placer.Share(d.m.ctx, next.Draft, oneshot.CheckoutOf(next.Spec))
	if errors.Is(err, proc.ErrUnreachable) || fault.Is(err, fault.StorageFull) || d.m.ctx.Err() != nil {
		return errors.Join(err, d.m.ctx.Err())
	}
	next.Unopened = err
	return nil
}
