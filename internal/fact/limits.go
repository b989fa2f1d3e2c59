package fact

import (
	"time"

	"github.com/belay/belay/internal/event"
)

// Usage limits. Where a batch waits as a whole, a fact's BlockID is empty.
type (
	// ModelAnswered comes once in a turn, at the first sign that the model has accepted a call.
	ModelAnswered struct{ Block }
	// LimitMet follows a turn that a usage limit ended.
	LimitMet struct {
		Block
		Agent string `json:"agent"`
		// Until is the reset, if the agent named one.
		Until *time.Time `json:"until"`
	}
	// LimitGivenUp says that a session or a run which was to go on after a limit no longer will, and needs a person.
	LimitGivenUp struct {
		Block
		Reason event.Reason `json:"reason"`
	}
	// HeldByLimit says that a session has begun to wait for a limit, or now waits in another way.
	HeldByLimit struct{ Block }
	// LimitWaitChanged gives a waiting batch its new reason.
	LimitWaitChanged struct {
		Block
		Reason event.Reason `json:"reason"`
		// Overdue says that the limit has outlasted all the tries that a session gets.
		Overdue bool `json:"overdue"`
	}
	// BatchOverdue follows each pause of a batch whose limit is Overdue.
	BatchOverdue struct{ Batch }
	// LimitWaitEnded says that a waiting run or batch may go on.
	LimitWaitEnded struct{ Block }
)
