package turnfiles

import (
	"fmt"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/fact"
)

// A turn is crowded if a block that has since been deleted worked in the same tree meanwhile: what that one changed is no
// longer known. The delete only notes the tree. Others' turns are marked as the block's own leave the trash, a few at a time.

// ranBeside is the condition that a turn of a former neighbour, gone, may have changed files after the
// turn other began. That leaves out those that a fork inherits, and those that are known to have changed nothing.
const ranBeside = `turns.block_id = gone.block_id AND other.block_id != gone.block_id AND turns.started_at >= gone.since
	AND coalesce(turns.ended_at, other.began_at + 1) > other.began_at
	AND NOT EXISTS (SELECT 1 FROM turn_files own WHERE own.turn = turns.id AND own.state IN ('kept', 'unsent') AND own.files = 0)`

// noteNeighbours records the working trees of a block that is being deleted, if others have snapshots there.
func noteNeighbours(tx *db.Tx, blockID string) error {
	b, err := blocks.Get(tx, blockID)
	if err != nil {
		return err
	}
	return db.While("note where a deleted block worked", tx.Do(`INSERT OR IGNORE INTO former_neighbours (block_id, worker, path, since)
		SELECT ?1, worker, path, ?2 FROM workspaces WHERE id IN (SELECT workspace_id FROM workspace_holds WHERE block_id = ?1)
		AND EXISTS (SELECT 1 FROM snapshot_stores stores WHERE stores.worker = workspaces.worker AND stores.path = workspaces.path)`,
		blockID, b.CreatedAt.UnixMilli()))
}

// OnTurnsPurged marks the turns that ran beside some of a deleted block's.
func OnTurnsPurged(tx *db.Tx, f fact.TurnsPurged) error {
	for _, candidates := range []string{
		// A store's longest turn bounds how late one that overlaps can have ended, so that all the later ones are not read.
		`snapshot_stores stores CROSS JOIN json_each(?2) purged CROSS JOIN turns CROSS JOIN turn_files other
		WHERE EXISTS (SELECT 1 FROM turn_files WHERE store = stores.name AND state = 'kept' AND ended_at > gone.since)
		AND other.state = 'kept' AND other.ended_at > turns.started_at AND other.ended_at <= coalesce(turns.ended_at, 1 << 62) +
			(SELECT max(ended_at - began_at) FROM turn_files WHERE store = stores.name AND state = 'kept')`,
		`turn_files other CROSS JOIN snapshot_stores stores CROSS JOIN json_each(?2) purged CROSS JOIN turns WHERE other.state = 'open'`,
	} {
		if err := tx.Do(`UPDATE turn_files SET crowded = true WHERE turn IN (SELECT other.turn FROM former_neighbours gone CROSS JOIN `+candidates+`
			AND gone.block_id = ?1 AND stores.worker = gone.worker AND stores.path = gone.path AND other.store = stores.name
			AND turns.id = purged.value AND `+ranBeside+`)`, f.BlockID, db.JSON(f.TurnIDs)); err != nil {
			return fmt.Errorf("mark the turns that ran beside those of block %s: %w", f.BlockID, err)
		}
	}
	return nil
}

// isCrowded reports whether a turn that has ended is marked, or is going to be.
func isCrowded(r db.Reader, store Store, turnID int64) (crowded bool, err error) {
	err = r.Get(&crowded, `SELECT EXISTS (SELECT 1 FROM turn_files other WHERE turn = ? AND (crowded OR EXISTS (
		SELECT 1 FROM former_neighbours gone CROSS JOIN turns
		WHERE gone.worker = ? AND gone.path = ? AND other.ended_at > turns.started_at AND `+ranBeside+`)))`, turnID, store.Worker, store.Top)
	return crowded, db.While("look for deleted blocks that worked meanwhile", err)
}
