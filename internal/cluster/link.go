package cluster

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/belay/belay/internal/cluster/wire"
	"github.com/belay/belay/internal/proc"
)

// silentAfter is how long a worker may be without a link, as when either end restarts, before anyone is told.
const silentAfter = 3 * time.Second

// link is one connection to a worker's broker.
type link struct {
	ctx     context.Context // ends with the connection
	drop    context.CancelFunc
	conn    *nats.Conn
	streams jetstream.JetStream
	leaving bool // guarded by the Remote's mutex
}

// accepted gives the NATS client a connection that the worker dialled.
type accepted struct{ conn net.Conn }

func (a accepted) InProcessConn() (net.Conn, error) { return a.conn, nil }

func newLink(ctx context.Context, conn net.Conn) (*link, error) {
	l := new(link)
	l.ctx, l.drop = context.WithCancel(ctx)
	context.AfterFunc(l.ctx, func() { _ = conn.Close() })
	var err error
	l.conn, err = nats.Connect("", nats.InProcessServer(accepted{conn}), nats.NoReconnect(), nats.Timeout(wire.Silence),
		nats.PingInterval(wire.Beat), nats.MaxPingsOutstanding(math.MaxInt32), // wire.Watch decides when it is dead
		nats.ClosedHandler(func(*nats.Conn) { l.drop() }),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) { l.drop() }))
	if err == nil {
		_, err = l.conn.Subscribe(wire.BeatSubject, func(*nats.Msg) {})
	}
	if err == nil {
		l.streams, err = jetstream.New(l.conn, jetstream.WithDefaultTimeout(time.Minute))
	}
	if err != nil {
		l.close()
		return nil, err
	}
	return l, nil
}

func (l *link) close() {
	l.drop()
	l.conn.Close()
}

// during runs f under a context that also ends with the link. It reports whether that cut f short.
func (l *link) during(ctx context.Context, f func(context.Context) error) (cut bool, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(l.ctx, cancel)()
	if err = f(ctx); err != nil && !l.conn.IsConnected() {
		l.drop()
	}
	return err != nil && l.ctx.Err() != nil, err
}

// objection says why a worker with the right credential is not welcome, or returns "".
func (r *Remote) objection(hello wire.Hello) (why string) {
	r.mu.Lock()
	switch {
	case hello.Protocol != r.hub.protocol:
		why = fmt.Sprintf("version mismatch: the worker (%s) speaks protocol %d and the server (%s) protocol %d; run the same version on both",
			hello.Version, hello.Protocol, r.hub.version, r.hub.protocol)
	case hello.Purpose == wire.ForLink && r.link != nil && hello.Instance != r.hello.Instance:
		why = "another worker is connected with the same join string"
	case hello.Purpose == wire.ForLink && r.hello.StoreID != "" && hello.StoreID != r.hello.StoreID && (len(r.processes) > 0 || !r.hub.isSettled()):
		// It would say that those agents are gone, and their work would be started a second time.
		why = "a worker with the same join string but another data directory may still be running agents; " +
			"bring that one back or, if it is gone for good, remove the worker and add it again"
	}
	news := why != "" && why != r.problem
	if why != "" {
		r.problem, r.refusedAt = why, time.Now()
	}
	r.mu.Unlock()
	if news {
		r.log.Warn().Msg(why)
	}
	return why
}

// serve makes a connection the worker's link, and returns when it has broken.
func (r *Remote) serve(conn net.Conn, hello wire.Hello) {
	l, err := newLink(r.ctx, conn)
	if err != nil {
		r.log.Warn().Err(err).Msg("a worker's link could not be set up")
		return
	}
	if _, err := l.conn.Subscribe(wire.LeavingSubject, func(*nats.Msg) { r.update(func() { l.leaving = true }) }); err != nil {
		l.drop()
	}
	r.log.Info().Stringer("from", conn.RemoteAddr()).Msg("a worker is online")
	r.update(func() {
		if r.link != nil {
			r.link.drop() // the worker saw it break first
		}
		r.link, r.hello, r.problem = l, hello, ""
	})
	r.reconcile(l)
	r.update(func() {
		if r.link == l {
			r.link, r.offlineSince = nil, time.Now()
		}
	})
	l.close()
	r.log.Info().Msg("a worker's link has ended")
}

