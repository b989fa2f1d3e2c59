package turn

import (
	"context"
	"runtime/debug"
	"time"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/rules"
	"github.com/belay/belay/internal/wake"
)

// saveBeat is how much unfinished text a crash can lose. All pumps save on it, so that they share commits.
const saveBeat = wake.Beat(time.Second)

// Pump joins one process, its driver and its block's log. One goroutine owns
// it, passing on what Output and SaveDue deliver until Exited, then calls Close.
// If its output cannot be stored, the process is killed.
type Pump struct {
	env      *Env
	blockID  string
	worker   string
	process  proc.Process
	launch   agent.Launch
	protocol agent.Protocol
	hooks    Hooks
	journal  *journal
	subagent bool

	state        state
	staged       entry
	resultStaged bool
	drafts       drafts
	rules        []string       // digests of what is allowed for this session
	projectRules *rules.Session // nil if they do not apply
	replies      []reply        // that need no person, and wait for the driver to return

	progress        progress
	progressChanged bool
	lastText        event.Text
	now             time.Time // of the input being handled
	// clock is now with a monotonic reading, by which a machine's sleep is no silence.
	clock, quietSince time.Time

	cursor, written uint64
	saveTimer       *time.Timer // nil while there is nothing to save
	exit            *proc.Exit
}

// state is the part of a pump that another server needs in order to carry on.
type state struct {
	Command     string         `json:"command"`
	Settings    agent.Settings `json:"settings"`
	Cwd         string         `json:"cwd"`
	ToolsDigest string         `json:"tools_digest,omitempty"`
	Resuming    string         `json:"resuming,omitempty"` // the id that it was asked to resume
	Unattended  bool           `json:"unattended,omitempty"`
	SessionID   string         `json:"session_id,omitempty"`
	Rejected    bool           `json:"rejected,omitempty"`
	Ending      bool           `json:"ending,omitempty"`  // it has been told to exit
	Stopped     bool           `json:"stopped,omitempty"` // by a stop, which leaves nothing queued
	ItemPrefix  string         `json:"item_prefix"`
	Inputs      uint64         `json:"inputs"`

	InTurn     bool                   `json:"in_turn,omitempty"`
	Sent       []string               `json:"sent,omitempty"`   // messages that await a result
	Unread     []string               `json:"unread,omitempty"` // those of them that were steers, and that the model has yet to get
	Turns      int                    `json:"turns"`            // finished
	Override   *event.Result          `json:"cut,omitempty"`    // the result of a turn that was told to end
	Requests   map[string]openRequest `json:"requests"`
	Tools      map[string]bool        `json:"tools"` // calls that await a result
	Tasks      map[string]openTask    `json:"tasks,omitempty"`
	Denied     []event.Denial         `json:"denied,omitempty"`
	Background int                    `json:"background,omitempty"`
	Delay      *event.Reason          `json:"delay,omitempty"`

	Stderr    string `json:"stderr,omitempty"` // its last lines
	RawCap    budget `json:"raw_cap"`
	StderrCap budget `json:"stderr_cap"`
}

func (e *Env) newPump(b *blocks.Block, process proc.Process, launch agent.Launch, protocol agent.Protocol, hooks Hooks) *Pump {
	clock := time.Now()
	return &Pump{
		env: e, blockID: b.ID, worker: b.Worker, process: process, launch: launch, protocol: protocol, hooks: hooks, subagent: b.ParentID != nil,
		journal: newJournal(e, b.ID, process),
		state:   state{Requests: map[string]openRequest{}, Tools: map[string]bool{}, Tasks: map[string]openTask{}},
		drafts:  drafts{blockID: b.ID},
		rules:   b.Private.Rules, projectRules: rules.For(b), now: db.Now(), clock: clock, quietSince: clock,
	}
}

// Output delivers values for Handle.
func (p *Pump) Output() <-chan proc.Output { return p.process.Output() }

