package persistent

import (
	"fmt"
	"time"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/sched"
	"github.com/belay/belay/internal/turn"
	"github.com/belay/belay/internal/wake"
)

// owner is the one goroutine that acts on a block. Commands, output, slots and
// timers are its inputs; after each, advance does whatever the state calls for.
// It has one process at a time and reads only that one's output, so nothing
// that an earlier process says late can reach the block.
type owner struct {
	m   *Manager
	env *turn.Env
	id  string

	state state
	since time.Time // of the last move

	woken    chan struct{}
	commands []*command // guarded by m.mu
	waiting  []*command // have run, and are yet to take effect
	stale    bool       // the block or its inbox may have changed since they were read
	alarm    time.Time  // when to advance again unprompted
	closing  bool       // the server is shutting down

	lease       *sched.Lease // nil while it wants no slot
	preparation *preparation // while starting or preparing
	*process                 // from the end of starting to the end of exited
	attempts    attempts
	// processes counts those that have come and gone, or failed to come.
	processes int
}

// process is what an owner knows of its live process.
type process struct {
	pump     *turn.Pump
	subagent bool
	hasTools bool
	steers   bool
	turns    int // that the owner has seen end

	mirrorAt   time.Time // zero while the mirror is not behind
	rest       rest
	tasksEndBy time.Time // zero unless its background tasks have been cancelled
	// retry says that the turn goes on in a new process once this one has exited.
	retry bool
	end   *turn.End // once it has exited
}

func (m *Manager) newOwner(id string) *owner {
	return &owner{m: m, env: m.env, id: id, state: dormant, woken: make(chan struct{}, 1), stale: true}
}

func (o *owner) run() {
	timer := time.NewTimer(time.Hour)
	defer timer.Stop()
	for {
		o.alarm = time.Time{}
		err := o.advance()
		o.reply(err)
		if err != nil && !fault.Is(err, fault.NotFound) && !o.closing {
			o.env.Log.Error().Err(err).Str("block", o.id).Msg("a session cannot go on, and will try again")
			o.stale = true
			o.alarm = time.Now().Add(wake.RetryAfter)
		}
		if o.isDone() && o.m.retire(o) {
			return
		}
		timer.Stop()
		if !o.alarm.IsZero() {
			timer.Reset(time.Until(o.alarm))
		}
		o.awaitInput(timer.C)
	}
}

func (o *owner) isDone() bool {
	return o.state == detached || o.state == dormant && o.lease == nil && o.alarm.IsZero()
}

func (o *owner) awaitInput(alarm <-chan time.Time) {
	var (
		closing, slot <-chan struct{}
		finished      <-chan outcome
		output        <-chan proc.Output
		saveDue       <-chan time.Time
	)
	if !o.closing {
		closing = o.m.ctx.Done()
	}
	if o.lease != nil {
		slot = o.lease.Changed()
	}
	if o.preparation != nil {
		finished = o.preparation.done
	}
	if o.process != nil && !o.pump.Exited() {
		output, saveDue = o.pump.Output(), o.pump.SaveDue()
	}

	select {
	case <-o.woken:
		o.stale = true
		for _, c := range o.m.takeCommands(o) {
			o.execute(c)
		}
	case <-closing:
		o.closing = true
	case <-slot:
	case result := <-finished:
		o.preparation.outcome = &result
	case out := <-output:
		o.handle(out)
	case <-saveDue:
		o.pump.Save()
	case <-alarm:
	}
}

func (o *owner) handle(out proc.Output) {
	o.pump.Handle(out)
	o.mirrorSoon()
	if o.state != preparing { // which follows the process once that is over
		o.followProcess()
	}
}

// advance steps through the states until one has to wait for an input.
func (o *owner) advance() error {
	for {
		if o.closing {
			o.shutDown()
		}
		was := o.state
		if err := o.step(); err != nil {
			return fmt.Errorf("while %s: %w", was, err)
		}
		if o.state == was {
			return nil
		}
	}
}

func (o *owner) step() error {
	switch o.state {
	case dormant, queued:
		return o.startIfNeeded()
	case starting:
		return o.finishStarting()
	case working:
		o.keepMirror()
		return o.supervise()
	case cancelling:
		o.keepMirror()
		o.enforceCancel()
	case resting:
		o.keepMirror()
		return o.sendOrRest()
	case preparing:
		return o.finishPreparing()
	case exited:
		return o.finishExit()
	case ending, detached:
	}
	return nil
}

// wakeAt has the owner advance again by then, whatever else happens.
func (o *owner) wakeAt(moment time.Time) {
	if o.alarm.IsZero() || moment.Before(o.alarm) {
		o.alarm = moment
	}
}

// block reads the block, with everything that its process has done so far.
func (o *owner) block() (*blocks.Block, error) {
	if o.process != nil {
		if err := o.pump.Sync(); err != nil {
			return nil, fmt.Errorf("store the agent's output: %w", err)
		}
	}
	return blocks.Get(o.env.DB.Read, o.id)
}

func (o *owner) updateInbox(change func(blocks.Inbox) error) error {
	return o.env.DB.Write(func(tx *db.Tx) error {
		_, err := o.env.Blocks.UpdateInbox(tx, o.id, func(_ *blocks.Block, inbox blocks.Inbox) error { return change(inbox) })
		return err
	})
}
