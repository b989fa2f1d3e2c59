package sched

import "github.com/belay/belay/internal/event"

type phase int

const (
	waiting  phase = iota // for a slot
	busy                  // holds a slot and may work
	blocked               // holds a slot and wants to work, but its group is full
	idle                  // holds a slot that it would give up
	pinned                // holds a slot that it cannot give up, and is not working
	released              // for good
)

// State is what a lease's holder may do.
type State struct {
	// Ready means that the lease holds a slot and may work. An idle or pinned
	// lease is not ready until Work is called.
	Ready bool
	// Revoked means that the lease is idle and its slot is needed: end the
	// process, then call Release.
	Revoked bool
	// Reason is set while the lease wants to work and may not.
	Reason *event.Reason
}

// Lease is a slot, or a place in the queue for one.
type Lease struct {
	sched   *Scheduler
	claim   Claim
	changed chan struct{}
	group   *group

	phase phase
	pin   string // why it is pinned
	why   string // why it waits
	lane  *lane  // while waiting
	link  link   // into the list of its phase
}

// Changed receives a value whenever State may have changed.
func (l *Lease) Changed() <-chan struct{} { return l.changed }

// State returns the lease's current state.
func (l *Lease) State() State {
	l.sched.mu.Lock()
	defer l.sched.mu.Unlock()
	state := State{Ready: l.phase == busy, Revoked: l.sched.revoked[l]}
	switch l.phase {
	case waiting:
		state.Reason = &event.Reason{Code: event.ReasonQueued, Message: l.why}
	case blocked:
		state.Reason = &event.Reason{Code: event.ReasonQueued, Message: l.group.obstacle()}
	default:
	}
	return state
}

// Idle keeps the slot but offers it to those who wait, and stops counting
// against the group. It does nothing to a lease that holds no slot.
func (l *Lease) Idle() {
	l.sched.mu.Lock()
	defer l.sched.mu.Unlock()
	if l.holds() && l.phase != idle {
		l.change(idle)
	}
}

// Pin is like Idle, but the slot cannot be revoked. Those next in line are told
// the claim's name followed by why, such as "has a background task".
func (l *Lease) Pin(why string) {
	l.sched.mu.Lock()
	defer l.sched.mu.Unlock()
	if l.holds() && (l.phase != pinned || l.pin != why) {
		l.pin = why
		l.change(pinned)
	}
}

// Work makes an idle or pinned lease want to work again, withdrawing any
// revocation. It is ready at once unless its group is full.
func (l *Lease) Work() {
	l.sched.mu.Lock()
	defer l.sched.mu.Unlock()
	switch {
	case l.phase != idle && l.phase != pinned:
	case l.group.full(0):
		l.change(blocked)
	default:
		l.change(busy)
	}
}

// Release gives up the slot or the place in the queue. Calling it again does nothing.
func (l *Lease) Release() {
	l.sched.mu.Lock()
	defer l.sched.mu.Unlock()
	if l.phase == released {
		return
	}
	if l.holds() {
		l.sched.load.add(l.pool(), -1)
	}
	l.sched.leave(l)
	l.change(released)
}

func (l *Lease) holds() bool { return l.phase != waiting && l.phase != released }

func (l *Lease) pool() poolKey { return poolKey{l.claim.Place, l.claim.Batch} }

// change moves the lease to another phase, and lets the others react.
func (l *Lease) change(to phase) {
	l.become(to)
	l.sched.reopen(l.group)
	l.sched.settle()
}

// become moves the lease from one phase's list and count to another's.
func (l *Lease) become(to phase) {
	if l.phase == waiting {
		l.sched.dequeue(l)
	}
	if l.phase == busy && l.group != nil {
		l.group.busy--
	}
	l.link.remove()
	l.phase = to
	switch {
	case to == busy && l.group != nil:
		l.group.busy++
	case to == blocked:
		l.link.moveTo(&l.group.blocked, l)
	case to == idle:
		l.link.moveTo(&l.sched.idle, l)
	case to == pinned:
		l.link.moveTo(&l.sched.pinned, l)
	}
	l.signal()
}

func (l *Lease) signal() {
	select {
	case l.changed <- struct{}{}:
	default:
	}
}