// Handle runs a process's output through its driver. It does not wait for the commit.
func (p *Pump) Handle(out proc.Output) {
	p.act(func(s sink) {
		p.cursor, p.written = max(p.cursor, out.Cursor), max(p.written, out.Written)
		p.noteSilence(out.Silent)
		for _, line := range out.Lines {
			if p.state.Rejected {
				break // what a doomed attempt says is not for the user
			}
			if p.state.Ending && !p.state.InTurn && p.state.Background == 0 {
				break // its work is over and has been reported: nothing that it adds can count
			}
			p.line(line)
		}
		if out.Exit != nil && !p.state.Rejected {
			p.protocol.Exited(s, *out.Exit)
		}
	})
	p.exit = out.Exit
}

// act calls into the driver, and submits all that it did as one entry.
// A fault in a driver costs its process, and nothing else.
func (p *Pump) act(call func(sink)) {
	defer p.flush()
	defer func() {
		if cause := recover(); cause != nil {
			p.env.Log.Error().Str("block", p.blockID).Bytes("stack", debug.Stack()).Msg("the driver panicked")
			p.Kill(event.Failed(event.CodeCrashed, "Belay's driver failed on the agent's output: %v", cause))
		}
	}()
	p.now, p.clock = db.Now(), time.Now()
	call(p.sink())
}

// SaveDue says when to call Save.
func (p *Pump) SaveDue() <-chan time.Time {
	if p.saveTimer == nil {
		return nil
	}
	return p.saveTimer.C
}

// Save checkpoints unfinished text.
func (p *Pump) Save() {
	p.saveDrafts()
	p.submit()
}

// flush submits what is staged. Unfinished text alone is only shown, and saved on the next beat.
func (p *Pump) flush() {
	p.stageProgress()
	if !p.staged.empty() {
		p.submit()
		return
	}
	p.drafts.show(p.env.Files)
	if p.process.Durable() || p.drafts.unsaved() {
		p.saveSoon()
	}
}

func (p *Pump) submit() {
	if p.resultStaged && p.hooks.BeforeResult != nil {
		p.hooks.BeforeResult()
	}
	p.resultStaged = false
	if p.process.Durable() {
		p.saveDrafts()
		saved, err := p.checkpoint()
		if err != nil {
			p.write(func(*db.Tx) error { return err }) // which fails the entry, and so ends the process
		}
		p.staged.checkpoint = saved
	}
	p.drafts.show(p.env.Files)
	if !p.staged.empty() {
		p.journal.submit(p.staged)
		p.staged = entry{}
	}
	if p.drafts.unsaved() {
		p.saveSoon()
	}
}

func (p *Pump) saveSoon() {
	if p.saveTimer == nil {
		p.saveTimer = time.NewTimer(saveBeat.Until())
	}
}

func (p *Pump) saveDrafts() {
	p.saveTimer = nil
	for _, write := range p.drafts.save() {
		p.write(write)
	}
}

// write stages a write, in its place among the events.
func (p *Pump) write(fn func(*db.Tx) error) {
	if fn != nil {
		p.stageProgress()
		p.staged.open().write = fn
	}
}

func (p *Pump) edit(change func(*blocks.Block)) {
	p.write(func(tx *db.Tx) error { return p.env.Blocks.Edit(tx, p.blockID, change) })
}

func (p *Pump) log(ev event.Event) {
	ev.Time = p.now
	p.staged.open().events.Add(ev)
}

// Sync waits until all that the pump has done is stored.
func (p *Pump) Sync() error {
	p.flush()
	return p.journal.sync()
}

