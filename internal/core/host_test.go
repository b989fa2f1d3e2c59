package core_test

import (
	"cmp"
	"context"
	"io/fs"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/wake"
)

type object = map[string]any

// fakeHost is a machine with no files, whose agents speak the demo's protocol and do only what the test tells them.
// The methods that the core has no reason to call are left to the nil Host.
type fakeHost struct {
	proc.Host

	mu     sync.Mutex
	agents []*fakeAgent
	got    []string // the texts that reached a model, in order

	durable       bool // its agents outlive the server
	rejectsResume bool // as a CLI that has lost its files
	stubborn      bool // its agents ignore a cancel and SIGTERM
	serverIsDead  bool // so that nothing it still does reaches a durable agent
	cwdIsGone     bool
	slowStat      chan struct{} // unless nil, the preparation of a turn waits for it to close
	slowStart     chan struct{} // the same for Start, which then succeeds whatever its ctx says
}

func (h *fakeHost) set(change func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	change()
}

func (h *fakeHost) Info(context.Context) (proc.Info, error) {
	return proc.Info{Home: "/home", WorkDir: "/project", DataDir: "/data"}, nil
}

func (h *fakeHost) LookPath(_ context.Context, command string) (string, error)    { return command, nil }
func (h *fakeHost) Getenv(context.Context, string) (string, error)                { return "", nil }
func (h *fakeHost) Glob(context.Context, string, string) ([]proc.FileInfo, error) { return nil, nil }

func (h *fakeHost) WriteAt(context.Context, string, int64, []byte) error { return nil }
func (h *fakeHost) Remove(context.Context, string) error                 { return nil }
func (h *fakeHost) RemoveAll(context.Context, string) error              { return nil }

// Run is asked for git, which finds nothing.
func (h *fakeHost) Run(context.Context, proc.Command) (proc.Captured, error) {
	return proc.Captured{}, nil
}

func (h *fakeHost) Stat(ctx context.Context, path string) (proc.FileInfo, error) {
	h.mu.Lock()
	slow, gone := h.slowStat, h.cwdIsGone
	h.mu.Unlock()
	if isPreparation := proc.OnSilence(ctx) != nil; slow != nil && isPreparation {
		if err := wake.Await(ctx, slow); err != nil {
			return proc.FileInfo{}, err
		}
	}
	if path != "/project" || gone {
		return proc.FileInfo{}, fs.ErrNotExist
	}
	return proc.FileInfo{Path: path, IsDir: true}, nil
}

func (h *fakeHost) Start(_ context.Context, spec proc.Spec) (proc.Process, error) {
	h.mu.Lock()
	slow := h.slowStart
	h.mu.Unlock()
	if slow != nil {
		<-slow
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	a := &fakeAgent{host: h, id: spec.ID, pid: 1000 + len(h.agents), printed: make(chan struct{})}
	h.agents = append(h.agents, a)
	return a.connect(0), nil
}

func (h *fakeHost) Attach(_ context.Context, id string, cursor uint64) (proc.Process, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if i := slices.IndexFunc(h.agents, func(a *fakeAgent) bool { return a.id == id }); i >= 0 && h.durable {
		return h.agents[i].connect(cursor), nil
	}
	return nil, proc.ErrGone
}

// live returns the agents that have not exited, oldest first.
func (h *fakeHost) live() []*fakeAgent {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(h.agents), func(a *fakeAgent) bool { return a.exited })
}

func (h *fakeHost) received() []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.got)
}

// fakeAgent gives its model a turn's first message at once, and a steer only when told to. The host's mutex guards it.
type fakeAgent struct {
	host *fakeHost
	id   string
	pid  int

	outputs  []proc.Output
	printed  chan struct{} // closed and replaced at each output
	exited   bool
	orphaned bool // no server has attached it since the last one died

	written uint64
	inTurn  bool
	taken   int
	unread  []string
}

func (a *fakeAgent) emit(out proc.Output) {
	if a.exited {
		return
	}
	a.exited = out.Exit != nil
	out.Cursor, out.Written = uint64(len(a.outputs)), a.written
	if !a.exited {
		out.Cursor++
	}
	a.outputs = append(a.outputs, out)
	close(a.printed)
	a.printed = make(chan struct{})
}

func (a *fakeAgent) print(line object) {
	a.emit(proc.Output{Lines: []proc.Line{{Text: string(event.JSON(line))}}})
}

