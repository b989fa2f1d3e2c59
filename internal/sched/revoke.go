package sched

import "slices"

// plan works out which idle leases must go, by seating the waiting ones in a
// copy of the load. It stops when the idle leases run out.
type plan struct {
	sched   *Scheduler
	load    load
	seated  map[*group]int
	spare   []*Lease
	victims map[*Lease]bool
}

// revoke asks for as many idle slots as the waiting leases can use, and
// withdraws the requests that are no longer needed.
func (s *Scheduler) revoke() {
	victims := s.victims()
	for l := range s.revoked {
		if !victims[l] {
			l.signal()
		}
	}
	for l := range victims {
		if !s.revoked[l] {
			l.signal()
		}
	}
	s.revoked = victims
}

func (s *Scheduler) victims() map[*Lease]bool {
	fronts := s.fronts()
	if len(fronts) == 0 || s.idle.Len() == 0 {
		return nil
	}
	p := plan{sched: s, load: s.load.clone(), seated: map[*group]int{}, victims: map[*Lease]bool{}}
	for e := s.idle.Front(); e != nil; e = e.Next() {
		p.spare = append(p.spare, e.Value.(*Lease))
	}
	for _, front := range fronts {
		if !s.closed(front.pool.key.place) {
			p.seatPool(front.pool)
		}
	}
	return p.victims
}

func (p *plan) seatPool(from *pool) {
	for e := from.ring.Front(); e != nil; e = e.Next() {
		ln := e.Value.(*lane)
		for n := ln.leases.Len(); n > 0 && !ln.group.full(p.seated[ln.group]); n-- {
			if !p.seat(from.key) {
				return
			}
			p.seated[ln.group]++
		}
	}
}

func (p *plan) seat(key poolKey) bool {
	for {
		short := p.sched.shortage(&p.load, key)
		if !short.any() {
			p.load.add(key, 1)
			return true
		}
		i := slices.IndexFunc(p.spare, func(l *Lease) bool { return short.relievedBy(l.pool(), key) })
		if i < 0 {
			return false
		}
		p.victims[p.spare[i]] = true
		p.load.add(p.spare[i].pool(), -1)
		p.spare = slices.Delete(p.spare, i, i+1)
	}
}
