package worker

import (
	"context"
	"errors"
	"io"
	stdlog "log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"sync"
	"time"

	"github.com/belay/belay/internal/cluster/wire"
	"github.com/belay/belay/internal/wake"
)

const (
	redialAfter = 250 * time.Millisecond
	// maxRedialAfter is short, since the server calls a worker silent soon after it.
	maxRedialAfter = time.Second
	// idleLinger is how long a worker with KeepFor waits for a server when it has no agents.
	idleLinger = 3 * time.Second
	// toolsPatience is how long an agent's tool call waits for a server that is away.
	toolsPatience = 10 * time.Minute
)

// dial reads the join string each time, since a server that starts its own worker writes a new one.
func dial(ctx context.Context, dataDir string, hello wire.Hello) (net.Conn, error) {
	join, err := LoadJoin(dataDir)
	if err != nil {
		return nil, err
	}
	return join.Dial(ctx, hello)
}

// stayLinked keeps a link to the server, and returns why it has given up.
func (w *worker) stayLinked(ctx context.Context) error {
	info, _ := w.local.Info(ctx)
	hello := wire.Hello{Purpose: wire.ForLink, Version: w.Version, StoreID: w.storeID, Instance: w.instance, Slots: w.Slots, Info: info}
	var reported string
	for lastLinked := time.Now(); ctx.Err() == nil; {
		switch conn, err := dial(ctx, w.DataDir, hello); {
		case err == nil:
			w.Log.Info().Stringer("server", conn.RemoteAddr()).Msg("connected")
			w.carry(ctx, wire.Watch(conn))
			w.Log.Info().Msg("disconnected")
			lastLinked, reported = time.Now(), ""
		case errors.Is(err, wire.ErrRevoked):
			return err
		case w.abandoned(time.Since(lastLinked)):
			return errAbandoned
		case err.Error() != reported && ctx.Err() == nil:
			reported = err.Error()
			w.Log.Warn().Err(err).Msg("cannot connect, and will keep trying")
		}
		wake.Pause(ctx, min(max(redialAfter, time.Since(lastLinked)/10), maxRedialAfter))
	}
	return ctx.Err()
}

func (w *worker) abandoned(alone time.Duration) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	limit := min(idleLinger, w.KeepFor)
	for _, a := range w.agents {
		if a.running() {
			limit = w.KeepFor
		}
	}
	return w.KeepFor > 0 && alone > limit
}

// carry joins a connection to the broker, until it breaks.
func (w *worker) carry(ctx context.Context, conn net.Conn) {
	defer conn.Close()
	inner, err := w.broker.server.InProcessConn()
	if err != nil {
		return
	}
	w.update(func() { w.linked = true })
	defer w.update(w.unlink)

	ctx, broken := context.WithCancel(ctx)
	defer broken()
	var copies sync.WaitGroup
	for _, ends := range [][2]net.Conn{{conn, inner}, {inner, conn}} {
		copies.Go(func() {
			defer broken()
			_, _ = io.Copy(ends[0], ends[1])
		})
	}
	for wake.Pause(ctx, wire.Beat) {
		_ = w.broker.conn.Publish(wire.BeatSubject, nil) // a missed beat shows at the other end
	}
	_, _ = conn.Close(), inner.Close()
	copies.Wait()
}

func (w *worker) unlink() {
	w.linked = false
	for _, a := range w.agents {
		wake.Up(a.missed)
	}
}

// serveTools passes agents' calls to the server's MCP tools, each over a connection of its own.
func (w *worker) serveTools(ctx context.Context) (toolsURL string, stop func(), err error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return "", nil, err
	}
	address := &url.URL{Scheme: "http", Host: listener.Addr().String()}
	server := &http.Server{ReadHeaderTimeout: wire.GreetingTimeout, Handler: &httputil.ReverseProxy{
		Rewrite:       func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = address.Scheme, address.Host },
		FlushInterval: -1,
		ErrorLog:      stdlog.New(w.Log, "", 0),
		Transport: &http.Transport{DisableKeepAlives: true, DialContext: func(context.Context, string, string) (net.Conn, error) {
			return w.dialTools(ctx)
		}},
	}}
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(listener) })
	return address.JoinPath("mcp").String(), func() {
		_ = server.Close()
		serving.Wait()
	}, nil
}

func (w *worker) dialTools(ctx context.Context) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, toolsPatience)
	defer cancel()
	for {
		conn, err := dial(ctx, w.DataDir, wire.Hello{Purpose: wire.ForTools})
		if err == nil || !wake.Pause(ctx, maxRedialAfter) {
			return conn, err
		}
	}
}
