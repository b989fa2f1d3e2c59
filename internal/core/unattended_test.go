package core_test

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/core"
	"github.com/belay/belay/internal/db"
	"github.com/belay/belay/internal/delegate"
	"github.com/belay/belay/internal/engine"
	"github.com/belay/belay/internal/event"
)

func leadWithAScheduledSubagent(s *server) (lead string) {
	lead = s.newLead()
	child := s.spawn(lead, "task")[0]
	s.succeed()
	s.succeed() // the lead, which the completion woke
	s.stop(lead)
	s.post(child, engine.NewMessage{Text: "later", NotBefore: new(time.Now().Add(time.Hour))})
	return lead
}

func TestASubagentsScheduledMessageDoesNotInterruptItsLead(t *testing.T) {
	inBubble(t, func(t *testing.T, s *server) {
		lead := leadWithAScheduledSubagent(s)
		s.restart()
		assert.False(t, s.block(lead).Meta.Flag(blocks.MetaInterrupted))
		s.sleep(time.Hour)
		s.succeed()
		assert.Zero(t, s.block(lead).Private.HeldMessages, "its completion")
	})
}

func TestALeadWithAScheduledSubagentResumesItsCutTurn(t *testing.T) {
	inBubble(t, func(t *testing.T, s *server) {
		lead := leadWithAScheduledSubagent(s)
		s.send(lead, "cut")
		s.restart()
		continued, err := s.Engine.Resume(t.Context(), lead)
		require.NoError(t, err)
		assert.NotNil(t, continued)
	})
}

func TestAScheduledMessageLeavesACutTurnToBeResumed(t *testing.T) {
	inBubble(t, func(t *testing.T, s *server) {
		id := s.newSession()
		s.send(id, "cut")
		s.post(id, engine.NewMessage{Text: "later", NotBefore: new(time.Now().Add(time.Minute))})
		s.crash()
		s.sleep(time.Minute)
		assert.True(t, s.block(id).Meta.Flag(blocks.MetaInterrupted), "nobody has seen the banner")
		assert.Equal(t, blocks.MessageHeld, s.message(id, "later").State)
		continued, err := s.Engine.Resume(t.Context(), id)
		require.NoError(t, err)
		assert.NotNil(t, continued)
	})
}

func TestAScheduledMessageDoesNotSpendAHeldOneOnALimit(t *testing.T) {
	inBubble(t, func(t *testing.T, s *server) {
		id := s.newSession()
		s.send(id, "one", "two")
		s.post(id, engine.NewMessage{Text: "later", NotBefore: new(time.Now().Add(time.Hour))})
		s.do(func() { s.agent().finish(limited(new(time.Now().Add(5 * time.Hour)))) })
		s.sleep(time.Hour)
		assert.Equal(t, []string{"one"}, s.host.received())
		s.sleep(4 * time.Hour)
		s.succeed()
		assert.Equal(t, []string{"one", "two", "later"}, s.host.received())
	})
}

func TestALimitedSubagentIsNotLostFromSight(t *testing.T) {
	inBubble(t, func(t *testing.T, s *server) {
		lead := s.newLead()
		child := s.spawn(lead, "task")[0]
		s.send(child, "more")
		s.sleep(time.Second)
		s.do(func() { s.agent().finish(limited(nil)) })
		s.sleep(time.Minute) // the lead has the same account
		received := s.host.received()
		require.Len(t, received, 2)
		assert.Contains(t, received[1], "has met a usage limit")
		s.succeed()
		assert.True(t, s.block(lead).Attention, "its agent did nothing about it")
	})
}

func TestADamagedBlockHasNoTurnThatRunsForEver(t *testing.T) {
	inBubble(t, func(t *testing.T, s *server) {
		id := s.newSession()
		s.send(id, "one")
		s.exec(`UPDATE blocks SET private = 'null' WHERE id = ?`, id)
		s.crash()
		assert.Equal(t, blocks.MessageDone, s.message(id, "one").State)
		s.send(id, "two")
		assert.Equal(t, []string{"one", "two"}, s.host.received())
		s.succeed()
		assert.Equal(t, string(event.StatusInterrupted), s.turns(id)[0].Status)
	})
}

func TestAStopDropsASubagentsScheduledMessage(t *testing.T) {
	inBubble(t, func(t *testing.T, s *server) {
		lead := leadWithAScheduledSubagent(s)
		s.stop(lead)
		s.sleep(2 * time.Hour)
		assert.NotContains(t, s.host.received(), "later")
	})
}

func TestAWaitOnABlockLastsUntilItsScheduledMessageIsDone(t *testing.T) {
	inBubble(t, func(t *testing.T, s *server) {
		id := s.newSession()
		s.post(id, engine.NewMessage{Text: "later", NotBefore: new(time.Now().Add(time.Hour))})
		settled := make(chan *blocks.Block, 1)
		s.asked.Go(func() {
			b, _, _ := s.Engine.AwaitBlock(t.Context(), id, engine.UntilPersonNeeded)
			settled <- b
		})
		s.sleep(time.Hour)
		assert.Empty(t, settled)
		s.succeed()
		assert.Equal(t, "done", (<-settled).Result.Text)
	})
}

func TestAScheduledMessageDoesNotMakeABlockBusy(t *testing.T) {
	inBubble(t, func(t *testing.T, s *server) {
		lead := s.newLead()
		child := s.spawn(lead, "task")[0]
		s.finishAll(0)
		for _, id := range []string{lead, child} {
			s.post(id, engine.NewMessage{Text: "later", NotBefore: new(time.Now().Add(time.Hour))})
		}

		reached, err := s.Trees.Broadcast(lead, delegate.Broadcast{Text: "more", Target: "all", BusyOnly: true})
		require.NoError(t, err)
		assert.Empty(t, reached)
		_, err = s.Trees.Spawn(t.Context(), lead, delegate.Agent, delegate.Tasks{Tasks: []delegate.Task{{Prompt: "a late call"}}})
		assert.ErrorContains(t, err, "turn has ended")
	})
}

func TestAStartThatFailsLeavesALiveAgentItsTurn(t *testing.T) {
	inBubble(t, func(t *testing.T, s *server) {
		s.host.set(func() { s.host.durable = true })
		id := s.newSession()
		s.send(id, "one")
		s.exec(`ALTER TABLE sweeps RENAME TO hidden`)
		require.NoError(t, s.Close())
		_, err := core.Open(t.Context(), s.config)
		require.ErrorContains(t, err, "recover the changes to trees")

		database, err := db.Open(t.Context(), filepath.Join(s.config.DataDir, "belay.db"))
		require.NoError(t, err)
		require.NoError(t, database.Write(func(tx *db.Tx) error { return tx.Do(`ALTER TABLE hidden RENAME TO sweeps`) }))
		require.NoError(t, database.Close())
		s.start()
		s.succeed()
		assert.Equal(t, event.StatusOK, s.message(id, "one").Result.Status)
	})
}

func TestAScheduledMessageHidesOnlyTheFailureThatItAnswers(t *testing.T) {
	inBubble(t, func(t *testing.T, s *server) {
		id := s.newSession()
		fail := func(text string) {
			s.send(id, text)
			s.do(func() { s.agent().finish(event.Result{Status: event.StatusError}) })
			assert.True(t, s.block(id).Attention)
		}
		fail("one")
		s.post(id, engine.NewMessage{Text: "later", NotBefore: new(time.Now().Add(time.Hour))})
		assert.False(t, s.block(id).Attention)
		fail("two")
	})
}
