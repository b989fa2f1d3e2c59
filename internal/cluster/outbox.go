package cluster

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/belay/belay/internal/cluster/wire"
	"github.com/belay/belay/internal/proc"
)

// ackDelay gathers acknowledgements, each of which is a request to the worker.
const ackDelay = 100 * time.Millisecond

// outbox is what a process has yet to be told. Nothing that adds to it waits.
type outbox struct {
	wake    chan struct{}
	written atomic.Uint64

	mu        sync.Mutex
	inputs    []proc.Input
	ack       uint64
	ackTimer  *time.Timer // set while an acknowledgement waits
	ending    bool
	killAfter time.Duration
}

func newOutbox() outbox { return outbox{wake: make(chan struct{}, 1)} }

func (o *outbox) Write(input proc.Input) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.inputs = append(o.inputs, input)
	signal(o.wake)
}

func (o *outbox) Ack(cursor uint64) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if cursor > o.ack && o.ackTimer == nil {
		o.ackTimer = time.AfterFunc(ackDelay, func() { signal(o.wake) })
	}
	o.ack = max(o.ack, cursor)
}

func (o *outbox) Terminate(grace time.Duration) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.ending || grace < o.killAfter {
		o.ending, o.killAfter = true, grace
		signal(o.wake)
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
	if o.inputs = o.inputs[1:]; len(o.inputs) > 0 {
		signal(o.wake)
	}
}

func (p *process) sendOrders() {
	ctx := proc.WaitForHost(p.ctx, func(bool) {})
	for {
		select {
		case <-ctx.Done():
			return
		case <-p.wake:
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
			pause(ctx, retryAfter)
			signal(p.wake)
		}
	}
}
