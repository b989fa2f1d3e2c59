// Package workers is the machines that a server may run agents on: which have
// been added, which are online, and how many slots each gives the scheduler.
package workers

import (
	"context"
	"errors"
	"math"
	"sync"

	"github.com/rs/zerolog"

	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/cluster/wire"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/fact"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/sched"
)

// Any is the worker's name that leaves the choice to the server.
const Any = "any"

// Config is what a Pool works with.
type Config struct {
	DB      *db.DB
	Slots   *sched.Scheduler
	Local   proc.Host
	DataDir string
	// Listen, unless empty, is where workers connect. Advertise, unless empty, is how they get there.
	Listen, Advertise string
	// KeepAgents, unless nil, is the arguments that make this binary the server's own worker.
	KeepAgents []string
	Version    string
	Log        zerolog.Logger
}

// Pool implements proc.Hosts.
type Pool struct {
	config Config
	// Tools has the calls of agents on workers to the MCP tools, for the server to serve.
	Tools *cluster.Tools

	hub        *cluster.Hub
	invitation *wire.Join // less name and secret; nil unless it listens
	keptHub    *cluster.Hub
	kept       *cluster.Kept // nil unless it keeps agents

	changing sync.Mutex // held across a change to the table and then to members
	mu       sync.Mutex
	members  map[string]*member
	choices  uint64 // counts the blocks that have been put on workers
}

type member struct {
	*cluster.Remote
	draining   bool
	lastChosen uint64
}

// Open loads the workers, and listens for them if it is to. With KeepAgents it
// returns once the server's own worker is there. Without, it stops any that an
// earlier server left, whose agents are about to be called interrupted.
func Open(ctx context.Context, config Config) (*Pool, error) {
	p := &Pool{config: config, Tools: cluster.NewTools(), members: map[string]*member{}}
	p.hub, p.keptHub = cluster.NewHub(config.Version, p.Tools, config.Log), cluster.NewHub(config.Version, p.Tools, config.Log)

	if err := p.start(ctx); err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

func (p *Pool) start(ctx context.Context) (err error) {
	if err := p.load(); err != nil {
		return db.While("read the workers", err)
	}
	if p.config.Listen != "" {
		if err := p.listen(ctx); err != nil {
			return err
		}
	} else if len(p.members) > 0 {
		p.config.Log.Warn().Msg("this server has workers, which cannot connect without --cluster-listen")
	}
	dir := cluster.KeptDir(p.config.DataDir)
	if p.config.KeepAgents == nil {
		return db.While("end the worker that the last server left", cluster.EndKept(ctx, dir))
	}
	p.kept, err = cluster.Keep(ctx, p.keptHub, p.config.Local, dir, p.config.KeepAgents)
	return db.While("start the server's own worker", err)
}

// Settle follows recovery. Workers then end the processes that no block has attached.
func (p *Pool) Settle() {
	p.hub.Settle()
	p.keptHub.Settle()
}

// Close hangs up on the workers, whose agents go on.
func (p *Pool) Close() error {
	err := errors.Join(p.hub.Close(), p.keptHub.Close(), p.Tools.Close())
	if p.kept != nil {
		err = errors.Join(err, p.kept.Close())
	}
	return err
}

// Host implements proc.Hosts.
func (p *Pool) Host(name string) (proc.Host, error) {
	switch name = Resolve(name); {
	case name == "" && p.kept != nil:
		return p.kept, nil
	case name == "":
		return p.config.Local, nil
	}
	if remote := p.remote(name); remote != nil {
		return remote, nil
	}
	return nil, fault.Field("worker", "there is no worker %q", name)
}

// remote returns the worker that runs the agents of a host, or nil.
func (p *Pool) remote(name string) *cluster.Remote {
	if name == "" && p.kept != nil {
		return p.kept.Worker
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if m := p.members[name]; m != nil {
		return m.Remote
	}
	return nil
}

// UntilSilent returns a context that ends, with proc.ErrUnreachable, if the worker of that name does not answer.
func (p *Pool) UntilSilent(ctx context.Context, name string) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	if remote := p.remote(name); remote != nil {
		go func() {
			if err := remote.AwaitSilence(ctx); errors.Is(err, proc.ErrUnreachable) {
				cancel(err)
			}
		}()
	}
	return ctx, func() { cancel(nil) }
}

// OnCreated notes which worker was last given a block.
func (p *Pool) OnCreated(tx *db.Tx, f fact.Created) error {
	if f.Worker != "" {
		tx.OnCommit(func() { p.noteChosen(f.Worker) })
	}
	return nil
}

// OnProcessEnded lets a worker discard a process, now that no block names it.
func (p *Pool) OnProcessEnded(tx *db.Tx, f fact.ProcessEnded) error {
	if remote := p.remote(f.Worker); remote != nil {
		tx.OnCommit(func() { remote.Release(f.ProcessID) })
	}
	return nil
}

// Release has a worker kill a process that is no block's if need be, and forget it.
func (p *Pool) Release(worker, processID string) {
	if remote := p.remote(worker); remote != nil {
		remote.Release(processID)
	}
}

// offer tells the scheduler how many slots a worker has now.
func (p *Pool) offer(name string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	slots := math.MaxInt // what waits for a removed worker must get to fail
	if m := p.members[name]; m != nil {
		slots = m.openSlots()
	}
	p.config.Slots.SetCapacity(name, slots)
}

func (m *member) openSlots() int {
	if status := m.Status(); status.Online && !m.draining {
		return status.Slots
	}
	return 0
}
