package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	stdlog "log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"time"

	"github.com/rs/zerolog"

	"github.com/belay/belay/api"
	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/core"
	"github.com/belay/belay/internal/fault"
)

// drainTimeout is how long requests have to end at shutdown.
const drainTimeout = 2 * time.Second

type serveCommand struct {
	config.Server
	alone bool // it serves one client command, in that command's process
}

func (c *serveCommand) Run() (err error) {
	ctx, stopListening := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	var opened core.Closers
	defer func() {
		stopListening() // so that a second Ctrl-C ends the server at once, leaving the rest to the keepers
		err = errors.Join(err, opened.Close())
	}()
	log := newLogger(c.LogLevel)

	login, failed, err := c.open(ctx, log, &opened)
	if err != nil {
		return err
	}
	fmt.Printf("Belay is running. Open %s\n", login)

	select {
	case <-ctx.Done():
		log.Info().Msg("shutting down")
		return nil
	case err := <-failed:
		return err
	}
}

// open starts to serve, and returns the URL that logs a browser in.
func (c *serveCommand) open(ctx context.Context, log zerolog.Logger, opened *core.Closers) (login string, failed <-chan error, err error) {
	data, err := lockDataDir(c.DataDir)
	if err != nil {
		return "", nil, err
	}
	opened.Add(data.Close)
	token, err := data.token()
	if err != nil {
		return "", nil, err
	}
	listener, url, err := c.listen(ctx)
	if err != nil {
		return "", nil, err
	}
	opened.Add(closeIfOpen(listener))
	// Agents have a port of their own, where no certificate, host name or base path is in their way.
	toolPort, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return "", nil, err
	}
	opened.Add(closeIfOpen(toolPort))

	served, err := c.wire(ctx, data, token, "http://"+toolPort.Addr().String()+"/mcp", log, opened)
	if err != nil {
		return "", nil, err
	}
	failed = serveHTTP(listener, log, opened, api.New(served))
	tools := served.Trees.Handler()
	serveHTTP(api.LimitConnections(toolPort.(*net.TCPListener)), log, opened, tools)
	serveHTTP(served.Workers.Tools, log, opened, tools)

	withdraw, err := data.advertise(url, c.TLSCert, c.TLSKey)
	if err != nil {
		return "", nil, err
	}
	opened.Add(withdraw)
	return url + "/#code=" + served.Auth.LoginCode(), failed, nil
}

// closeIfOpen is for a listener that its server may already have closed.
func closeIfOpen(listener net.Listener) func() error {
	return func() error {
		_ = listener.Close()
		return nil
	}
}

// listen opens the server's port, and returns the URL at which this machine reaches it.
func (c *serveCommand) listen(ctx context.Context) (net.Listener, string, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", c.Listen)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, "", fmt.Errorf("%s is already in use; stop what listens there, or choose another address with --listen", c.Listen)
	} else if err != nil {
		return nil, "", err
	}
	listener = api.LimitConnections(listener.(*net.TCPListener))
	host, _, _ := net.SplitHostPort(c.Listen)
	address := listener.Addr().(*net.TCPAddr)
	if address.IP.IsUnspecified() {
		host = "127.0.0.1"
	}
	location := net.JoinHostPort(host, strconv.Itoa(address.Port)) + c.BasePath
	if c.TLSCert == "" {
		return listener, "http://" + location, nil
	}
	certificate, err := tls.LoadX509KeyPair(c.TLSCert, c.TLSKey)
	if err != nil {
		return nil, "", errors.Join(fmt.Errorf("--tls-cert and --tls-key: %w", err), listener.Close())
	}
	return tls.NewListener(listener, &tls.Config{Certificates: []tls.Certificate{certificate}}), "https://" + location, nil
}

// serveHTTP serves until opened is closed, which also ends the requests that wait or stream.
func serveHTTP(listener net.Listener, log zerolog.Logger, opened *core.Closers, handler http.Handler) <-chan error {
	requests, endRequests := context.WithCancelCause(context.Background())
	server := &http.Server{
		Handler:           handler,
		BaseContext:       func(net.Listener) context.Context { return requests },
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          stdlog.New(log, "", 0),
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	opened.Add(func() error {
		endRequests(fault.ShuttingDown())
		ctx, cancel := context.WithTimeout(context.Background(), drainTimeout)
		defer cancel()
		if server.Shutdown(ctx) != nil {
			return server.Close()
		}
		return nil
	})
	return failed
}

// newLogger logs to stderr: for a person on a terminal, and otherwise as JSON.
func newLogger(level string) zerolog.Logger {
	log := zerolog.New(os.Stderr)
	if info, err := os.Stderr.Stat(); err == nil && info.Mode()&os.ModeCharDevice != 0 {
		log = zerolog.New(zerolog.ConsoleWriter{Out: os.Stderr, TimeFormat: time.TimeOnly})
	}
	least, _ := zerolog.ParseLevel(level) // the flag allows only known levels
	return log.Level(least).With().Timestamp().Logger()
}
