package agent_test

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/testkit"
	"github.com/belay/belay/internal/testkit/mockmodel"
)

func TestModelGetsASteerOnlyIfItWasTaken(t *testing.T) {
	eachCLI(t, func(t *testing.T, c cli) {
		talk := c.start(in(agent.ModeBypass))
		steerDuring := func(steer string, actions ...string) {
			calls := len(talk.OfType(event.TypeToolCall))
			talk.Say(mockmodel.Script(actions...))
			talk.Await("the command", func() bool { return len(talk.OfType(event.TypeToolCall)) > calls })
			read := len(talk.Output)
			talk.Send(agent.Message{ID: steer, Text: steer})
			talk.Await("the steer's receipt", func() bool { return slices.ContainsFunc(talk.Output[read:], isResponse) })
		}

		steerDuring("walrus", "sh sleep 120")
		talk.Cancel()
		require.Equal(t, event.StatusCancelled, talk.Finish(agent.Answer{}).Status)

		c.model.When("narwhal", mockmodel.Script("status 400"))
		steerDuring("narwhal", "sh until [ -e go ]; do sleep 0.05; done")
		testkit.WriteFile(t, filepath.Join(c.Work, "go"), "")
		require.Equal(t, event.StatusError, talk.Finish(agent.Answer{}).Status)
		assert.Contains(t, talk.Took, "narwhal")

		talk.Say(mockmodel.Script("gate failing", "status 400"))
		talk.Await("the prompt", func() bool { return slices.Contains(talk.Took, "3") })
		c.model.AwaitGate(t, "failing")
		read := len(talk.Output)
		talk.Send(agent.Message{ID: "beluga", Text: "beluga"})
		talk.Await("the steer's receipt", func() bool { return slices.ContainsFunc(talk.Output[read:], isResponse) })
		c.model.Open("failing")
		talk.Finish(agent.Answer{})

		require.Equal(t, event.StatusOK, talk.Turn("again").Status)
		assert.Subset(t, talk.Took, []string{"1", "2", "3", "4"})
		for _, steer := range []string{"walrus", "narwhal", "beluga"} {
			taken := len(slices.DeleteFunc(slices.Clone(talk.Took), func(id string) bool { return id != steer }))
			assert.Equal(t, taken, c.model.LastRequest(t).Count(steer), steer)
		}
	})
}

func isResponse(line string) bool {
	return gjson.Get(line, "result").Exists() || gjson.Get(line, "type").Str == "response"
}
