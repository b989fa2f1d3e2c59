package core

import (
	"github.com/belay/belay/internal/comments"
	"github.com/belay/belay/internal/fact"
	"github.com/belay/belay/internal/limits"
	"github.com/belay/belay/internal/turnfiles"
)

// subscribe lists everything that follows from a fact. The handlers of one fact run in this order.
func (c *Core) subscribe() {
	facts := c.Env.Blocks.Facts()

	fact.Handle(facts, c.Trees.OnCreated)
	fact.Handle(facts, c.Workers.OnCreated)
	fact.Handle(facts, c.Trees.OnRenamed)
	fact.Handle(facts, c.Trees.OnDeleted)
	fact.Handle(facts, c.Runs.OnDeleted)
	fact.Handle(facts, comments.OnDeleted)
	fact.Handle(facts, limits.OnDeleted)
	fact.Handle(facts, c.Snapshots.OnDeleted)
	fact.Handle(facts, turnfiles.OnTurnsPurged)

	fact.Handle(facts, c.Sessions.OnWorkChanged)
	fact.Handle(facts, c.Sessions.OnMessageScheduled)
	fact.Handle(facts, c.Metrics.OnRequestOpened)
	fact.Handle(facts, c.Batches.OnDelayed)
	fact.Handle(facts, c.Runs.OnSpendSeen)
	fact.Handle(facts, c.Limits.OnTurnEnded)
	fact.Handle(facts, c.Sessions.OnAgentBeganTurn)
	fact.Handle(facts, c.Snapshots.OnAgentBeganTurn)
	fact.Handle(facts, c.Snapshots.OnTurnEnded)
	fact.Handle(facts, c.Trees.OnTurnEnded)
	fact.Handle(facts, c.Batches.OnTurnEnded)
	fact.Handle(facts, c.Metrics.OnTurnEnded)
	fact.Handle(facts, c.Review.OnTurnEnded)
	fact.Handle(facts, c.Review.OnFilesRewound)
	fact.Handle(facts, c.Workers.OnProcessEnded)

	fact.Handle(facts, c.Sessions.OnGuardsChanged)
	fact.Handle(facts, c.Trees.OnStandingChanged)

	fact.Handle(facts, c.Limits.OnModelAnswered)
	fact.Handle(facts, c.Limits.OnHeldByLimit)
	fact.Handle(facts, c.Batches.OnLimitWaitChanged)
	fact.Handle(facts, c.Runs.OnLimitWaitEnded)
	fact.Handle(facts, c.Batches.OnLimitWaitEnded)
	fact.Handle(facts, c.Runs.OnLimitGivenUp)

	fact.Handle(facts, c.Batches.OnJudged)
	fact.Handle(facts, c.Batches.OnRunRequeued)
	fact.Handle(facts, c.Batches.OnRunFinished)
	fact.Handle(facts, c.Batches.OnRunDeleted)

	fact.Handle(facts, c.Webhooks.OnRequestOpened)
	fact.Handle(facts, c.Webhooks.OnTurnEnded)
	fact.Handle(facts, c.Webhooks.OnLimitMet)
	fact.Handle(facts, c.Webhooks.OnHeldByLimit)
	fact.Handle(facts, c.Webhooks.OnLimitGivenUp)
	fact.Handle(facts, c.Webhooks.OnBatchOverdue)
	fact.Handle(facts, c.Webhooks.OnCameToRest)
	fact.Handle(facts, c.Webhooks.OnBatchPaused)
	fact.Handle(facts, c.Webhooks.OnBatchFinished)
	fact.Handle(facts, c.Webhooks.OnDeleted)

	fact.Consume(facts, c.Outbox, "remove workspace", c.Placer.RemoveReleased)
	fact.Consume(facts, c.Outbox, "finish merge", c.Review.FinishAdvance)
	fact.Consume(facts, c.Outbox, "remove snapshots", c.Snapshots.RemoveReleased)
	fact.Consume(facts, c.Outbox, "remove attachments", c.Env.RemoveAttachments)
}
