// Package cluster offers the Host interface for agents that run on a worker:
// another machine, or a process on this one that outlives the server.
//
// Add each worker to a Hub, which returns it as a Remote, and Serve. Attach every process that a block
// still names, and only then Settle: from then on, workers end the processes that nobody has attached.
package cluster

import (
	"context"
	"crypto/subtle"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/belay/belay/internal/cluster/wire"
)

// maxGreetings bounds the connections that have not yet said who they are.
const maxGreetings = 128

// Hub is where workers connect. It listens only once it is told to.
type Hub struct {
	log      zerolog.Logger
	version  string
	protocol int
	tools    *Tools

	ctx     context.Context // the hub's lifetime
	stop    context.CancelFunc
	running sync.WaitGroup
	settled chan struct{}

	mu      sync.Mutex
	remotes map[string]*Remote
}

// NewHub returns a hub that knows no worker. Workers' tool calls arrive at tools.
func NewHub(version string, tools *Tools, log zerolog.Logger) *Hub {
	ctx, stop := context.WithCancel(context.Background())
	return &Hub{
		log: log, version: version, protocol: wire.Protocol, tools: tools,
		ctx: ctx, stop: stop, settled: make(chan struct{}), remotes: map[string]*Remote{},
	}
}

// Add admits a worker, given the wire.Digest of its secret and the Status.StoreID
// that it last had, if any. changed is called whenever its Status may have
// changed, on a goroutine that it may hold up briefly.
func (h *Hub) Add(name, secretDigest, storeID string, changed func()) *Remote {
	r := newRemote(h, name, secretDigest, changed)
	r.hello.StoreID = storeID
	h.mu.Lock()
	defer h.mu.Unlock()
	h.remotes[name] = r
	return r
}

// Remove revokes a worker's credential. Its processes are lost, and it ends them when it hears.
func (h *Hub) Remove(name string) {
	h.mu.Lock()
	r := h.remotes[name]
	delete(h.remotes, name)
	h.mu.Unlock()
	if r != nil {
		r.end(fmt.Errorf("the worker %q has been removed", name))
	}
}

// Settle says that every process that the server knows of has been attached.
// From now on, workers are told to end any other.
func (h *Hub) Settle() { close(h.settled) }

func (h *Hub) isSettled() bool {
	select {
	case <-h.settled:
		return true
	default:
		return false
	}
}

// Close hangs up on the workers, whose agents go on.
func (h *Hub) Close() error {
	h.stop()
	h.running.Wait()
	return nil
}

// Serve accepts workers in the background, until the hub is closed.
func (h *Hub) Serve(listener net.Listener, certificate tls.Certificate) {
	context.AfterFunc(h.ctx, func() { _ = listener.Close() })
	config := &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS13}
	greetings := make(chan struct{}, maxGreetings)
	h.running.Go(func() {
		for {
			greetings <- struct{}{}
			conn, err := listener.Accept()
			if errors.Is(err, net.ErrClosed) {
				return
			} else if err != nil {
				h.log.Warn().Err(err).Msg("a worker's connection could not be accepted")
				time.Sleep(time.Second) // out of descriptors, most likely
				<-greetings
				continue
			}
			h.running.Go(func() { h.receive(tls.Server(conn, config), func() { <-greetings }) })
		}
	})
}

func (h *Hub) receive(conn net.Conn, greeted func()) {
	r, hello := h.greet(conn)
	greeted()
	switch {
	case r != nil && hello.Purpose == wire.ForLink:
		r.serve(wire.Watch(conn), hello)
	case r != nil && hello.Purpose == wire.ForTools && h.tools.offer(r.ctx, conn):
		return
	case r != nil && hello.Purpose == wire.ForWill:
		r.died(hello.Instance)
	}
	_ = conn.Close()
}

// greet returns the worker that it has welcomed, or nil.
func (h *Hub) greet(conn net.Conn) (*Remote, wire.Hello) {
	ctx, cancel := context.WithTimeout(h.ctx, wire.GreetingTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	var hello wire.Hello
	if wire.ReadGreeting(conn, &hello) != nil {
		return nil, hello
	}
	h.mu.Lock()
	r := h.remotes[hello.Name]
	h.mu.Unlock()

	var welcome wire.Welcome
	if r == nil || subtle.ConstantTimeCompare([]byte(wire.Digest([]byte(hello.Secret))), []byte(r.secretDigest)) != 1 {
		h.log.Warn().Stringer("from", conn.RemoteAddr()).Msg("refused a worker with an unknown credential")
		welcome = wire.Welcome{Refusal: "unknown credential", Revoked: true}
	} else {
		welcome.Refusal = r.objection(hello)
	}
	if wire.WriteGreeting(conn, welcome) != nil || welcome.Refusal != "" {
		return nil, hello
	}
	return r, hello
}
