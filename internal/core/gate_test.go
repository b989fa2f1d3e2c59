package core_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/engine"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/runspec"
	"github.com/belay/belay/internal/sched"
)

func TestAPersonsNewMessageIsTriedDespiteALimit(t *testing.T) {
	inBubble(t, func(t *testing.T, s *server) {
		id := s.newSession()
		s.send(id, "one")
		s.do(func() { s.agent().finish(limited(new(time.Now().Add(time.Hour)))) })
		assert.Nil(t, s.block(id).Reason, "nothing is held")
		s.send(id, "two")
		assert.Equal(t, []string{"one", "two"}, s.host.received())
	})
}

func TestALimitWithNoEndHoldsOnlyWhatWasBehindIt(t *testing.T) {
	inBubble(t, func(t *testing.T, s *server) {
		lead := s.newLead()
		s.send(lead, "one", "two")
		s.do(func() { s.agent().finish(limited(new(time.Now().Add(-time.Hour)))) })
		require.True(t, s.block(lead).HasReason(event.ReasonRateLimited))
		assert.Nil(t, s.block(lead).Reason.Until, "a time that is past is none")

		require.NoError(t, s.Engine.Withdraw(t.Context(), lead, "two"))
		s.spawn(lead, "task")
		s.sleep(time.Minute)
		s.succeed()
		assert.Contains(t, s.host.received()[2], "has finished")
	})
}

func TestARunWaitsOutALimitWithNoSlot(t *testing.T) {
	inBubble(t, func(t *testing.T, s *server) {
		id := s.run(runspec.Spec{Prompt: "one", Retries: new(1)})
		s.do(func() { s.agent().finish(limited(new(time.Now().Add(time.Hour)))) })
		s.crash()
		s.sleep(time.Hour - time.Second)
		assert.True(t, s.block(id).HasReason(event.ReasonRetrying))
		assert.Zero(t, s.Slots.Stats().Held)
		s.sleep(time.Second)
		s.succeed()
		assert.Equal(t, event.StatusOK, s.block(id).Result.Status)
		assert.Len(t, s.turns(id), 2)
	})
}

func TestACapRefusesSessionsAndRunsAlike(t *testing.T) {
	inBubble(t, func(t *testing.T, s *server) {
		session := s.session(engine.NewSession{Bounds: engine.Bounds{MaxCostUSD: new(0.1)}})
		s.send(session, "one", "two")
		s.succeed()
		run := s.run(runspec.Spec{Prompt: "three", Retries: new(3), MaxCostUSD: new(0.1)})
		s.do(func() { s.agent().finish(event.Failed(event.CodeModelError, "It failed.")) })
		s.sleep(time.Minute)

		assert.Equal(t, []string{"one", "three"}, s.host.received())
		assert.Equal(t, event.CodeBudget, s.message(session, "two").Result.Error.Code)
		assert.Equal(t, event.CodeBudget, s.block(run).Result.Error.Code)
	})
}

func TestAScheduledMessageHoldsNothingAndSurvivesACrash(t *testing.T) {
	inBubble(t, func(t *testing.T, s *server) {
		id, due := s.newSession(), time.Now().Add(time.Hour).UTC()
		s.post(id, engine.NewMessage{Text: "later", NotBefore: &due})
		s.post(id, engine.NewMessage{Text: "withdrawn", NotBefore: new(time.Now().Add(time.Minute))})
		require.NoError(t, s.Engine.Withdraw(t.Context(), id, "withdrawn"))
		b := s.block(id)
		assert.Equal(t, blocks.Queued, b.State)
		assert.Equal(t, &due, b.Reason.Until)
		assert.Equal(t, sched.Stats{Max: 1, Used: map[string]int{}}, s.Slots.Stats())

		s.send(id, "sooner")
		s.succeed()
		s.crash()
		s.post(id, engine.NewMessage{Text: "later", NotBefore: new(due.In(time.FixedZone("east", 3600)))}) // a retry
		s.sleep(time.Hour - time.Millisecond)
		assert.Equal(t, []string{"sooner"}, s.host.received())
		s.sleep(time.Millisecond)
		s.succeed()
		assert.Len(t, s.host.received(), 2)
		assert.Equal(t, event.StatusOK, s.message(id, "later").Result.Status)
		assert.Equal(t, blocks.Idle, s.block(id).State)
	})
}

func TestAScheduledMessageOfADeletedBlockHoldsUpNoOther(t *testing.T) {
	inBubble(t, func(t *testing.T, s *server) {
		gone, kept := s.newSession(), s.newSession()
		s.post(gone, engine.NewMessage{Text: "never", NotBefore: new(time.Now().Add(time.Minute))})
		s.post(kept, engine.NewMessage{Text: "later", NotBefore: new(time.Now().Add(time.Hour))})
		require.NoError(t, s.Engine.Delete(t.Context(), gone, ""))
		s.sleep(time.Hour)
		assert.Equal(t, []string{"later"}, s.host.received())
	})
}

func TestASubagentThatWasStartingInALiveTreeIsStartedAgain(t *testing.T) {
	inBubble(t, func(t *testing.T, s *server) {
		s.config.MaxAgents = 3
		s.restart()
		s.host.set(func() { s.host.durable = true })
		lead := s.newLead()
		s.send(lead, "one")
		time.AfterFunc(time.Second, s.pauseQuietly(&s.host.slowStart))
		child := s.spawn(lead, "task")[0]
		s.crash()

		s.do(s.host.live()[1].succeed)
		assert.Equal(t, event.StatusOK, s.block(child).Result.Status)
		assert.Equal(t, []string{"one", "task"}, s.host.received())
		assert.Equal(t, 1, s.block(lead).Pending, "its completion")
	})
}

func TestTheTopOfATreeSaysThatASubagentWasCut(t *testing.T) {
	inBubble(t, func(t *testing.T, s *server) {
		lead := s.newLead()
		s.spawn(lead, "cut", "finished")
		s.do(func() { s.agent().exit(proc.Exit{Lost: true}) })
		s.succeed()
		s.succeed() // the lead, which the completion woke
		b := s.block(lead)
		assert.Equal(t, blocks.Idle, b.State)
		assert.True(t, b.Meta.Flag(blocks.MetaInterrupted) && b.Attention)
	})
}

func TestAnAllowedToolWithNoEndIsWarnedOf(t *testing.T) {
	inBubble(t, func(t *testing.T, s *server) {
		warned := func(tools ...string) bool {
			id := s.run(runspec.Spec{Prompt: "work", AllowedTools: tools})
			s.succeed()
			return slices.ContainsFunc(s.events(id), func(ev event.Event) bool { return strings.Contains(ev.Text.String(), "closing parenthesis") })
		}
		assert.True(t, warned("Bash(make", "Edit", "Bash(ls)"))
		assert.False(t, warned("Bash(make)", "Edit"))
		assert.False(t, warned("Bash(cut -d", " -f1)"), "a list that was split at a comma")
	})
}
