package blocks

import (
	"time"

	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/fact"
)

// derive sets everything that follows from Private.
func (b *Block) derive(now time.Time) {
	b.dropWhatIsOver()
	p := &b.Private
	p.Format = privateFormat
	b.State = b.state()
	b.Pending = p.QueuedMessages + p.HeldMessages + p.ScheduledMessages
	b.Reason = b.reason()
	b.Limited = b.limited()
	b.Attention = b.needsPerson()

	switch busy := b.HasWork(); {
	case busy && b.BusySince == nil:
		b.BusySince = &now
	case !busy && b.BusySince != nil:
		b.BusySince, b.SettledAt = nil, &now
	}
	b.fillLists()
}

// fillLists keeps a list from being shown as null.
func (b *Block) fillLists() {
	b.Requests, b.Todos, b.Tasks = orEmpty(b.Requests), orEmpty(b.Todos), orEmpty(b.Tasks)
}

func orEmpty[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}

// dropWhatIsOver forgets the obstacles that have nothing left to hold up.
func (b *Block) dropWhatIsOver() {
	p := &b.Private
	if p.Cut != nil && (p.Cut.Capped || p.Cut.Setup != "") && p.HeldMessages == 0 {
		p.Cut = nil
	}
	p.dropLimitIfOver()
	if p.QueuedMessages == 0 {
		p.Waiting = nil
	}
	if !b.HasWork() {
		p.Delay = nil
	}
}

// HasWork reports whether anything is under way in the block or below it, or could
// begin now. A block without work is settled, or waits for a scheduled message.
func (b *Block) HasWork() bool {
	p := &b.Private
	if p.Finished {
		return false
	}
	return b.Kind == Run || p.Turn != nil || len(b.Requests)+p.QueuedMessages+p.Background+p.BusyChildren > 0
}

func (b *Block) state() State {
	p := &b.Private
	switch {
	case p.Finished:
		return Done
	case len(b.Requests) > 0:
		return NeedsInput
	case p.Turn != nil, b.Kind == Run && p.Process != "", p.Assessing != nil:
		return Running
	case b.Kind == Run:
		return Queued
	case p.QueuedMessages > 0 && (p.Process == "" || p.Waiting != nil):
		return Queued
	case p.QueuedMessages > 0:
		return Running
	case p.Background > 0 || p.BusyChildren > 0:
		return Waiting
	case b.AwaitsReset():
		return Queued
	case p.LimitedChildren > 0:
		return Waiting
	case p.ScheduledMessages > 0:
		return Queued
	default:
		return Idle
	}
}

func (b *Block) reason() *event.Reason {
	p := &b.Private
	switch {
	case p.Finished:
		return nil
	case p.Delay != nil:
		return p.Delay
	case p.Assessing != nil:
		return &event.Reason{Code: event.ReasonChecking, Message: "The agent has ended, and its work is being checked"}
	case p.Turn != nil && p.Lost != nil && p.Lost.Rejected:
		return &event.Reason{Code: event.ReasonReconnecting, Message: "The agent could not find this conversation. Belay is getting it back."}
	case p.Rewinding:
		return &event.Reason{Code: event.ReasonRewinding, Message: "It is being rewound"}
	case p.Waiting != nil:
		return p.Waiting
	case b.HeldByLimit() && (p.HeldMessages > 0 || p.Cut.GoesOn || p.Cut.GaveUp):
		return p.Limit
	case p.Cut != nil && p.Cut.Setup != "":
		return &event.Reason{Code: event.CodeSetupFailed, Message: p.Cut.Setup}
	case p.LimitedChildren > 0 && !b.HasWork():
		return &event.Reason{Code: event.ReasonRateLimited, Message: "Its subagents wait for a usage limit to lift"}
	case p.ScheduledMessages > 0 && !b.HasWork():
		return &event.Reason{Code: event.ReasonScheduled, Message: "Its next message waits for its time", Until: p.NextScheduled}
	default:
		return nil
	}
}

func (b *Block) needsPerson() bool {
	treeIsStuck := b.ParentID == nil && b.Private.NeedyChildren > 0 && !b.HasWork()
	return b.AwaitsPerson() || treeIsStuck || b.hasUnseenFailure() ||
		b.HasReason(event.ReasonStalled) || b.Meta.Flag(MetaInterrupted) || b.Meta.Flag(MetaResumeFailed)
}

// hasUnseenFailure leaves out what is reported elsewhere: a subagent's failure
// goes to its lead, a judge's to its run, and an interrupted session has its banner.
func (b *Block) hasUnseenFailure() bool {
	atRest := b.State.Settled() || b.HasReason(event.ReasonScheduled)
	if b.Result == nil || !atRest || b.ParentID != nil || b.IsJudge() || b.Meta.Flag(MetaResultDismissed) {
		return false
	}
	status := b.Result.Status
	return status == event.StatusError || status == event.StatusTimeout || status == event.StatusInterrupted && b.Kind == Run
}

// Standing returns how far the block has come with its work, that of its subtree included.
func (b *Block) Standing() fact.Standing {
	p := &b.Private
	s := fact.Standing{Busy: b.HasWork() || p.Stopping, Needy: b.AwaitsPerson() || p.NeedyChildren > 0, Reserved: 1}
	s.Cut = !s.Busy && (p.Cut != nil || p.CutChildren > 0)
	s.AwaitsReset = b.AwaitsReset() || p.LimitedChildren > 0
	if b.Subagents != nil {
		s.Reserved += b.Subagents.MaxTotal
	}
	return s
}
