package cluster

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/belay/belay/internal/cluster/wire"
	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/wake"
)

// retryAfter spaces out attempts that fail although the link is up.
const retryAfter = time.Second

// process is a proc.Process on a worker. One goroutine follows its output and
// another sends its orders, each carrying on where it was over every new link.
type process struct {
	remote  *Remote
	id      string
	pid     atomic.Int64
	started atomic.Bool

	ctx     context.Context // ends when no more is wanted from the worker
	abandon context.CancelFunc

	output     chan proc.Output
	cursor     uint64 // of the last Output; the follower's own
	detached   chan struct{}
	detachOnce sync.Once

	outbox
}

func newProcess(r *Remote, id string, cursor uint64) *process {
	p := &process{remote: r, id: id, cursor: cursor, output: make(chan proc.Output, 1), detached: make(chan struct{}), outbox: newOutbox()}
	p.ctx, p.abandon = context.WithCancel(r.ctx)
	return p
}

func (p *process) run() {
	p.started.Store(true)
	p.remote.hub.running.Go(p.follow)
	p.remote.hub.running.Go(p.sendOrders)
}

func (p *process) PID() int                   { return int(p.pid.Load()) }
func (p *process) Durable() bool              { return true }
func (p *process) Output() <-chan proc.Output { return p.output }

func (p *process) Lingering(ctx context.Context) (bool, error) {
	return call(ctx, p.remote, wire.Lingering, p.id)
}

func (p *process) Detach() {
	p.detachOnce.Do(func() { close(p.detached) })
	p.abandon()
}

func (p *process) follow() {
	defer close(p.output)
	defer p.abandon()
	ctx := proc.WaitForHost(p.ctx, func(silent bool) { p.deliver(proc.Output{Silent: silent}) })
	for ctx.Err() == nil {
		switch err := p.remote.onLink(ctx, p.read); {
		case err == nil:
			return
		case errors.Is(err, proc.ErrGone):
			p.abandon()
		case ctx.Err() == nil:
			p.remote.log.Warn().Err(err).Msg("an agent's output could not be read, and will be asked for again")
			wake.Pause(ctx, retryAfter)
		}
	}
	p.deliver(proc.Output{Exit: &proc.Exit{Code: -1, Lost: true}})
}

func (p *process) attach(ctx context.Context, l *link, direct bool) error {
	pid, err := wire.Attach.Call(ctx, l.conn, wire.Position{ID: p.id, Cursor: p.cursor, Direct: direct})
	p.pid.CompareAndSwap(0, int64(pid))
	return err
}

// read delivers the output after the cursor. It returns nil once it has delivered the exit.
func (p *process) read(ctx context.Context, l *link) error {
	messages, err := listen(l, p.id, p.cursor)
	if err != nil {
		return err
	}
	defer messages.close()
	if err := p.attach(ctx, l, true); err != nil {
		return err
	}
	p.deliver(proc.Output{}) // an earlier server may have left the block marked silent
	if err := messages.consume(ctx); err != nil {
		return err
	}
	for decoder := new(wire.Decoder); ; {
		next, err := messages.next()
		if err != nil {
			return err
		}
		switch lines, ending, err := decoder.Decode(next.Message); {
		case err != nil:
			p.deliver(proc.Output{Exit: &proc.Exit{Code: -1, Cause: err.Error()}})
			return nil
		case ending != nil:
			// The exit leaves the cursor where it was, so a server that dies before storing it reads it again.
			p.pid.CompareAndSwap(0, int64(ending.PID))
			p.deliver(proc.Output{Exit: &ending.Exit})
			return nil
		case lines != nil:
			p.cursor = next.Seq
			p.deliver(proc.Output{Lines: lines})
		}
	}
}

func (p *process) deliver(output proc.Output) {
	output.Cursor, output.Written = p.cursor, p.written.Load()
	select {
	case <-p.detached:
		return
	default:
	}
	select {
	case p.output <- output:
	case <-p.detached:
	case <-p.remote.hub.ctx.Done():
	}
}
