package sched

import "fmt"

// frontOfQueue is how many of a pool's waiting leases have a reason that follows every change.
// The others keep theirs until they get there: a new reason is a write, and a slot changes hands often.
const frontOfQueue = 16

// explainFront brings up to date the reasons at the front of a pool, and of the leases that have just left it.
func (s *Scheduler) explainFront(p *pool) {
	front := map[*Lease]int{}
	for e := p.ring.Front(); e != nil && len(front) < frontOfQueue; e = e.Next() {
		ln := e.Value.(*lane)
		for ahead, each := 0, ln.leases.Front(); each != nil && len(front) < frontOfQueue; ahead, each = ahead+1, each.Next() {
			front[each.Value.(*Lease)] = ahead
		}
	}
	for l, ahead := range p.explained {
		if _, stays := front[l]; !stays && l.phase == waiting {
			l.explain(ahead, "")
		}
	}
	pin := s.pinOver(p.key)
	for l, ahead := range front {
		l.explain(ahead, pin)
	}
	p.explained = front
}

// explainAll follows a change to a limit, for the lanes that it concerns.
func (s *Scheduler) explainAll(concerned func(*lane) bool) {
	for _, p := range s.pools {
		for _, ln := range p.lanes {
			if !concerned(ln) {
				continue
			}
			for ahead, each := 0, ln.leases.Front(); each != nil; ahead, each = ahead+1, each.Next() {
				each.Value.(*Lease).explain(ahead, "")
			}
		}
		s.explainFront(p)
	}
}

// explain says why a lease waits, with so many ahead of it in its lane. One that its
// group would hold back anyway is told that, which stays true while slots come and go.
func (l *Lease) explain(ahead int, pin string) {
	var why string
	switch s := l.sched; {
	case s.closed(l.claim.Place):
		why = fmt.Sprintf("Waiting for worker %q, which is offline or draining", l.claim.Place)
	case l.group.full(ahead):
		why = l.group.obstacle()
	default:
		why = s.obstacle(l.pool()) + pin
	}
	if why != l.why {
		l.why = why
		l.signal()
	}
}

func (g *group) obstacle() string {
	return fmt.Sprintf("Waiting for its turn: its tree runs at most %d at once", g.limit)
}

// obstacle explains the shortage of a pool that has one.
func (s *Scheduler) obstacle(key poolKey) string {
	switch short := s.shortage(&s.load, key); {
	case short.place:
		return fmt.Sprintf("Waiting for a slot: worker %q is full (%d in use)", key.place, s.capacity[key.place])
	case short.batch && s.max > 1:
		return fmt.Sprintf("Waiting for a slot: batches may use %d of the %d that --max-agents allows", s.max-1, s.max)
	default:
		return fmt.Sprintf("Waiting for a slot: %d in use, the most that --max-agents allows", s.max)
	}
}

// pinOver names a pinned lease whose slot a pool could use, as the end of a reason, or returns "".
func (s *Scheduler) pinOver(key poolKey) string {
	short := s.shortage(&s.load, key)
	for e := s.pinned.Front(); e != nil; e = e.Next() {
		if l := e.Value.(*Lease); short.relievedBy(l.pool(), key) {
			return fmt.Sprintf("; %q %s", l.claim.Name, l.pin)
		}
	}
	return ""
}
