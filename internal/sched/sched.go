// Package sched shares a fixed number of process slots fairly between owners.
//
// It has no goroutine: each operation settles the queue before it returns and
// signals the leases whose state it changed. The cost of an operation depends
// on the slots, the places and the leases it signals, not on how many wait.
package sched

import (
	"container/list"
	"sync"
)

// Claim describes the work that wants a slot.
type Claim struct {
	// Owner is the unit of fairness: a top-level block, a whole tree or a batch.
	Owner string
	// Name is shown to those who wait for this lease.
	Name string
	// Batch marks bulk work, which is never given every slot.
	Batch bool
	// Place is a worker's name, or "" for this machine.
	Place string
	// At most GroupLimit leases of a Group are busy at once; 0 means no limit.
	// The group's latest request sets the limit.
	Group      string
	GroupLimit int
}

// Stats counts slots and leases at one moment.
type Stats struct {
	Max     int            // slots in all
	Held    int            // leases that hold a slot
	Idle    int            // of those, the ones that are idle or pinned
	Waiting int            // leases that wait for a slot
	Used    map[string]int // slots held, by place
}

// Scheduler hands out leases. It and its leases are safe for concurrent use.
type Scheduler struct {
	mu       sync.Mutex
	max      int
	capacity map[string]int
	load     load
	pools    map[poolKey]*pool
	groups   map[string]*group
	idle     list.List // of *Lease, longest idle first
	pinned   list.List // of *Lease
	revoked  map[*Lease]bool
	turns    uint64 // counts the times a lane has gone to the back of its ring
}

// New returns a scheduler with the given number of slots.
func New(slots int) *Scheduler {
	return &Scheduler{
		max:      slots,
		capacity: map[string]int{},
		load:     load{places: map[string]int{}},
		pools:    map[poolKey]*pool{},
		groups:   map[string]*group{},
	}
}

// Request returns a lease that wants to work. It is ready at once if there is
// room. The caller must release it.
func (s *Scheduler) Request(claim Claim) *Lease {
	s.mu.Lock()
	defer s.mu.Unlock()
	l := &Lease{sched: s, claim: claim, changed: make(chan struct{}, 1), group: s.join(claim)}
	s.enqueue(l)
	s.reopen(l.group)
	s.settle()
	if l.phase == waiting && l.why == "" { // it is not at the front
		l.explain(l.lane.leases.Len()-1, "")
	}
	return l
}

// SetCapacity sets a worker's slots. With none, which is how every worker
// begins, its leases wait; those that hold a slot keep it.
func (s *Scheduler) SetCapacity(place string, slots int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if slots > 0 {
		s.capacity[place] = slots
	} else {
		delete(s.capacity, place)
	}
	s.settle()
	s.explainAll(func(ln *lane) bool { return ln.pool.key.place == place })
}

// SetGroupLimit changes the limit of a group that has leases. Those that are busy stay so.
func (s *Scheduler) SetGroupLimit(name string, limit int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if g := s.groups[name]; g != nil {
		g.limit = limit
		s.reopen(g)
		s.settle()
		s.explainAll(func(ln *lane) bool { return ln.group == g })
	}
}

// Stats returns the current counts.
func (s *Scheduler) Stats() Stats {
	s.mu.Lock()
	defer s.mu.Unlock()
	stats := Stats{Max: s.max, Held: s.load.all, Idle: s.idle.Len() + s.pinned.Len(), Used: s.load.clone().places}
	for _, p := range s.pools {
		stats.Waiting += p.waiting
	}
	return stats
}

// settle grants what can be granted, asks for the idle slots that are still
// needed, and tells those next in line if their reason for waiting has changed.
func (s *Scheduler) settle() {
	for ln := s.nextLane(); ln != nil; ln = s.nextLane() {
		s.grant(ln)
	}
	s.revoke()
	for _, p := range s.pools {
		s.explainFront(p)
	}
}
