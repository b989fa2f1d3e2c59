package persistent

import (
	"slices"
	"time"
)

// state is where a session stands with its slot and its process. docs/architecture.md draws the diagram.
type state string

const (
	dormant    state = "dormant"    // no process, and nothing that may start
	queued     state = "queued"     // no process; a turn waits for a slot
	starting   state = "starting"   // a turn is being prepared and a process launched, in the background
	working    state = "working"    // the agent is in a turn
	cancelling state = "cancelling" // it has been asked to end that turn
	resting    state = "resting"    // it is between turns
	preparing  state = "preparing"  // its next turn is being prepared, in the background
	ending     state = "ending"     // it has been told to exit
	exited     state = "exited"     // it is gone, which is yet to be stored
	detached   state = "detached"   // it has been left to the next server
)

// moves lists where each state can lead.
var moves = map[state][]state{
	dormant:    {queued, starting, working, cancelling, resting, ending}, // the last four by attaching
	queued:     {dormant, starting},
	starting:   {dormant, working, resting, ending},
	working:    {cancelling, resting, ending, exited, detached},
	cancelling: {working, resting, ending, exited, detached},
	resting:    {preparing, working, ending, exited, detached},
	preparing:  {working, cancelling, resting, ending, exited},
	ending:     {exited, detached},
	exited:     {dormant},
}

// move is the only way in which an owner's state changes.
func (o *owner) move(to state) {
	if to == o.state {
		return
	}
	entry := o.env.Log.Debug()
	if !slices.Contains(moves[o.state], to) {
		entry = o.env.Log.Error().Bool("unexpected", true)
	}
	entry.Str("block", o.id).Str("from", string(o.state)).Str("to", string(to)).Msg("session moved")
	o.state, o.since = to, time.Now()
}

// followProcess makes the move that the process's own doing calls for: an agent can begin a turn, end one, or exit, unasked.
func (o *owner) followProcess() {
	switch {
	case o.pump.Exited():
		o.move(exited)
	case o.pump.Ending():
		o.move(ending)
	case o.pump.InTurn() && o.pump.Cancelling():
		o.move(cancelling)
	case o.pump.Stopped(): // its turn had to be cancelled first
		o.terminate(stopped())
	case o.pump.InTurn():
		o.move(working)
	default:
		o.move(resting)
	}
}