func (a *fakeAgent) read(input proc.Input) {
	if a.exited || input.Seq <= a.written {
		return
	}
	a.written = input.Seq
	switch in := gjson.ParseBytes(input.Data); {
	case in.Get("launch.SessionID").Str != "" && a.host.rejectsResume:
		a.emit(proc.Output{Lines: []proc.Line{{Stderr: true, Text: "No conversation found with session ID: lost"}}})
		a.emit(proc.Output{Exit: &proc.Exit{Code: 1}})
	case in.Get("launch").Exists():
		a.print(object{"session": cmp.Or(in.Get("launch.SessionID").Str, uuid.NewString())})
	case in.Get("message").Exists():
		a.unread = append(a.unread, in.Get("message.text").Str)
		if !a.inTurn {
			a.takeUnread()
		}
	case in.Get("cancel").Bool() && a.inTurn && !a.host.stubborn:
		a.end(agent.Cancelled(), a.taken+len(a.unread))
		a.unread = nil
	}
}

func (a *fakeAgent) takeUnread() {
	if a.exited {
		return
	}
	for _, text := range a.unread {
		a.inTurn = true
		a.taken++
		a.host.got = append(a.host.got, text)
		a.print(object{"taken": true})
		a.print(object{"event": event.Event{Type: event.TypeText, Text: event.TextOf("working")}})
	}
	a.unread = nil
}

func (a *fakeAgent) end(result event.Result, messages int) {
	spend := event.Spend{"model": {InputTokens: 100, OutputTokens: 20}}
	a.print(object{"end": object{"result": result, "spend": spend, "messages": messages}})
	a.inTurn, a.taken = false, 0
}

// readSteers gives the model the messages that wait in the agent.
func (a *fakeAgent) readSteers() { a.host.set(a.takeUnread) }

// finish ends the turn, if there is one. Steers that were not read get a turn of their own.
func (a *fakeAgent) finish(result event.Result) {
	a.host.set(func() {
		if a.inTurn {
			a.end(result, a.taken)
			a.takeUnread()
		}
	})
}

// stream shows that the model has accepted the turn's call.
func (a *fakeAgent) stream() {
	a.host.set(func() { a.print(object{"delta": object{"kind": event.TypeText, "item": "answer", "text": "so"}}) })
}

func (a *fakeAgent) succeed() { a.finish(event.Result{Status: event.StatusOK, Text: "done"}) }

func (a *fakeAgent) exit(how proc.Exit) { a.host.set(func() { a.emit(proc.Output{Exit: &how}) }) }

// connection is an agent as one server sees it.
type connection struct {
	*fakeAgent
	output    chan proc.Output
	detach    func()
	isDurable bool
}

func (a *fakeAgent) connect(cursor uint64) *connection {
	a.orphaned = a.host.serverIsDead
	ctx, detach := context.WithCancel(context.Background())
	c := &connection{fakeAgent: a, output: make(chan proc.Output), detach: detach, isDurable: a.host.durable}
	go c.deliver(ctx, int(cursor))
	return c
}

func (c *connection) deliver(ctx context.Context, next int) {
	defer close(c.output)
	for {
		c.host.mu.Lock()
		outputs, printed := c.outputs[next:], c.printed
		c.host.mu.Unlock()
		for _, out := range outputs {
			select {
			case c.output <- out:
				next++
			case <-ctx.Done():
				return
			}
			if out.Exit != nil {
				return
			}
		}
		if wake.Await(ctx, printed) != nil {
			return
		}
	}
}

func (c *connection) PID() int                   { return c.pid }
func (c *connection) Durable() bool              { return c.isDurable }
func (c *connection) Output() <-chan proc.Output { return c.output }
func (c *connection) Ack(uint64)                 {}
func (c *connection) Write(input proc.Input)     { c.host.set(func() { c.read(input) }) }
func (c *connection) Kill() {
	c.host.set(func() {
		if !c.isDurable || !c.host.serverIsDead {
			c.emit(proc.Output{Exit: &proc.Exit{Code: -1, Signal: "SIGKILL"}})
		}
	})
}
func (c *connection) Lingering(context.Context) (bool, error) { return false, nil }
func (c *connection) Detach()                                 { c.detach() }

func (c *connection) Terminate(grace time.Duration) {
	c.host.set(func() {
		if c.host.stubborn {
			time.AfterFunc(grace, c.Kill)
		} else {
			c.emit(proc.Output{Exit: &proc.Exit{Code: 143}})
		}
	})
}
