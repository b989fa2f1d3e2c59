package sched

import (
	"cmp"
	"container/list"
	"slices"
)

// A pool holds the waiting leases that face the same limits, so that one check
// rules all of them in or out.
type pool struct {
	key     poolKey
	lanes   map[laneKey]*lane
	ring    list.List // of *lane, in the order of their turns
	waiting int
	// explained is the front of the queue, with how many were ahead of each in its lane.
	explained map[*Lease]int
}

type poolKey struct {
	place string
	batch bool
}

// A lane is one owner's waiting leases in a pool, oldest first.
type lane struct {
	key    laneKey
	pool   *pool
	group  *group
	leases list.List
	turn   uint64
	link   link // into the pool's ring, or the group's parked lanes
}

type laneKey struct{ owner, group string }

// link is a value's place in at most one list.
type link struct {
	list    *list.List
	element *list.Element
}

func (k *link) remove() {
	if k.list != nil {
		k.list.Remove(k.element)
	}
	*k = link{}
}

func (k *link) moveTo(to *list.List, value any) {
	k.remove()
	*k = link{to, to.PushBack(value)}
}

func (s *Scheduler) enqueue(l *Lease) {
	p := s.pools[l.pool()]
	if p == nil {
		p = &pool{key: l.pool(), lanes: map[laneKey]*lane{}}
		s.pools[p.key] = p
	}
	key := laneKey{l.claim.Owner, l.claim.Group}
	ln := p.lanes[key]
	if ln == nil {
		ln = &lane{key: key, pool: p, group: l.group}
		p.lanes[key] = ln
		s.toBack(ln)
	}
	l.lane = ln
	l.link.moveTo(&ln.leases, l)
	p.waiting++
}

func (s *Scheduler) dequeue(l *Lease) {
	ln, p := l.lane, l.lane.pool
	l.lane = nil
	l.link.remove()
	p.waiting--
	if ln.leases.Len() == 0 {
		ln.link.remove()
		delete(p.lanes, ln.key)
	}
	if len(p.lanes) == 0 {
		delete(s.pools, p.key)
	}
}

func (s *Scheduler) toBack(ln *lane) {
	s.turns++
	ln.turn = s.turns
	ln.link.moveTo(&ln.pool.ring, ln)
}

// front returns the lane whose turn it is, parking those whose group is full.
func (p *pool) front() *lane {
	for p.ring.Len() > 0 {
		ln := p.ring.Front().Value.(*lane)
		if !ln.group.full(0) {
			return ln
		}
		ln.link.moveTo(&ln.group.parked, ln)
	}
	return nil
}

// nextLane returns the lane that has waited longest among those with room.
func (s *Scheduler) nextLane() *lane {
	var next *lane
	for key, p := range s.pools {
		ln := p.front()
		if ln != nil && !s.shortage(&s.load, key).any() && (next == nil || ln.turn < next.turn) {
			next = ln
		}
	}
	return next
}

func (s *Scheduler) grant(ln *lane) {
	l := ln.leases.Front().Value.(*Lease)
	s.toBack(ln)
	s.load.add(l.pool(), 1)
	l.become(busy)
}

// fronts returns each pool's front lane, in the order of their turns.
func (s *Scheduler) fronts() []*lane {
	var lanes []*lane
	for _, p := range s.pools {
		if ln := p.front(); ln != nil {
			lanes = append(lanes, ln)
		}
	}
	slices.SortFunc(lanes, func(a, b *lane) int { return cmp.Compare(a.turn, b.turn) })
	return lanes
}
