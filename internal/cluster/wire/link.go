package wire

import (
	"net"
	"time"
)

const (
	// Beat is how often each end of a link says something.
	Beat = 2 * time.Second
	// BeatSubject carries the worker's beat. The server's is NATS's own ping.
	BeatSubject = "beat"
	// LeavingSubject is where a worker says that it is stopping, and starts nothing more.
	LeavingSubject = "leaving"
	// Silence is how long an end waits for anything at all before it gives the link up.
	Silence = 4 * Beat
	// MaxMessage is the largest request or reply.
	MaxMessage = 128 << 20
)

// Watch returns a connection whose reads fail after Silence. It counts bytes
// and not answered pings, which on a slow network would queue behind a large message.
func Watch(conn net.Conn) net.Conn { return watched{conn} }

type watched struct{ net.Conn }

func (c watched) Read(p []byte) (int, error) {
	if err := c.SetReadDeadline(time.Now().Add(Silence)); err != nil {
		return 0, err
	}
	n, err := c.Conn.Read(p)
	if err != nil {
		_ = c.Close() // which also frees a writer
	}
	return n, err
}

// Close does not wait to say goodbye in TLS to a peer that may be gone.
func (c watched) Close() error {
	if secure, ok := c.Conn.(interface{ NetConn() net.Conn }); ok {
		return secure.NetConn().Close()
	}
	return c.Conn.Close()
}
