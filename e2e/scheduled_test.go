package e2e

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/testkit"
)

func sendNotBefore(s *testkit.Server, id, text string, when any) testkit.Response {
	return s.Post("/blocks/"+id+"/messages", testkit.JSON{"id": text, "text": "say " + text, "not_before": when})
}

func TestAScheduledMessageWaitsWithoutASlotAndCanBeWithdrawn(t *testing.T) {
	t.Parallel()
	s := testkit.StartWithScripted(t, "--max-agents", "1")
	id, later := s.NewBlock(nil), time.Now().Add(time.Hour).Truncate(time.Second).UTC()
	for _, bad := range []any{"tomorrow", "2030-01-02 03:04", 1700000000, time.Now().AddDate(1, 0, 7)} {
		assert.Contains(t, sendNotBefore(s, id, "bad", bad).Problem(http.StatusUnprocessableEntity).Detail, "not_before", bad)
	}

	sendNotBefore(s, id, "later", later.In(time.FixedZone("", 5*3600))).Expect(http.StatusAccepted)
	checkWaiting := func() {
		t.Helper()
		message := s.Get("/blocks/" + id + "/messages/later")
		assert.Equal(t, "queued", message.Field("state").Str)
		assert.True(t, later.Equal(message.Field("not_before").Time()), "%s", message.Body)
		b := s.WaitState(id, "queued")
		require.NotNil(t, b.Reason)
		assert.Equal(t, "scheduled", b.Reason.Code)
		assert.Equal(t, &later, b.Reason.Until)
		assert.False(t, b.Interrupted())
	}
	checkWaiting()
	assert.Empty(t, s.ScriptedProcesses(t))
	assert.Equal(t, "other", s.Ask(s.NewBlock(nil), "say other").Text, "the one slot is free")
	s.Kill9()
	s.Start()
	checkWaiting()

	assert.Equal(t, "sooner", s.Ask(id, "say sooner").Text)
	checkWaiting()
	sendNotBefore(s, id, "later", later).Expect(http.StatusAccepted)
	sendNotBefore(s, id, "later", later.Add(time.Hour)).Problem(http.StatusConflict)

	assert.Less(t, s.Delete("/blocks/"+id+"/messages/later").Status, http.StatusMultipleChoices)
	assert.Nil(t, s.WaitState(id, "idle").Reason)
	assert.Equal(t, []string{"say sooner"}, s.Events(id).Texts(event.TypeUser))
}

func TestAScheduledMessageGoesOnceAtItsTimeThroughACrash(t *testing.T) {
	t.Parallel()
	s := testkit.StartWithScripted(t)
	past := s.NewBlock(nil)
	sendNotBefore(s, past, "past", time.Now().Add(-time.Hour)).Expect(http.StatusAccepted)
	assert.Equal(t, "past", s.WaitResult(past, "past").Text)

	id, when := s.NewBlock(nil), time.Now().Add(5*time.Second).Truncate(time.Second)
	sendNotBefore(s, id, "second", when.Add(time.Second)).Expect(http.StatusAccepted)
	sendNotBefore(s, id, "first", when).Expect(http.StatusAccepted)
	s.Kill9()
	s.Start()

	assert.Equal(t, "second", s.WaitResult(id, "second").Text)
	given := s.Events(id).OfType(event.TypeUser)
	require.Equal(t, []string{"say first", "say second"}, given.Texts(event.TypeUser))
	assert.False(t, given[0].Time.Before(when))
	assert.False(t, given[1].Time.Before(when.Add(time.Second)))
}
