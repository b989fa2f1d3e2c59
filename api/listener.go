package api

import (
	"fmt"
	"net"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/belay/belay/internal/event"
)

// maxConnections counts WebSockets, streams and waits along with the rest.
const maxConnections = 2048

// LimitConnections refuses a connection over the limit at once, where a full accept queue would leave it hanging.
func LimitConnections(listener *net.TCPListener) net.Listener {
	return &limitedListener{TCPListener: listener}
}

type limitedListener struct {
	*net.TCPListener
	open atomic.Int64
}

func (l *limitedListener) Accept() (net.Conn, error) {
	for {
		conn, err := l.AcceptTCP()
		if err != nil {
			return nil, err
		}
		if l.open.Load() < maxConnections {
			l.open.Add(1)
			return &countedConn{conn, sync.OnceFunc(func() { l.open.Add(-1) })}, nil
		}
		body := event.JSON(newProblem(http.StatusServiceUnavailable, "too_many_connections", fmt.Sprintf("the server has %d connections open", maxConnections)))
		// This fits a new connection's buffer, so it cannot block.
		_, _ = fmt.Fprintf(conn, "HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\nContent-Type: %s\r\nContent-Length: %d\r\n\r\n%s", problemType, len(body), body)
		_ = conn.Close()
	}
}

type countedConn struct {
	*net.TCPConn
	release func()
}

func (c *countedConn) Close() error {
	defer c.release()
	return c.TCPConn.Close()
}
