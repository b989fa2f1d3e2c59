package batches

import (
	"fmt"
	"time"

	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/usage"
	"github.com/belay/belay/internal/wake"
)

// BatchState is what a batch is doing.
type BatchState string

// The states of a batch. A paused one starts nothing, and lets its running items end.
const (
	BatchRunning BatchState = "running"
	BatchPaused  BatchState = "paused"
	BatchDone    BatchState = "done"
)

// The status of an item is one of these, or else that of its result.
const (
	itemQueued  = "queued"
	itemRunning = "running"
)

// Why a batch is paused, besides the code of an item's failure.
const (
	reasonPaused     = "paused"
	reasonDamaged    = "damaged"
	reasonCancelling = "cancelling"
)

// How long a rate limit pauses a batch when the agent names no time.
const (
	firstPause = 30 * time.Second
	maxPause   = 15 * time.Minute
)

// Batch is many runs, started a few at a time.
type Batch struct {
	ID          string        `json:"id"`
	Name        string        `json:"name"`
	State       BatchState    `json:"state" enum:"running,paused,done"`
	Reason      *event.Reason `json:"reason" doc:"Why it is paused, or waits for a slot. With until, it goes on by itself."`
	Total       int           `json:"total" doc:"Its trials: each item, in each arm, for each repeat."`
	Arms        []string      `json:"arms,omitempty" doc:"Their names, if it was given arms or repeats."`
	Repeats     int           `json:"repeats,omitempty"`
	Graded      bool          `json:"graded,omitempty" doc:"Some of its trials have checks."`
	Counts      Counts        `json:"counts"`
	Denied      int           `json:"denied,omitempty" doc:"How many of the ok items were refused a call, with nobody to ask."`
	Concurrency int           `json:"concurrency"`
	MaxCostUSD  *float64      `json:"max_cost_usd"`
	Usage       event.Usage   `json:"usage"`
	CreatedAt   time.Time     `json:"created_at"`

	// limitsMet counts the rate limits since an item last succeeded.
	limitsMet int
}

// Counts is a batch's items by status.
type Counts struct {
	Queued      int `json:"queued"`
	Running     int `json:"running"`
	OK          int `json:"ok"`
	Error       int `json:"error"`
	Timeout     int `json:"timeout"`
	Cancelled   int `json:"cancelled"`
	Interrupted int `json:"interrupted"`
}

func (c *Counts) of(status string) *int {
	switch event.Status(status) {
	case itemQueued:
		return &c.Queued
	case itemRunning:
		return &c.Running
	case event.StatusOK:
		return &c.OK
	case event.StatusTimeout:
		return &c.Timeout
	case event.StatusCancelled:
		return &c.Cancelled
	case event.StatusInterrupted:
		return &c.Interrupted
	default:
		return &c.Error
	}
}

func (c *Counts) move(from, to string) {
	*c.of(from)--
	*c.of(to)++
}

// NeedsPerson reports whether the batch will not go on by itself.
func (b *Batch) NeedsPerson() bool { return b.halted() && !b.cancelling() }

// halted reports whether the batch is paused with no time to go on.
func (b *Batch) halted() bool { return b.State == BatchPaused && b.Reason.Until == nil }

func (b *Batch) cancelling() bool { return b.State == BatchPaused && b.Reason.Code == reasonCancelling }

// derive keeps the state true to the counts and the cap.
func (b *Batch) derive() {
	if b.State == BatchDone || b.State == BatchPaused && b.Reason.Code == event.CodeBudget {
		b.resume()
	}
	switch {
	case b.Counts.Queued+b.Counts.Running == 0:
		b.State, b.Reason = BatchDone, nil
	case b.Counts.Queued > 0 && usage.Reached(b.MaxCostUSD, b.Usage) && !b.halted():
		b.pause(event.CodeBudget, fmt.Sprintf("The batch has spent $%g of its max_cost_usd of $%g. Raise that to go on.", b.Usage.Cost(), *b.MaxCostUSD))
	}
}

func (b *Batch) resume() { b.State, b.Reason = BatchRunning, nil }

func (b *Batch) pause(code, message string) {
	b.State, b.Reason = BatchPaused, &event.Reason{Code: code, Message: message}
}

// pauseUntil pauses until the later of two times, and never shortens a pause.
func (b *Batch) pauseUntil(why event.Reason, least time.Time) {
	if why.Until == nil || why.Until.Before(least) {
		why.Until = &least
	}
	if b.State != BatchPaused || b.Reason.Until != nil && b.Reason.Until.Before(*why.Until) {
		b.State, b.Reason = BatchPaused, &why
	}
}

// pauseFor pauses the batch for an obstacle that ended one of its items.
func (b *Batch) pauseFor(obstacle event.Reason) {
	now := db.Now()
	switch {
	case b.halted():
	case obstacle.Code != event.CodeRateLimited:
		b.pause(obstacle.Code, obstacle.Message)
	case obstacle.Until != nil && obstacle.Until.After(now):
		b.pauseUntil(obstacle, now.Add(time.Second))
	default:
		if b.State != BatchPaused || b.limitsMet == 0 { // items that fail together count once
			b.limitsMet++
		}
		b.pauseUntil(obstacle, now.Add(wake.Backoff(firstPause, maxPause, b.limitsMet)))
	}
}
