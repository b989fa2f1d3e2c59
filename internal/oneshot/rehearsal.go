package oneshot

import (
	"context"

	"github.com/belay/belay/internal/placement"
	"github.com/belay/belay/internal/runspec"
)

// Rehearsal finds out whether runs could start, and starts none. It looks at each directory
// and each working tree's source only once, however else the runs differ, since that takes git.
type Rehearsal struct {
	m      *Manager
	places map[Place]Place // what was asked for, and what that came to
	trees  map[plannedTree]bool
}

// Place is which agent works where.
type Place struct{ Agent, Worker, Cwd string }

type plannedTree struct {
	worker string
	placement.Attempt
}

// Rehearse returns a Rehearsal for one request. It would miss any later change to a directory.
func (m *Manager) Rehearse() *Rehearsal {
	return &Rehearsal{m: m, places: map[Place]Place{}, trees: map[plannedTree]bool{}}
}

// Try refuses a spec that could not start, and otherwise says where it would.
func (r *Rehearsal) Try(ctx context.Context, spec runspec.Spec) (Place, error) {
	place, err := r.find(ctx, Place{spec.Agent, spec.Worker, spec.Cwd})
	if err != nil {
		return place, err
	}
	spec.Agent, spec.Worker, spec.Cwd = place.Agent, place.Worker, place.Cwd
	d := Unchecked(spec)
	if err := r.m.checkSettings(ctx, d, spec); err != nil {
		return place, err
	}
	spec.Setup = ""
	tree := plannedTree{place.Worker, AttemptOf(spec)}
	if !r.trees[tree] {
		err = r.m.placer.CheckAttempt(ctx, d, tree.Attempt)
		r.trees[tree] = err == nil
	}
	return place, err
}

func (r *Rehearsal) find(ctx context.Context, asked Place) (Place, error) {
	if found, known := r.places[asked]; known {
		return found, nil
	}
	d, err := r.m.placer.Place(ctx, requestOf(runspec.Spec{Agent: asked.Agent, Worker: asked.Worker, Cwd: asked.Cwd}))
	if err != nil {
		return Place{}, err
	}
	r.places[asked] = Place{d.Agent, d.Worker, d.Cwd}
	return r.places[asked], nil
}
