package delegate

import (
	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/placement"
)

// Delete removes a block that has been stopped, with its subtree. Even with an error it returns the workspaces that this has
// released, and the blocks that had work again by the time that they went, whose processes the caller must end.
func (t *Trees) Delete(id string, fate placement.Fate) (workspaces []string, restarted []*blocks.Block, err error) {
	s := &sweep{Top: id, Delete: true}
	err = t.withSubtree(id, func(subtree []*blocks.Block) error {
		return t.startSweep(s, subtree, func(tx *db.Tx) error { return placement.Decide(tx, placement.Subtree(id), fate) })
	})
	return s.released, s.restarted, err
}

func (t *Trees) remove(tx *db.Tx, s *sweep, id string) error {
	b, err := blocks.Get(tx, id)
	if err != nil {
		return err
	}
	released, err := t.Placer.Delete(tx, id)
	tx.OnCommit(func() {
		s.released = append(s.released, released...)
		if !b.State.Settled() || b.Private.Process != "" {
			s.restarted = append(s.restarted, b)
		}
	})
	return err
}
