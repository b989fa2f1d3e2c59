package setup

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
)

// Sites get their ports from a stretch below those that systems hand to outgoing connections.
const (
	firstPort  = 20000
	portsEach  = 10
	portRanges = 1200
)

// Site is a directory that is set up: a worktree (which a run's copy counts as), or the directory of a block that has a command of its own.
type Site struct {
	// ID is that of the block that it was made for, and so of its worktree.
	ID      string `db:"id"`
	Worker  string `db:"worker"`
	Project string `db:"project"`
	// Dir is where the commands run, and Source the person's own directory that it stands for.
	Dir      string `db:"dir"`
	Source   string `db:"source"`
	Worktree bool   `db:"worktree"`
	// Command, unless empty, replaces the project's set-up.
	Command string `db:"command"`
	Port    *int   `db:"port"`
	Done    bool   `db:"done"`
}

// Register stores a new site.
func Register(tx *db.Tx, site Site) error {
	return db.While("store what is to be set up", tx.Do(`INSERT OR REPLACE INTO setups (id, worker, project, dir, source, worktree, command, done)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?)`, site.ID, site.Worker, site.Project, site.Dir, site.Source, site.Worktree, site.Command, site.Done))
}

// ForgetBlock follows the deletion of a block. A worktree that was made for it may outlive it.
func ForgetBlock(tx *db.Tx, id string) error {
	return db.While("forget a block's set-up", tx.Do(`DELETE FROM setups WHERE id = ? AND NOT worktree`, id))
}

// ForgetWorktree follows the release of a worktree, and frees its ports.
func ForgetWorktree(tx *db.Tx, id string) error {
	return db.While("forget a worktree's set-up", tx.Do(`DELETE FROM setups WHERE id = ? AND worktree`, id))
}

// SourceOf returns the person's own directory that a working tree stands for: itself, unless it is one of Belay's.
func SourceOf(r db.Reader, worker, top string) (string, error) {
	var source string
	err := r.Get(&source, `SELECT coalesce((SELECT source FROM setups WHERE id IN
		(SELECT id FROM workspaces WHERE branch != '' AND path = ?1 AND worker = ?2)), ?1)`, top, worker)
	return source, db.While("find what a worktree was made from", err)
}

func siteByID(r db.Reader, id string) (*Site, error) {
	var sites []*Site
	if err := r.Select(&sites, `SELECT * FROM setups WHERE id = ?`, id); err != nil || len(sites) == 0 {
		return nil, db.While("read a set-up", err)
	}
	return sites[0], nil
}

// sitesOf returns the sites that a block works in, a worktree first.
func sitesOf(r db.Reader, b *blocks.Block) ([]*Site, error) {
	var sites []*Site
	if err := r.Select(&sites, `SELECT * FROM setups WHERE id IN (SELECT ?1 UNION SELECT workspace_id FROM workspace_holds WHERE block_id = ?1)
		ORDER BY worktree DESC, id = ?1 DESC`, b.ID); err != nil {
		return nil, fmt.Errorf("read the set-up of block %s: %w", b.ID, err)
	}
	return slices.DeleteFunc(sites, func(site *Site) bool { return !strings.HasPrefix(b.Cwd+"/", strings.TrimSuffix(site.Dir, "/")+"/") }), nil
}

// Variables returns what a block's agent is told of its workspace, or nil if it works in no site.
func (r *Runner) Variables(b *blocks.Block) (map[string]string, error) {
	sites, err := sitesOf(r.config.DB.Read, b)
	if len(sites) == 0 {
		return nil, err
	}
	return r.variables(sites[0])
}

func (r *Runner) variables(site *Site) (map[string]string, error) {
	if site.Port == nil {
		if err := r.config.DB.Write(func(tx *db.Tx) error { return reservePorts(tx, site) }); err != nil {
			return nil, fmt.Errorf("reserve ports for %s: %w", site.Dir, err)
		}
	}
	return map[string]string{"WORKSPACE_SOURCE": site.Source, "WORKSPACE_PORT": strconv.Itoa(*site.Port)}, nil
}

func reservePorts(tx *db.Tx, site *Site) error {
	if err := tx.Get(&site.Port, `SELECT port FROM setups WHERE id = ?`, site.ID); err != nil || site.Port != nil {
		return err
	}
	port, err := freePort(tx)
	if err != nil {
		return err
	}
	site.Port = &port
	return tx.Do(`UPDATE setups SET port = ? WHERE id = ?`, port, site.ID)
}

// freePort returns the first of a range that no site has or, if all are taken, takes that of the oldest run that is over.
// It chooses at random, so that two servers on one machine seldom meet.
func freePort(tx *db.Tx) (int, error) {
	var taken []int
	if err := tx.Select(&taken, `SELECT port FROM setups WHERE port IS NOT NULL ORDER BY port`); err != nil {
		return 0, err
	}
	for _, n := range rand.Perm(portRanges) {
		port := firstPort + n*portsEach
		if _, isTaken := slices.BinarySearch(taken, port); !isTaken {
			return port, nil
		}
	}
	var unused []int
	if err := tx.Select(&unused, `SELECT port FROM setups CROSS JOIN blocks USING (id) WHERE port IS NOT NULL AND state = 'done'
		AND NOT EXISTS (SELECT 1 FROM workspace_holds WHERE workspace_id = setups.id AND block_id != setups.id) ORDER BY blocks.n LIMIT 1`); err != nil {
		return 0, err
	}
	if len(unused) == 0 {
		return 0, failed("All %d ranges of ports are in use. Delete some blocks that have worktrees.", portRanges)
	}
	return unused[0], tx.Do(`UPDATE setups SET port = NULL WHERE port = ?`, unused[0])
}
