package blocks

import (
	"slices"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/fact"
)

// Facts returns the bus on which changes to blocks are published.
func (s *Store) Facts() *fact.Bus { return &s.facts }

// Ref names the block in a fact.
func (b *Block) Ref() fact.Block {
	ref := fact.Block{BlockID: b.ID, Worker: b.Worker}
	if b.ParentID != nil {
		ref.ParentID = *b.ParentID
	}
	if b.BatchID != nil {
		ref.BatchID = *b.BatchID
	}
	return ref
}

// Emit has a fact published once the update under way has written the block.
func (b *Block) Emit(f fact.Fact) { b.emitted = append(b.emitted, f) }

// outline is the derived values of a block whose change is a fact, whatever brought it about.
type outline struct {
	name              string
	mode              agent.Mode
	standing          fact.Standing
	queued, pending   int
	hasWork, stopping bool
	rewinding         bool
}

func (b *Block) outline() outline {
	return outline{
		name: b.Name, mode: b.PermissionMode, standing: b.Standing(), queued: b.Private.QueuedMessages, pending: b.Pending,
		hasWork: b.HasWork(), stopping: b.Private.Stopping, rewinding: b.Private.Rewinding,
	}
}

// takeFacts returns the facts of an update: those that follow from it, and then those that it emitted.
func (b *Block) takeFacts(was outline) (facts []fact.Fact) {
	is := b.outline()
	if is.name != was.name {
		facts = append(facts, fact.Renamed{Block: b.Ref()})
	}
	cameToRest := was.hasWork && !is.hasWork && b.Private.Process != ""
	gateOpened := was.stopping && !is.stopping || was.rewinding && !is.rewinding
	if b.Kind == Session && (is.queued != was.queued || is.mode != was.mode || cameToRest || gateOpened) {
		facts = append(facts, fact.WorkChanged{Block: b.Ref()})
	}
	if b.ParentID != nil && is.standing != was.standing {
		facts = append(facts, fact.StandingChanged{Block: b.Ref(), Was: was.standing, Is: is.standing, Cause: b.cause(was)})
	}
	facts = append(facts, b.emitted...)
	if b.ParentID == nil && was.hasWork && !is.hasWork {
		facts = append(facts, fact.CameToRest{Block: b.Ref(), Cause: b.cause(was)})
	}
	b.emitted = nil
	return facts
}

func (b *Block) cause(was outline) fact.Cause {
	turnEnded := slices.ContainsFunc(b.emitted, func(f fact.Fact) bool {
		_, ended := f.(fact.TurnEnded)
		return ended
	})
	switch {
	case was.stopping || b.Private.Stopping:
		return fact.ByStop
	case was.pending > 0 && b.Pending == 0 && !turnEnded:
		return fact.ByWithdrawal
	default:
		return fact.ByWork
	}
}

func (b *Block) creationFacts() []fact.Fact {
	facts := []fact.Fact{fact.Created{Block: b.Ref()}}
	if b.Kind == Session && b.Private.QueuedMessages > 0 {
		facts = append(facts, fact.WorkChanged{Block: b.Ref()})
	}
	return facts
}

func (b *Block) deletionFacts() (facts []fact.Fact) {
	if b.ParentID != nil {
		facts = append(facts, fact.StandingChanged{Block: b.Ref(), Was: b.Standing(), Cause: fact.ByDeletion})
	}
	if b.Private.Process != "" {
		facts = append(facts, fact.ProcessEnded{Block: b.Ref(), ProcessID: b.Private.Process})
	}
	if b.Private.HasAttachments {
		facts = append(facts, fact.AttachmentsReleased{Block: b.Ref(), Dir: b.AttachmentsDir()})
	}
	return append(facts, fact.Deleted{Block: b.Ref()})
}