// Send gives the agent a message, and waits until that is stored.
// A message that is already running is being sent again,
// after a rejected resume, and gets no second user event.
func (p *Pump) Send(m *blocks.Message, with Prepared) error {
	message := agent.Message{ID: m.ID, Text: with.Preamble + m.Text, Literal: m.From != "" || with.Preamble != ""}
	if err := p.attach(&message, m.Attachments); err != nil {
		return err
	}
	p.act(func(s sink) {
		if m.State != blocks.MessageRunning {
			p.write(func(tx *db.Tx) error { return p.env.Begin(tx, p.blockID, m.ID) })
		}
		if with.Mirror != nil {
			p.write(func(tx *db.Tx) error { return NoteMirror(tx, p.blockID, *with.Mirror) })
		}
		p.write(with.Snapshot)
		if p.delayedFor(event.ReasonWorkerSilent) {
			p.setDelay(p.state.Delay) // an idle block showed no reason
		}
		if p.state.InTurn {
			p.state.Unread = append(p.state.Unread, m.ID)
		} else {
			p.restartClock() // a steer is no progress of the agent's
		}
		p.state.InTurn, p.state.Sent = true, append(p.state.Sent, m.ID)
		p.protocol.Send(s, message)
	})
	return p.Sync()
}

// Apply makes the process follow a block's settings, between turns. False means that it takes a new one.
func (p *Pump) Apply(b *blocks.Block) (applied bool) {
	if b.Cwd != p.state.Cwd || toolsDigest(b) != p.state.ToolsDigest {
		return false
	}
	if b.Settings == p.state.Settings {
		return true
	}
	p.act(func(s sink) {
		applied = p.protocol.Apply(s, b.Settings)
		if applied {
			p.state.Settings = b.Settings
		}
	})
	return applied
}

// Tighten makes a mode that is stricter than the process's own apply to its very next call.
// False means that the agent cannot, and may go on acting as before.
func (p *Pump) Tighten(mode agent.Mode) (applied bool) {
	if !p.IsLooserThan(mode) {
		return true
	}
	if switcher, ok := p.protocol.(agent.ModeSwitcher); ok {
		p.act(func(s sink) {
			applied = switcher.SwitchMode(s, mode)
			if applied {
				p.state.Settings.PermissionMode = mode
			}
		})
	}
	return applied
}

// IsLooserThan reports whether the process may do unasked what a mode would not let it.
func (p *Pump) IsLooserThan(mode agent.Mode) bool {
	return p.state.Settings.PermissionMode.Strictness() < mode.Strictness()
}

// Notice adds a notice to the log.
func (p *Pump) Notice(text string) { p.act(func(sink) { p.log(event.Notice(text)) }) }

// Exited reports whether the process and all its descendants are gone.
func (p *Pump) Exited() bool { return p.exit != nil }

// PID returns the agent's pid.
func (p *Pump) PID() int { return p.process.PID() }

// Durable reports whether the process can outlive the server.
func (p *Pump) Durable() bool { return p.process.Durable() }

// Lingering reports whether a command that the agent started still runs.
func (p *Pump) Lingering(ctx context.Context) (bool, error) { return p.process.Lingering(ctx) }

// Ready reports whether the agent has named its conversation, or finished a turn.
func (p *Pump) Ready() bool { return p.state.SessionID != "" || p.state.Turns > 0 }

// Rejected reports whether the agent refused to resume. Its process is then being killed.
func (p *Pump) Rejected() bool { return p.state.Rejected }

// Ending reports whether the process is on its way out, and takes no more messages.
func (p *Pump) Ending() bool { return p.state.Ending || p.state.Rejected || p.exit != nil }

// Cancelling reports whether the turn under way has been asked to end.
func (p *Pump) Cancelling() bool { return p.state.Override != nil }

// InTurn reports whether a turn is under way.
func (p *Pump) InTurn() bool { return p.state.InTurn }

// Turns counts the turns that the process has finished.
func (p *Pump) Turns() int { return p.state.Turns }

// Asking reports whether a request is open.
func (p *Pump) Asking() bool { return len(p.state.Requests) > 0 }

// Background counts the agent's background tasks.
func (p *Pump) Background() int { return p.state.Background }
