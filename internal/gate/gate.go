// Package gate says whether a block's next turn may begin. The owners of
// sessions and of runs both ask it, so that what holds a turn back is
// written once. It changes nothing: acting on the answer is the owner's job.
package gate

import (
	"fmt"
	"time"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/limits"
	"github.com/belay/belay/internal/usage"
)

// Decision is what to do about a block's next turn.
type Decision int

// The decisions.
const (
	Go     Decision = iota // as soon as there is a slot
	Wait                   // holding no slot
	Refuse                 // it ends at once, with no process
)

// Verdict is a decision with its grounds.
type Verdict struct {
	Decision Decision
	// Reason says why to wait and, if that is known, until when.
	Reason *event.Reason
	// Limit is the usage limit to wait for, if it is one.
	Limit *limits.Limit
	// Result is that of a turn which is refused.
	Result event.Result
}

// Limited reports whether the wait is for a usage limit.
func (v Verdict) Limited() bool { return v.Limit != nil }

// Check returns the verdict on a block's next turn, now.
func Check(r db.Reader, b *blocks.Block) (Verdict, error) {
	verdict, err := CheckDespiteLimit(r, b)
	if err != nil || verdict.Decision == Refuse || b.Private.Stopping || b.InTurn() {
		return verdict, err
	}
	limit, err := limitOver(r, b)
	if err != nil || limit == nil {
		return verdict, err
	}
	return Verdict{Decision: Wait, Reason: new(limit.Reason()), Limit: limit}, nil
}

// limitOver returns the usage limit that a block must wait for, or nil.
func limitOver(r db.Reader, b *blocks.Block) (*limits.Limit, error) {
	limit, err := limits.Over(r, b)
	if err != nil || limit == nil {
		return nil, err
	}
	if asked := b.Private.AskedAt; b.Kind == blocks.Session && asked != nil && !asked.Before(limit.FirstMet) {
		return nil, nil // the person may have bought more
	}
	if hasPass, err := limit.HasPass(r, b.ID); err != nil || hasPass {
		return nil, err
	}
	return limit, nil
}

// CheckDespiteLimit is Check for a turn that is tried whatever usage limit its account has met.
func CheckDespiteLimit(r db.Reader, b *blocks.Block) (Verdict, error) {
	if b.Private.Stopping {
		return wait(&event.Reason{Code: event.ReasonStopping, Message: "It is being stopped"}), nil
	}
	if b.Private.Rewinding {
		return wait(&event.Reason{Code: event.ReasonRewinding, Message: "It is being rewound"}), nil
	}
	if b.InTurn() {
		return Verdict{Decision: Go}, nil // a turn that goes on in a new process has already passed
	}
	capped, err := usage.CapReached(r, b)
	if err != nil {
		return Verdict{}, fmt.Errorf("check the cost caps over block %s: %w", b.ID, err)
	}
	pause := b.Private.Waiting
	switch {
	case capped != nil:
		return Verdict{Decision: Refuse, Result: usage.OverBudget(capped)}, nil
	case pause != nil && pause.Until != nil && pause.Until.After(time.Now()):
		return wait(pause), nil
	default:
		return Verdict{Decision: Go}, nil
	}
}

func wait(why *event.Reason) Verdict { return Verdict{Decision: Wait, Reason: why} }
