package batches

import (
	"github.com/belay/belay/internal/fault"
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
	if first, taken := claims[key]; taken && first == index {
		return fault.Field("branch", "each arm needs its own")
	} else if taken {
		return fault.Field("branch", "%q is also the branch of items[%d]", spec.Branch, first)
	}
	claims[key] = index
	return nil
}

// staysPut reports whether an item's next attempt is where its last one was, without being placed again.
func staysPut(spec runspec.Spec) bool {
	return !spec.HasOwnTree() && spec.Worker != workers.Any
}
