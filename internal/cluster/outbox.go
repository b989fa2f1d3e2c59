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

// ackDelay gathers acknowledgements, each of which is a request to the worker.
const ackDelay = 100 * time.Millisecond

// outbox is what a process has yet to be told. Nothing that adds to it waits.
type outbox struct {
	woken   chan struct{}
	written atomic.Uint64

	mu        sync.Mutex
	inputs    []proc.Input
	ack       uint64
	ackTimer  *time.Timer // set while an acknowledgement waits
	ending    bool
	killAfter time.Duration
}

func newOutbox() outbox { return outbox{woken: make(chan struct{}, 1)} }

func (o *outbox) Write(input proc.Input) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.inputs = append(o.inputs, input)
	wake.Up(o.woken)
}

func (o *outbox) Ack(cursor uint64) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if cursor > o.ack && o.ackTimer == nil {
		o.ackTimer = time.AfterFunc(ackDelay, func() { wake.Up(o.woken) })
	}
	o.ack = max(o.ack, cursor)
}

func (o *outbox) Terminate(grace time.Duration) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.ending || grace < o.killAfter {
		o.ending, o.killAfter = true, grace
		wake.Up(o.woken)
	}
}

func (o *outbox) Kill() { o.Terminate(0) }

// next returns the orders as they stand, with the oldest input. A process that
// is to end is given no more: a prompt that waited out a partition must not start after its stop.
func (o *outbox) next(id string) wire.Orders {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.ackTimer != nil {
		o.ackTimer.Stop()
		o.ackTimer = nil
	}
	orders := wire.Orders{ID: id, Ack: o.ack, End: o.ending, Grace: o.killAfter}
	if len(o.inputs) > 0 && !o.ending {
		orders.Input = new(o.inputs[0])
	}
	return orders
}

func (o *outbox) delivered(orders wire.Orders) {
	if orders.Input == nil {
		return
	}
	o.written.Store(max(o.written.Load(), orders.Input.Seq))
	o.mu.Lock()
	defer o.mu.Unlock()
	o.inputs[0] = proc.Input{}
	o.inputs = o.inputs[1:]
	if len(o.inputs) > 0 {
		wake.Up(o.woken)
	}
}

func (p *process) sendOrders() {
	ctx := proc.WaitForHost(p.ctx, func(bool) {})
	for {
		select {
		case <-ctx.Done():
			return
		case <-p.woken:
		}
		err := p.remote.onLink(ctx, func(ctx context.Context, l *link) error {
			orders := p.next(p.id)
			_, err := wire.Control.Call(ctx, l.conn, orders)
			if err == nil {
				p.delivered(orders)
			}
			return err
		})
		if err != nil && ctx.Err() == nil && !errors.Is(err, proc.ErrGone) {
			p.remote.log.Warn().Err(err).Msg("an agent could not be reached, and will be tried again")
			wake.Pause(ctx, retryAfter)
			wake.Up(p.woken)
		}
	}
}
