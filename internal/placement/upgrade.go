package placement

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/wake"
	"github.com/belay/belay/internal/workspace"
)

// Format 1 kept a workspace in its block's record. Those blocks get their rows in the
// background, so that start-up does not wait; whatever needs a workspace does.
// Until this is over no such block is moved or deleted, so after a crash it can begin again.

// upgradeAtOnce is how many blocks share a commit.
const upgradeAtOnce = 500

// oldBlock is what format 1 stored of a block's workspace.
type oldBlock struct {
	N            int64  `db:"n"`
	ID           string `db:"id"`
	Worker       string `db:"worker"`
	Cwd          string `db:"cwd"`
	Project      string `db:"project"`
	WorktreePath string `db:"path"`
	Branch       string `db:"branch"`
	Origin       []byte `db:"origin"`
	IsItem       bool   `db:"is_item"`
}

func (p *Placer) upgrade() {
	done := wake.Retry(p.ctx, p.config.Log, "the workspaces of old blocks", func() error {
		var upto int64
		if err := p.config.DB.Read.Get(&upto, `SELECT coalesce(max(upto), 0) FROM blocks_to_upgrade`); err != nil || upto == 0 {
			return err
		}
		// Worktrees come first, as the blocks that work in one may be older than the block that names it.
		if err := p.eachOld(upto, `record ->> 'worktree' IS NOT NULL`, p.upgradeWorktree); err != nil {
			return err
		}
		if err := p.eachOld(upto, `private ->> 'origin' IS NOT NULL`, upgradeOrigin); err != nil {
			return err
		}
		return p.config.DB.Write(func(tx *db.Tx) error { return tx.Do(`DELETE FROM blocks_to_upgrade`) })
	})
	if done {
		close(p.upgraded)
	}
}

func (p *Placer) eachOld(upto int64, condition string, visit func(*db.Tx, oldBlock) error) error {
	for after := int64(0); after < upto; after += upgradeAtOnce {
		var some []oldBlock
		if err := p.config.DB.Read.Select(&some, `SELECT n, id, coalesce(record ->> 'worker', '') AS worker,
			coalesce(record ->> 'cwd', '') AS cwd, coalesce(record ->> 'project', '') AS project,
			coalesce(record ->> '$.worktree.path', '') AS path, coalesce(record ->> '$.worktree.branch', '') AS branch,
			coalesce(private -> 'origin', '{}') AS origin, batch_id IS NOT NULL AS is_item
			FROM blocks WHERE n > ? AND n <= ? AND CASE WHEN json_valid(record) AND json_valid(private) THEN `+condition+` END ORDER BY n`,
			after, min(after+upgradeAtOnce, upto)); err != nil {
			return fmt.Errorf("read old blocks: %w", err)
		}
		if err := p.ctx.Err(); err != nil {
			return err
		}
		if len(some) == 0 {
			continue
		}
		if err := p.config.DB.Write(func(tx *db.Tx) error {
			for _, b := range some {
				if err := visit(tx, b); err != nil {
					return fmt.Errorf("give block %s its workspace: %w", b.ID, err)
				}
			}
			return nil
		}); err != nil {
			return err
		}
	}
	return nil
}

func (b oldBlock) origin(r db.Reader) (origin workspace.Origin) {
	db.Stored{Source: "blocks.private", Key: b.ID, Data: b.Origin}.Decode(r, &origin)
	return origin
}

func (p *Placer) upgradeWorktree(tx *db.Tx, b oldBlock) error {
	w := &workspace.Workspace{Worker: b.Worker, Repository: b.Project, Path: b.WorktreePath, Branch: b.Branch}
	w.ID = strings.TrimPrefix(b.Branch, "belay/") // the block that it was made for
	// A block that it passed to, or that has moved away, has the origin of something else.
	isOwn := w.ID == b.ID && strings.Contains(b.Cwd+"/", "/"+filepath.Base(w.Path)+"/")
	if isOwn {
		w.Origin = b.origin(tx)
	}
	if err := insert(tx, w, held); err != nil {
		return err
	}
	if err := hold(tx, b.ID, w.ID, isOwn); err != nil {
		return err
	}
	// Deleting a batch left such a worktree in place, and whether a person had asked for that was not stored.
	if b.IsItem {
		if err := tx.Do(`UPDATE workspaces SET fate = ? WHERE id = ?`, Keep, w.ID); err != nil {
			return err
		}
	}
	return p.showWorktree(tx, b.ID)
}

func upgradeOrigin(tx *db.Tx, b oldBlock) error {
	// By name, since links cannot be resolved on a worker that is offline. A hold too many loses nothing.
	around, _, err := worktreeNamed(tx, b.Worker, b.Cwd)
	if err != nil {
		return err
	}
	w := &workspace.Workspace{Worker: b.Worker, Repository: b.Project, Path: b.Project, Origin: b.origin(tx)}
	if around != nil {
		if err := hold(tx, b.ID, around.ID, false); err != nil || around.ID == b.ID {
			return err
		}
		w.Path = around.Path
	}
	w.ID = cmp.Or(w.Origin.Snapshot, sharedID(w))
	if err := insert(tx, w, held); err != nil {
		return err
	}
	return hold(tx, b.ID, w.ID, true)
}
