package core_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/blocks"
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
