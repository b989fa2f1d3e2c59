package oneshot

import (
	"context"

	"github.com/belay/belay/internal/placement"
	"github.com/belay/belay/internal/runspec"
	"github.com/belay/belay/internal/workspace"
)

// Rehearsal finds out whether runs could start, and starts none. It looks at each directory
// and each working tree's source only once, however else the runs differ, since that takes git.
type Rehearsal struct {
	m        *Manager
	places   map[Place]Place // what was asked for, and what that came to
	trees    map[plannedTree]bool
	branches map[Place]workspace.BranchNames
}

// Place is which agent works where.
type Place struct{ Agent, Worker, Cwd string }

type plannedTree struct {
	worker string
	placement.Attempt
}

// Rehearse returns a Rehearsal for one request. It would miss any later change to a directory.
func (m *Manager) Rehearse() *Rehearsal {
	return &Rehearsal{m: m, places: map[Place]Place{}, trees: map[plannedTree]bool{}, branches: map[Place]workspace.BranchNames{}}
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
	if err := r.checkTree(ctx, d, AttemptOf(spec)); err != nil || spec.Branch == "" {
		return place, err
	}
	return place, r.checkBranch(ctx, d, spec.Branch)
}

func (r *Rehearsal) checkTree(ctx context.Context, d *placement.Draft, attempt placement.Attempt) (err error) {
	attempt.Setup, attempt.Branch = "", ""
	tree := plannedTree{d.Worker, attempt}
	if !r.trees[tree] {
		err = r.m.placer.CheckAttempt(ctx, d, attempt)
		r.trees[tree] = err == nil
	}
	return err
}

func (r *Rehearsal) checkBranch(ctx context.Context, d *placement.Draft, name string) (err error) {
	where := Place{Worker: d.Worker, Cwd: d.Cwd}
	taken, known := r.branches[where]
	if !known {
		if taken, err = r.m.placer.BranchNames(ctx, d); err != nil {
			return err
		}
		r.branches[where] = taken
	}
	return taken.CheckNew(name)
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
