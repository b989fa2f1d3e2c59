package cluster

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/belay/belay/internal/cluster/wire"
	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/wake"
)

// filePiece is the most of a file that one request carries, so that others get a turn on the link.
const filePiece = 1 << 20

// Remote is a worker as a Host. Its processes are durable: each stays on the
// worker, with its output, until Release.
type Remote struct {
	hub          *Hub
	name         string
	secretDigest string
	log          zerolog.Logger
	onChange     func()
	released     chan struct{}

	ctx context.Context // ends when the worker is removed, or the hub closed
	end context.CancelCauseFunc

	mu           sync.Mutex
	changed      chan struct{} // closed and replaced by update
	link         *link
	hello        wire.Hello // of the latest link
	offlineSince time.Time
	problem      string
	refusedAt    time.Time
	processes    map[string]*process
}

var _ proc.Host = (*Remote)(nil)

func newRemote(hub *Hub, name, secretDigest string, onChange func()) *Remote {
	r := &Remote{
		hub: hub, name: name, secretDigest: secretDigest, log: hub.log.With().Str("worker", name).Logger(), onChange: onChange,
		released: make(chan struct{}, 1), changed: make(chan struct{}), offlineSince: time.Now(), processes: map[string]*process{},
	}
	r.ctx, r.end = context.WithCancelCause(hub.ctx)
	return r
}

// Status is what the server knows of a worker.
type Status struct {
	Online  bool
	Slots   int    // 0 until it has connected
	Version string // of its binary
	StoreID string // names its data directory
	Problem string // why it was last refused
}

// Status returns the worker's status.
func (r *Remote) Status() Status {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.link != nil && time.Since(r.refusedAt) > wire.Silence {
		r.problem = "" // it was a second worker's, which has stopped trying
	}
	return Status{Online: r.link != nil && !r.link.leaving, Slots: r.hello.Slots, Version: r.hello.Version, StoreID: r.hello.StoreID, Problem: r.problem}
}

func (r *Remote) update(change func()) {
	r.mu.Lock()
	change()
	close(r.changed)
	r.changed = make(chan struct{})
	r.mu.Unlock()
	r.onChange()
}

// Info implements proc.Host. It needs no link once the worker has had one.
func (r *Remote) Info(ctx context.Context) (proc.Info, error) {
	if r.lastHello().Instance == "" {
		if _, err := r.awaitLink(ctx); err != nil {
			return proc.Info{}, err
		}
	}
	return r.lastHello().Info, nil
}

func (r *Remote) lastHello() wire.Hello {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.hello
}

// Run implements proc.Host.
func (r *Remote) Run(ctx context.Context, command proc.Command) (proc.Captured, error) {
	return call(ctx, r, wire.Run, command)
}

// LookPath implements proc.Host.
func (r *Remote) LookPath(ctx context.Context, command string) (string, error) {
	return call(ctx, r, wire.LookPath, command)
}

// Getenv implements proc.Host.
func (r *Remote) Getenv(ctx context.Context, name string) (string, error) {
	return call(ctx, r, wire.Getenv, name)
}

// Stat implements proc.Files.
func (r *Remote) Stat(ctx context.Context, path string) (proc.FileInfo, error) {
	return call(ctx, r, wire.Stat, path)
}

// List implements proc.Files.
func (r *Remote) List(ctx context.Context, dir string) ([]proc.FileInfo, error) {
	return call(ctx, r, wire.List, dir)
}

// Glob implements proc.Files.
func (r *Remote) Glob(ctx context.Context, dir, pattern string) ([]proc.FileInfo, error) {
	return call(ctx, r, wire.Glob, wire.Paths{First: dir, Second: pattern})
}

// ReadAt implements proc.Files.
func (r *Remote) ReadAt(ctx context.Context, path string, offset int64, limit int) ([]byte, error) {
	var data []byte
	for {
		size := min(limit-len(data), filePiece)
		piece, err := call(ctx, r, wire.ReadAt, wire.Range{Path: path, Offset: offset + int64(len(data)), Limit: size})
		data = append(data, piece...)
		if err != nil || len(piece) < size || len(data) >= limit {
			return data, err
		}
	}
}

// WriteAt implements proc.Files.
func (r *Remote) WriteAt(ctx context.Context, path string, offset int64, data []byte) error {
	for {
		size := min(len(data), filePiece)
		_, err := call(ctx, r, wire.WriteAt, wire.Range{Path: path, Offset: offset, Data: data[:size]})
		data, offset = data[size:], offset+int64(size)
		if err != nil || len(data) == 0 {
			return err
		}
	}
}

// Rename implements proc.Files.
func (r *Remote) Rename(ctx context.Context, from, to string) error {
	_, err := call(ctx, r, wire.Rename, wire.Paths{First: from, Second: to})
	return err
}

// Remove implements proc.Files.
func (r *Remote) Remove(ctx context.Context, path string) error {
	_, err := call(ctx, r, wire.Remove, path)
	return err
}

// RemoveAll implements proc.Files. A worker of the first release runs rm.
func (r *Remote) RemoveAll(ctx context.Context, path string) error {
	if _, err := call(ctx, r, wire.RemoveAll, path); !errors.Is(err, nats.ErrNoResponders) {
		return err
	}
	const script = `[ -L "$1" ] || chmod -R u+rwX "$1" 2>/dev/null; rm -rf "$1"`
	out, err := r.Run(ctx, proc.Command{Path: "sh", Args: []string{"-c", script, "sh", path}, Dir: "/"})
	if err == nil && out.Code != 0 {
		err = fmt.Errorf("remove %s: %s", path, out.Stderr)
	}
	return err
}

// Start implements proc.Host.
func (r *Remote) Start(ctx context.Context, spec proc.Spec) (proc.Process, error) {
	p := r.hold(spec.ID, 0)
	err := r.onLink(ctx, func(ctx context.Context, l *link) error {
		// Not under ctx: a start that was given up half-way could overtake its own release.
		pid, err := wire.Start.Call(l.ctx, l.conn, spec)
		if errors.Is(err, proc.ErrUnreachable) {
			<-ctx.Done() // its link is about to end, and the next one may do
		}
		p.pid.Store(int64(pid))
		return err
	})
	if err != nil {
		r.Release(spec.ID)
		return nil, err
	}
	p.run()
	return p, nil
}

// Attach implements proc.Host. It asks a worker that is online. The process of
// any other is silent until the worker can be asked, and then goes on or is lost.
func (r *Remote) Attach(ctx context.Context, id string, cursor uint64) (proc.Process, error) {
	p := r.hold(id, cursor)
	if r.Status().Online {
		err := r.onLink(ctx, func(ctx context.Context, l *link) error { return p.attach(ctx, l, false) })
		if errors.Is(err, proc.ErrGone) {
			r.Release(id)
			return nil, err
		}
	}
	p.run()
	return p, nil
}

// Release says that the server has stored a process's exit, or wants no more
// of it. The worker kills it if need be, and discards its output.
func (r *Remote) Release(id string) {
	r.mu.Lock()
	if p := r.processes[id]; p != nil {
		p.abandon()
		delete(r.processes, id)
	}
	r.mu.Unlock()
	wake.Up(r.released)
}

func (r *Remote) hold(id string, cursor uint64) *process {
	p := newProcess(r, id, cursor)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.processes[id] = p
	return p
}

func (r *Remote) holds(id string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.processes[id] != nil
}

func (r *Remote) holdsAny() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.processes) > 0
}
