package persistent

import (
	"time"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/sched"
	"github.com/belay/belay/internal/turn"
)

// retryAfter is how soon an owner tries again when the database has failed it.
const retryAfter = time.Second

// phase is where a session's process stands.
type phase int

const (
	dormant  phase = iota // no process; it may be waiting for a slot
	starting              // one is being prepared, in the background
	working               // in a turn
	resting               // between turns
	ending                // told to exit
	exited                // gone, which is yet to be stored
)

// owner is the one goroutine that acts on a block. Commands, output, slots and
// timers are its inputs; after each, advance does whatever the phase calls for.
// It has one process at a time and reads only that one's output, so nothing
// that an earlier process says late can reach the block.
type owner struct {
	m   *Manager
	env *turn.Env
	id  string

	wake     chan struct{}
	commands []*command // guarded by m.mu
	waiting  []*command // have run, and are yet to take effect
	mail     bool       // the inbox or the block may have changed since they were read
	alarm    time.Time  // when to advance again unprompted
	closing  bool
	detached bool

	lease *sched.Lease
	start *start
	*process
	processes int // that have come and gone, or failed to come
	attempts  attempts
}

// process is what an owner knows of its live process.
type process struct {
	pump     *turn.Pump
	subagent bool
	hasTools bool
	steers   bool
	turns    int  // that the owner has seen end
	finished bool // it is a subagent whose task is done

	cancelBy  time.Time
	mirrorAt  time.Time
	restingAt time.Time
	// lingersUntil is when to look again at a command that it left running.
	lingersUntil time.Time
	// again says that the turn goes on in a new process once this one has exited.
	again bool
	end   *turn.End
}

func (m *Manager) newOwner(id string) *owner {
	return &owner{m: m, env: m.env, id: id, wake: make(chan struct{}, 1), mail: true}
}

func (o *owner) phase() phase {
	switch {
	case o.start != nil:
		return starting
	case o.process == nil:
		return dormant
	case o.pump.Exited():
		return exited
	case o.pump.Ending():
		return ending
	case o.pump.InTurn():
		return working
	default:
		return resting
	}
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
			o.mail, o.alarm = true, time.Now().Add(retryAfter)
		}
		if o.phase() == dormant && o.lease == nil && o.alarm.IsZero() && o.m.retire(o) {
			return
		}
		if timer.Stop(); !o.alarm.IsZero() {
			timer.Reset(time.Until(o.alarm))
		}
		o.awaitInput(timer.C)
	}
}

func (o *owner) awaitInput(alarm <-chan time.Time) {
	var (
		closing, slot <-chan struct{}
		started       <-chan launched
		output        <-chan proc.Output
		saveDue       <-chan time.Time
	)
	if !o.closing {
		closing = o.m.closing
	}
	if o.lease != nil {
		slot = o.lease.Changed()
	}
	if o.start != nil {
		started = o.start.done
	}
	if o.process != nil && !o.pump.Exited() {
		output, saveDue = o.pump.Output(), o.pump.SaveDue()
	}

	select {
	case <-o.wake:
		o.mail = true
		for _, c := range o.m.takeCommands(o) {
			o.execute(c)
		}
	case <-closing:
		o.closing = true
	case <-slot:
	case l := <-started:
		o.start.outcome = &l
	case out := <-output:
		o.pump.Handle(out)
		o.mirrorSoon()
	case <-saveDue:
		o.pump.Save()
	case <-alarm:
	}
}

// advance steps through the phases until one has to wait for an input.
func (o *owner) advance() error {
	for {
		if o.closing {
			o.shutDown()
		}
		o.keepMirror()

		var err error
		was := o.phase()
		switch was {
		case dormant:
			err = o.startIfNeeded()
		case starting:
			err = o.finishStart()
		case working:
			err = o.supervise()
		case resting:
			err = o.rest()
		case ending:
		case exited:
			err = o.reap()
		}
		if err != nil || o.phase() == was {
			return err
		}
	}
}

// due reports whether a moment has come, and otherwise sets the alarm for it.
func (o *owner) due(moment time.Time) bool {
	if !time.Now().Before(moment) {
		return true
	}
	if o.alarm.IsZero() || moment.Before(o.alarm) {
		o.alarm = moment
	}
	return false
}

// block reads the block, with everything that its process has done so far.
func (o *owner) block() (*blocks.Block, error) {
	if o.process != nil {
		if err := o.pump.Sync(); err != nil {
			return nil, err
		}
	}
	return blocks.Get(o.env.DB.Read, o.id)
}

func (o *owner) updateInbox(change func(*blocks.Block, blocks.Inbox) error) error {
	return o.env.DB.Write(func(tx *db.Tx) error {
		_, err := o.env.Blocks.UpdateInbox(tx, o.id, change)
		return err
	})
}
