package e2e

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/testkit"
	"github.com/belay/belay/internal/testkit/mockmodel"
)

// messageStates returns the state of each of a block's messages.
func messageStates(s *testkit.Server, id string) (states []string) {
	for _, m := range s.Messages(id) {
		states = append(states, m.State)
	}
	return states
}

func TestASubscriptionsLimitHoldsTheQueue(t *testing.T) {
	t.Parallel()
	model, s := mockmodel.Start(t), testkit.NewServer(t)
	plan := model.Subscribe(t)
	s.UseClaude(t, plan.URL)
	delete(s.Env, "ANTHROPIC_API_KEY")
	s.Env["CLAUDE_CODE_OAUTH_TOKEN"] = "made-up"
	s.Start()
	resets := time.Now().Add(time.Hour).Truncate(time.Second).UTC()
	queued := []string{"apples", "pears", "plums"}

	for _, c := range []struct {
		by      string
		release func(id string)
		then    []string
	}{
		{"resume", func(id string) { s.Post("/blocks/"+id+"/resume", nil).Block() }, nil},
		{"message", func(id string) { s.Send(id, "figs") }, []string{"figs"}},
	} {
		id := s.NewBlock(nil)
		first := s.Send(id, mockmodel.Script("gate "+c.by, "sh true"))
		model.AwaitGate(t, c.by)
		var last string
		for _, text := range queued {
			last = s.Send(id, text)
		}
		plan.Exhaust(resets)
		model.Open(c.by)
		require.Equal(t, event.CodeRateLimited, s.WaitResult(id, first).Error.Code)

		checkHeld := func() {
			b := s.WaitState(id, "idle")
			require.Equal(t, []string{"done", "held", "held", "held"}, messageStates(s, id))
			for _, reason := range []*event.Reason{
				b.Reason,
				s.Get("/blocks/" + id + "?wait=true").Expect(http.StatusAccepted).Block().Reason,
				s.Get("/blocks/" + id + "/messages/" + last + "?wait=true").Expect(http.StatusAccepted).Message().Reason,
			} {
				require.NotNil(t, reason)
				assert.Equal(t, event.ReasonRateLimited, reason.Code)
				assert.Equal(t, &resets, reason.Until)
			}
		}
		checkHeld()
		s.Restart()
		checkHeld()
		for _, refused := range plan.Refused() {
			assert.False(t, refused.Contains(queued[0]), "a queued message was spent on the limit")
		}

		plan.Renew()
		calls := len(model.Requests())
		c.release(id)
		b := s.WaitSettled(id)
		assert.Equal(t, event.StatusOK, b.Result.Status, c.by)
		assert.Nil(t, b.Reason, c.by)
		var got []string
		for _, request := range model.Requests()[calls:] {
			got = append(got, request.Prompt())
		}
		assert.Equal(t, append(queued, c.then...), got, c.by)
	}
}
