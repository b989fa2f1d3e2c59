package cluster

import (
	"context"
	"net"
	"sync"
)

// Tools is a listener of the HTTP connections on which agents on workers call the server's MCP tools.
type Tools struct {
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

// NewTools returns a listener that has no port of its own.
func NewTools() *Tools { return &Tools{conns: make(chan net.Conn), closed: make(chan struct{})} }

// Accept implements net.Listener.
func (t *Tools) Accept() (net.Conn, error) {
	select {
	case conn := <-t.conns:
		return conn, nil
	case <-t.closed:
		return nil, net.ErrClosed
	}
}

// Close implements net.Listener.
func (t *Tools) Close() error {
	t.once.Do(func() { close(t.closed) })
	return nil
}

// Addr implements net.Listener.
func (t *Tools) Addr() net.Addr { return &net.TCPAddr{} }

// offer reports whether the connection was accepted.
func (t *Tools) offer(ctx context.Context, conn net.Conn) bool {
	select {
	case t.conns <- conn:
		return true
	case <-t.closed:
	case <-ctx.Done():
	}
	return false
}