// reconcile has the worker let go of the processes that the server does not hold, for as long as the link lasts.
func (r *Remote) reconcile(l *link) {
	select {
	case <-r.hub.settled:
	case <-l.ctx.Done():
	}
	for l.ctx.Err() == nil {
		// A process is held from before its start, so none that is listed can be too new.
		ids, err := wire.Processes.Call(l.ctx, l.conn, false)
		for _, id := range ids {
			if !r.holds(id) {
				_, failure := wire.Release.Call(l.ctx, l.conn, id)
				err = errors.Join(err, failure)
			}
		}
		if err != nil && l.ctx.Err() == nil {
			r.log.Warn().Err(err).Msg("a worker could not release a process")
		}
		select {
		case <-r.released:
		case <-l.ctx.Done():
		}
	}
}

// died gives up a worker's processes as lost, once its will has said that it was killed.
func (r *Remote) died(instance string) {
	r.update(func() {
		if r.hello.Instance != instance {
			return // it is back already, and tells the rest itself
		}
		r.log.Warn().Msg("a worker has died")
		if r.link != nil {
			r.link.drop()
		}
		for _, p := range r.processes {
			if p.started.Load() {
				p.abandon()
			}
		}
	})
}

// onLink runs f on the worker's link. Under proc.WaitForHost it runs f again on the next link, if this one breaks.
func (r *Remote) onLink(ctx context.Context, f func(context.Context, *link) error) error {
	for {
		l, err := r.awaitLink(ctx)
		if err != nil {
			return err
		}
		cut, err := l.during(ctx, func(ctx context.Context) error { return f(ctx, l) })
		if !cut {
			return err
		} else if proc.OnSilence(ctx) == nil {
			return r.unreachable()
		}
	}
}

func (r *Remote) awaitLink(ctx context.Context) (*link, error) {
	var waiting bool
	for {
		r.mu.Lock()
		l, changed, silence := r.link, r.changed, time.Until(r.offlineSince.Add(silentAfter))
		r.mu.Unlock()
		var silent <-chan time.Time
		switch {
		case r.ctx.Err() != nil:
			return nil, context.Cause(r.ctx)
		case ctx.Err() != nil:
			return nil, context.Cause(ctx)
		case l != nil && l.ctx.Err() == nil:
			return l, nil
		case l == nil && !waiting:
			silent = time.After(silence)
		}
		select {
		case <-changed:
		case <-ctx.Done():
		case <-r.ctx.Done():
		case <-silent:
			notify := proc.OnSilence(ctx)
			if notify == nil {
				return nil, r.unreachable()
			}
			waiting = true
			notify(true)
			defer notify(false) // once, since waiting is now set
		}
	}
}

// AwaitSilence returns proc.ErrUnreachable once the worker is silent, unless ctx or the worker's removal comes first.
func (r *Remote) AwaitSilence(ctx context.Context) error {
	for {
		l, err := r.awaitLink(ctx)
		if err != nil {
			return err
		}
		select {
		case <-l.ctx.Done():
		case <-ctx.Done():
		}
	}
}

func (r *Remote) unreachable() error { return fmt.Errorf("worker %q: %w", r.name, proc.ErrUnreachable) }

func call[Request, Reply any](ctx context.Context, r *Remote, method wire.Method[Request, Reply], request Request) (reply Reply, err error) {
	err = r.onLink(ctx, func(ctx context.Context, l *link) (err error) {
		reply, err = method.Call(ctx, l.conn, request)
		return err
	})
	return reply, err
}
