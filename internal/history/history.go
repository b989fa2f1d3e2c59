// Package history keeps a conversation from being lost, and moves it about: it
// mirrors and restores a CLI's session files, writes the record that stands in
// for them, and imports, forks and exports transcripts.
package history

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/rs/zerolog"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/filestore"
	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/proc"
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

	mu   sync.Mutex
	busy map[string]chan struct{} // by block, closed when its mirror is free again
}

// New returns the history kept in deps.
func New(deps Deps) *History { return &History{deps: deps, busy: map[string]chan struct{}{}} }

// lock gives the caller a block's mirrors to itself.
func (h *History) lock(ctx context.Context, blockID string) (unlock func(), err error) {
	for {
		h.mu.Lock()
		free, taken := h.busy[blockID]
		if !taken {
			free = make(chan struct{})
			h.busy[blockID] = free
		}
		h.mu.Unlock()
		if !taken {
			return func() {
				h.mu.Lock()
				defer h.mu.Unlock()
				delete(h.busy, blockID)
				close(free)
			}, nil
		}
		select {
		case <-free:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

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

// sessionOf returns the conversation that a block has, or is getting back.
func sessionOf(b *blocks.Block) string {
	if b.SessionID() == "" && b.Private.Lost != nil {
		return b.Private.Lost.SessionID
	}
	return b.SessionID()
}
