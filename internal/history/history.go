// Package history keeps a conversation from being lost, and moves it about: it
// mirrors and restores a CLI's session files, writes the record that stands in
// for them, and imports, forks and exports transcripts.
//
// Call Mirror whenever a CLI may have written, and Reconcile before a process resumes.
// If the CLI rejects the session, Restore puts it back; failing that, Continuation gives
// the record. These read a host's files and commit by themselves, so never call one inside
// a transaction. Only the methods that take a db.Tx or a db.Reader belong there.
package history

import (
	"cmp"
	"context"
	"slices"

	"github.com/rs/zerolog"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/filestore"
	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/wake"
)

// Deps is what a History works with.
type Deps struct {
	DB     *db.DB
	Files  *filestore.Store
	Index  *filestore.Index
	Blocks *blocks.Store
	Hosts  proc.Hosts
	Agents Agents
	Log    zerolog.Logger
}

// Agents is the agents that the server knows.
type Agents interface {
	Get(name string) (agent.Agent, error)
	All() []agent.Agent
}

// History is the past of all blocks.
type History struct {
	deps      Deps
	summaries summaries
	mirrors   wake.Locks[string] // by block
}

// New returns the history kept in deps.
func New(deps Deps) *History { return &History{deps: deps} }

// site is where one agent keeps its conversations on one host.
type site struct {
	host  proc.Host
	store agent.Store // nil if its layout is unknown
	root  string
}

func (h *History) site(ctx context.Context, agentName, worker string) (site, error) {
	a, err := h.deps.Agents.Get(agentName)
	if err != nil || a.Driver.Store() == nil {
		return site{}, err
	}
	host, err := h.deps.Hosts.Host(worker)
	if err != nil {
		return site{}, err
	}
	info, err := host.Info(ctx)
	if err != nil {
		return site{}, err
	}
	s := site{host: host, store: a.Driver.Store()}
	s.root = s.store.Root(func(name string) string {
		if value, ok := a.Command.Env[name]; ok || slices.Contains(a.Command.Unset, name) {
			return value
		}
		value, failure := host.Getenv(ctx, name)
		err = cmp.Or(err, failure)
		return value
	}, cmp.Or(a.Command.Env["HOME"], info.Home))
	return s, err
}

// resolve returns a directory as the CLI sees it, or "" if it has gone.
func (s site) resolve(ctx context.Context, dir string) string {
	info, err := s.host.Stat(ctx, dir)
	if err != nil {
		return ""
	}
	return info.Path
}

// sessionOf returns the CLI's session that a conversation has, or is getting back.
func sessionOf(c blocks.Conversation) string {
	if c.SessionID == "" && c.Lost != nil {
		return c.Lost.SessionID
	}
	return c.SessionID
}

// committer runs a write in a transaction of its own.
type committer func(write func(*db.Tx) error) error

// committerFor refuses once a block has been deleted, as rows written after that would never be removed.
func (d Deps) committerFor(blockID string) committer {
	return func(write func(*db.Tx) error) error {
		return d.DB.Write(func(tx *db.Tx) error {
			if _, err := blocks.StateOf(tx, blockID); err != nil {
				return err
			}
			return write(tx)
		})
	}
}
