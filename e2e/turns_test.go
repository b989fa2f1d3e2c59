package e2e

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/agent/demo"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/testkit"
)

func TestTurnsFollowTheLogAndAddUpToTheBlock(t *testing.T) {
	t.Parallel()
	s := testkit.StartServer(t)
	s.Get("/blocks/none/turns").Problem(http.StatusNotFound)
	id := s.NewBlock(testkit.JSON{"model": "other"})
	path := "/blocks/" + id + "/turns"
	assert.Equal(t, "[]", s.Get(path).Expect(http.StatusOK).Field("turns").Raw)

	s.Ask(id, "say one")
	s.Ask(id, "fail")
	gate, open := newGate(t, s, "steered")
	steered := s.Send(id, testkit.Lines("say working", "wait "+gate))
	s.WaitEvent(id, event.TypeText, "working")
	running := s.Get(path).Field("turns.2")
	assert.Equal(t, "running", running.Get("status").Str)
	assert.Equal(t, "null", running.Get("ended_at").Raw)
	assert.Equal(t, steered, running.Get("message_ids.0").Str)
	steer := s.Post("/blocks/"+id+"/messages", testkit.JSON{"text": "say aside", "mode": "steer"}).Message().ID
	s.WaitEvent(id, event.TypeUser, "aside")
	open()
	s.WaitSettled(id)

	s.Send(id, testkit.Lines("say cancel me", "hang"))
	s.WaitEvent(id, event.TypeText, "cancel me")
	s.Control(id, "cancel")
	s.Send(id, testkit.Lines("say cut me", "hang"))
	s.WaitEvent(id, event.TypeText, "cut me")
	s.Kill9()
	s.Start()

	turns := s.CheckTurns(id)
	assert.Equal(t, `["ok","error","ok","cancelled","interrupted"]`, s.Get(path).Field("turns.#.status").Raw)
	assert.Equal(t, []string{steered, steer}, turns[2].MessageIDs)
	assert.Equal(t, "other", turns[0].Model)
	assert.Equal(t, demo.TurnUsage(), turns[0].Usage)
	assert.Equal(t, "null", s.Get(path).Field("turns.0.changes").Raw, "outside a repository")

	page := s.Get(path + "?limit=3")
	assert.Equal(t, "[1,2,3]", page.Field("turns.#.n").Raw)
	page = s.Get(path + "?limit=3&cursor=" + page.Field("next_cursor").Str)
	assert.Equal(t, "[4,5]", page.Field("turns.#.n").Raw)
	assert.Equal(t, "null", page.Field("next_cursor").Raw)

	fork := s.Post("/blocks/"+id+"/fork", testkit.JSON{}).Block().ID
	s.Ask(fork, "say apart")
	forked := s.CheckTurns(fork)
	require.Len(t, forked, len(turns)+1)
	assert.Zero(t, forked[0].Usage, "an inherited turn was paid for once")
	assert.Equal(t, turns, s.Turns(id))
}

func TestEachAttemptOfARunIsATurn(t *testing.T) {
	t.Parallel()
	s := testkit.StartServer(t)
	run := s.Post("/runs?wait=done", testkit.JSON{"agent": "demo", "prompt": "fail", "retries": 1}).Block()
	assert.Len(t, s.CheckTurns(run.ID), 2)
}
