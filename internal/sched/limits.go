package sched

import (
	"container/list"
	"maps"
)

// load counts the slots that are held.
type load struct {
	all, batch int
	places     map[string]int
}

func (d *load) add(key poolKey, n int) {
	d.all += n
	if key.batch {
		d.batch += n
	}
	d.places[key.place] += n
	if d.places[key.place] == 0 {
		delete(d.places, key.place)
	}
}

func (d *load) clone() load {
	return load{all: d.all, batch: d.batch, places: maps.Clone(d.places)}
}

// shortage says which limits keep a pool's next lease from a slot.
type shortage struct{ all, batch, place bool }

func (h shortage) any() bool { return h != shortage{} }

// relievedBy reports whether a slot given up in one pool is of use to another.
func (h shortage) relievedBy(from, to poolKey) bool {
	return (!h.place || from.place == to.place) && (!h.batch || from.batch)
}

func (s *Scheduler) shortage(d *load, key poolKey) shortage {
	return shortage{
		all:   d.all >= s.max,
		batch: key.batch && d.batch >= max(s.max-1, 1),
		place: key.place != "" && d.places[key.place] >= s.capacity[key.place],
	}
}

// closed reports whether a place is a worker that takes no work.
func (s *Scheduler) closed(place string) bool { return place != "" && s.capacity[place] == 0 }

// group limits how many of its leases are busy.
type group struct {
	limit, busy, members int
	blocked              list.List // of *Lease: they hold a slot, so they go first
	parked               list.List // of *lane, out of their rings until there is room
}

// full reports whether the group could take no more after planned others.
// A lease without a group has a nil one, which is never full.
func (g *group) full(planned int) bool {
	return g != nil && g.limit > 0 && g.busy+planned >= g.limit
}

func (s *Scheduler) join(claim Claim) *group {
	if claim.Group == "" {
		return nil
	}
	g := s.groups[claim.Group]
	if g == nil {
		g = &group{}
		s.groups[claim.Group] = g
	}
	g.limit = claim.GroupLimit
	g.members++
	return g
}

func (s *Scheduler) leave(l *Lease) {
	if l.group == nil {
		return
	}
	l.group.members--
	if l.group.members == 0 {
		delete(s.groups, l.claim.Group)
	}
}

// reopen lets a group use the room that it has.
func (s *Scheduler) reopen(g *group) {
	if g == nil {
		return
	}
	for !g.full(0) && g.blocked.Len() > 0 {
		g.blocked.Front().Value.(*Lease).become(busy)
	}
	for !g.full(0) && g.parked.Len() > 0 {
		s.toBack(g.parked.Front().Value.(*lane))
	}
}
