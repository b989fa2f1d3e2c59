package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/belay/belay/internal/cluster/wire"
	"github.com/belay/belay/internal/cluster/worker"
	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/proc/keeper"
	"github.com/belay/belay/internal/wake"
)

// KeptName names the worker that a server starts for itself.
const KeptName = "local"

// keptStartTimeout is how long a server waits for its own worker before it serves without it.
const keptStartTimeout = 20 * time.Second

// KeptDir returns the data directory of a server's own worker.
func KeptDir(dataDir string) string { return filepath.Join(dataDir, "worker") }

// Kept is this machine as a Host whose agents outlive the server. They run on
// a worker that it starts; everything else is done directly.
type Kept struct {
	proc.Host
	Worker *Remote
	dir    string
}

// Keep returns once the worker that an earlier server left has connected to
// hub, or else a new one, which is this binary run with args. The hub is for it alone.
func Keep(ctx context.Context, hub *Hub, local proc.Host, dir string, args []string) (*Kept, error) {
	// A new certificate each time, so that a worker with the last server's join string is never told that it is revoked.
	text, err := NewCertificate()
	if err != nil {
		return nil, err
	}
	certificate, err := ParseCertificate(text)
	if err != nil {
		return nil, err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	join := wire.Join{Addresses: []string{listener.Addr().String()}, Pin: wire.Digest(certificate.Certificate[0]), Name: KeptName, Secret: rand.Text()}
	changed := make(chan struct{}, 1)
	k := &Kept{Host: local, dir: dir, Worker: hub.Add(KeptName, wire.Digest([]byte(join.Secret)), "", func() { wake.Up(changed) })}
	hub.Serve(listener, certificate)
	if err := worker.SaveJoin(dir, join); err != nil {
		return nil, err
	}
	hub.running.Go(func() { k.supervise(hub.ctx, changed, args) })

	k.awaitWorker(ctx)
	return k, ctx.Err()
}

// awaitWorker returns once the worker has connected or has been refused, or after keptStartTimeout.
func (k *Kept) awaitWorker(ctx context.Context) {
	giveUp := time.Now().Add(keptStartTimeout)
	for wake.Pause(ctx, 10*time.Millisecond) {
		if status := k.Worker.Status(); status.Online || status.Problem != "" {
			return
		}
		if time.Now().After(giveUp) {
			k.Worker.log.Error().Str("log", k.logFile()).Msg("the server's own worker has not connected; agents wait for it")
			return
		}
	}
}

// EndKept ends the worker that an earlier server left in dir, if any, with its agents and their output.
func EndKept(ctx context.Context, dir string) error {
	if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err := worker.Stop(ctx, dir); err != nil {
		return err
	}
	remains, err := proc.NewLocal(proc.LocalConfig{DataDir: dir})
	if err != nil {
		return err
	}
	if err := remains.Sweep(ctx); err != nil {
		return err
	}
	return worker.DiscardOutput(dir)
}

// supervise starts a worker whenever there is none.
func (k *Kept) supervise(ctx context.Context, changed <-chan struct{}, args []string) {
	for ctx.Err() == nil {
		var again <-chan time.Time
		if !k.Worker.Status().Online {
			again = time.After(retryAfter)
			if !worker.Running(k.dir) {
				if err := k.spawn(args); err != nil {
					k.Worker.log.Error().Err(err).Msg("the server's own worker could not be started")
				}
			}
		}
		select {
		case <-changed:
		case <-again:
		case <-ctx.Done():
		}
	}
}

func (k *Kept) spawn(args []string) error {
	executable, err := keeper.Executable()
	if err != nil {
		return err
	}
	log, err := os.OpenFile(k.logFile(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	// It has no environment to go stale: Start sends each agent the present server's.
	command := &exec.Cmd{
		Path: executable, Args: append([]string{os.Args[0]}, args...), Dir: "/", Env: []string{},
		Stderr: log, SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if err := command.Start(); err != nil {
		return err
	}
	go command.Wait() //nolint:errcheck // only reaps it, and may outlast the hub as the worker does
	return nil
}

func (k *Kept) logFile() string { return filepath.Join(k.dir, "log") }

// Close follows the hub's. It stops the worker unless there are agents to keep.
func (k *Kept) Close() error {
	if k.Worker.holdsAny() || !k.Worker.hub.isSettled() {
		return nil
	}
	if err := worker.Stop(context.Background(), k.dir); err != nil {
		return fmt.Errorf("stop the server's own worker: %w", err)
	}
	return nil
}

// Start implements proc.Host.
func (k *Kept) Start(ctx context.Context, spec proc.Spec) (proc.Process, error) {
	spec.Env = proc.Environment(spec.Command)
	return k.Worker.Start(ctx, spec)
}

// Attach implements proc.Host.
func (k *Kept) Attach(ctx context.Context, id string, cursor uint64) (proc.Process, error) {
	return k.Worker.Attach(ctx, id, cursor)
}

// Info implements proc.Host. Agents reach the tools through the worker, whose address outlasts the server's.
func (k *Kept) Info(ctx context.Context) (proc.Info, error) {
	_, _ = k.Worker.awaitLink(ctx) // one that is being replaced will have another
	info, err := k.Host.Info(ctx)
	if url := k.Worker.lastHello().Info.ToolsURL; url != "" {
		info.ToolsURL = url
	}
	return info, err
}
