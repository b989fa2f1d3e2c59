package core_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/proc"
)

// Each story begins with a new session, and ends with the states that it went through.
var stories = map[string]struct {
	play func(t *testing.T, s *server, id string)
	path string
}{
	"two turns, and then an idle release": {func(t *testing.T, s *server, id string) {
		s.send(id, "one", "two")
		s.succeed()
		s.succeed()
		s.sleep(idleAfter - time.Second)
		assert.Len(t, s.host.live(), 1)
		s.sleep(time.Second)
		assert.Equal(t, []string{"one", "two"}, s.host.received())
	}, "starting working resting preparing working resting ending exited dormant"},

	"it waits for a slot": {func(t *testing.T, s *server, id string) {
		s.send(s.newSession(), "other")
		s.send(id, "one")
		assert.True(t, s.block(id).HasReason(event.ReasonQueued))
		s.succeed()
		assert.Nil(t, s.block(id).Reason)
	}, "queued starting working"},

	"its message is withdrawn while it waits": {func(t *testing.T, s *server, id string) {
		s.send(s.newSession(), "other")
		s.send(id, "one")
		require.NoError(t, s.Engine.Withdraw(t.Context(), id, "one"))
		s.succeed()
		assert.Nil(t, s.block(id).Reason)
		assert.Zero(t, s.Slots.Stats().Waiting)
	}, "queued dormant"},

	"its directory has gone": {func(t *testing.T, s *server, id string) {
		s.host.set(func() { s.host.cwdIsGone = true })
		s.send(id, "one")
		assert.Equal(t, event.CodeCwdMissing, s.message(id, "one").Result.Error.Code)
	}, "starting dormant"},

	"its directory goes between two turns": {func(t *testing.T, s *server, id string) {
		s.send(id, "one", "two")
		s.host.set(func() { s.host.cwdIsGone = true })
		s.succeed()
		assert.Equal(t, event.CodeCwdMissing, s.message(id, "two").Result.Error.Code)
	}, "starting working resting preparing resting"},

	"a stop cuts a slow start": {func(t *testing.T, s *server, id string) {
		defer s.pause(&s.host.slowStat)()
		s.send(id, "one")
		s.stop(id)
		assert.Equal(t, []string{"one"}, s.notices(id, event.NotSent))
		assert.Zero(t, s.Slots.Stats().Held)
	}, "starting dormant"},

	"a cancel comes too late to keep the process from starting": {func(t *testing.T, s *server, id string) {
		resume := s.pause(&s.host.slowStart)
		s.send(id, "one")
		s.cancel(id)
		resume()
		assert.Equal(t, event.StatusCancelled, s.message(id, "one").Result.Status)
		assert.Empty(t, s.host.received())
	}, "starting ending exited dormant"},

	"a cancel keeps the process": {func(t *testing.T, s *server, id string) {
		s.send(id, "one")
		s.cancel(id)
		assert.Equal(t, event.StatusCancelled, s.block(id).Result.Status)
	}, "starting working cancelling resting"},

	"a cancel is ignored": {func(t *testing.T, s *server, id string) {
		s.host.set(func() { s.host.stubborn = true })
		s.send(id, "one")
		s.cancel(id)
		s.sleep(9 * time.Second)
		assert.Equal(t, blocks.Running, s.block(id).State)
		s.sleep(time.Second)
		assert.Equal(t, event.StatusCancelled, s.block(id).Result.Status)
	}, "starting working cancelling ending exited dormant"},

	"the agent dies while it is cancelled": {func(t *testing.T, s *server, id string) {
		s.host.set(func() { s.host.stubborn = true })
		s.send(id, "one")
		s.cancel(id)
		s.do(func() { s.agent().exit(proc.Exit{Code: 1}) })
		assert.Equal(t, event.StatusCancelled, s.block(id).Result.Status)
	}, "starting working cancelling exited dormant"},

	"the agent crashes": {func(t *testing.T, s *server, id string) {
		s.send(id, "one", "two")
		s.do(func() { s.agent().exit(proc.Exit{Code: 1}) })
		assert.Equal(t, event.CodeCrashed, s.message(id, "one").Result.Error.Code)
	}, "starting working exited dormant starting working"},

	"the agent exits between turns": {func(t *testing.T, s *server, id string) {
		s.send(id, "one")
		s.succeed()
		s.do(func() { s.agent().exit(proc.Exit{}) })
		assert.Equal(t, event.StatusOK, s.block(id).Result.Status)
	}, "starting working resting exited dormant"},

	"a stop in mid-turn": {func(t *testing.T, s *server, id string) {
		s.send(id, "one", "two", "three")
		s.stop(id)
		assert.Equal(t, []string{"two", "three"}, s.notices(id, event.NotSent))
		assert.Equal(t, "three", s.message(id, "three").Text)
	}, "starting working ending exited dormant"},

	"a stop takes a steer back first": {func(t *testing.T, s *server, id string) {
		s.send(id, "one")
		s.steer(id, "two")
		s.stop(id)
		assert.Equal(t, []string{"two"}, s.notices(id, event.NotSent))
	}, "starting working cancelling ending exited dormant"},

	"a cancel cuts a slow preparation": {func(t *testing.T, s *server, id string) {
		s.send(id, "one", "two")
		defer s.pause(&s.host.slowStat)()
		s.succeed()
		s.cancel(id)
		assert.Equal(t, event.StatusCancelled, s.message(id, "two").Result.Status)
		assert.Equal(t, []string{"one"}, s.host.received())
	}, "starting working resting preparing resting"},

	"a stop cuts a slow preparation": {func(t *testing.T, s *server, id string) {
		s.send(id, "one", "two")
		defer s.pause(&s.host.slowStat)()
		s.succeed()
		s.stop(id)
		assert.Equal(t, []string{"two"}, s.notices(id, event.NotSent))
	}, "starting working resting preparing ending exited dormant"},

	"the agent exits during a preparation": {func(t *testing.T, s *server, id string) {
		s.send(id, "one", "two")
		resume := s.pause(&s.host.slowStat)
		s.succeed()
		s.do(func() { s.agent().exit(proc.Exit{}) })
		resume()
		assert.Equal(t, blocks.MessageRunning, s.message(id, "two").State)
	}, "starting working resting preparing exited dormant starting working"},

	"a resume is rejected": {func(t *testing.T, s *server, id string) {
		s.send(id, "one")
		s.succeed()
		s.sleep(idleAfter)
		s.host.set(func() { s.host.rejectsResume = true })
		s.send(id, "two")
		s.succeed()
		require.Len(t, s.host.received(), 2)
		assert.Contains(t, s.host.received()[1], "<conversation-history")
		assert.Len(t, s.turns(id), 2, "the turn goes on in the second process")
	}, "starting working resting ending exited dormant starting working ending exited dormant starting working resting"},

	"a shutdown cuts the turn": {func(t *testing.T, s *server, id string) {
		s.send(id, "one", "two")
		s.restart()
		assert.True(t, s.block(id).Meta.Flag(blocks.MetaInterrupted))
		assert.Equal(t, blocks.MessageHeld, s.message(id, "two").State)
	}, "starting working ending exited dormant"},

	"a durable agent is left to the next server, in a turn and out of one": {func(t *testing.T, s *server, id string) {
		s.host.set(func() { s.host.durable = true })
		s.send(id, "one")
		s.restart()
		s.succeed()
		s.restart()
		assert.Equal(t, event.StatusOK, s.message(id, "one").Result.Status)
		assert.False(t, s.block(id).Meta.Flag(blocks.MetaInterrupted))
	}, "starting working detached working resting detached resting"},

	"a durable agent is left while it is cancelled, and while it is ended": {func(t *testing.T, s *server, id string) {
		s.host.set(func() { s.host.durable, s.host.stubborn = true, true })
		s.send(id, "one")
		s.cancel(id)
		s.restart()
		s.sleep(5 * time.Second)
		s.restart()
		s.sleep(5 * time.Second)
		assert.Equal(t, event.StatusCancelled, s.message(id, "one").Result.Status)
	}, "starting working cancelling detached cancelling ending detached ending exited dormant"},

	"a shutdown meets a durable agent as it starts": {func(t *testing.T, s *server, id string) {
		s.host.set(func() { s.host.durable = true })
		time.AfterFunc(time.Second, s.pauseQuietly(&s.host.slowStart))
		s.send(id, "one")
		s.restart()
		s.succeed()
		assert.Equal(t, event.StatusOK, s.message(id, "one").Result.Status)
		assert.Equal(t, []string{"one"}, s.host.received())
	}, "starting working detached working resting"},
}

func TestEveryMoveOfASession(t *testing.T) {
	t.Parallel()
	for name, story := range stories {
		t.Run(strings.ReplaceAll(name, ",", ""), func(t *testing.T) {
			inBubble(t, func(t *testing.T, s *server) {
				id := s.newSession()
				story.play(t, s, id)
				assert.Equal(t, story.path, s.path(id))
			})
		})
	}
}

func TestASilentSessionIsFlaggedAndASilentSubagentIsEnded(t *testing.T) {
	inBubble(t, func(t *testing.T, s *server) {
		lead := s.newLead()
		s.send(lead, "one")
		s.sleep(stallAfter)
		assert.True(t, s.block(lead).HasReason(event.ReasonStalled))
		s.succeed()

		child := s.spawn(lead, "task")[0]
		s.sleep(stallAfter)
		assert.Equal(t, event.CodeStalled, s.block(child).Result.Error.Code)
		assert.Contains(t, s.host.received()[2], "did not finish")
	})
}
