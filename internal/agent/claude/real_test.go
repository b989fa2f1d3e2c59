package claude

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/agent/agenttest"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/testkit"
	"github.com/belay/belay/internal/testkit/mockmodel"
)

// cli is a real Claude Code and its mock model.
type cli struct {
	*testkit.Sandbox
	t     *testing.T
	path  string
	model *mockmodel.Server
}

// eachVersion runs a test with the pinned Claude Code, and with the oldest that is tested.
func eachVersion(t *testing.T, test func(*testing.T, cli)) {
	t.Parallel()
	for name, install := range map[string]func(*testkit.Sandbox, testing.TB, string) string{
		"pinned": (*testkit.Sandbox).UseClaude, "older": (*testkit.Sandbox).UseOlderClaude,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := cli{Sandbox: testkit.NewSandbox(t), t: t, model: mockmodel.Start(t)}
			c.path = install(c.Sandbox, t, c.model.URL)
			test(t, c)
		})
	}
}

func (c cli) start(launch agent.Launch) *agenttest.Conversation {
	launch.Cwd = c.Work
	return agenttest.Run(c.t, c.Sandbox, c.path, Driver{}, launch)
}

func (c cli) file(name string) string { return filepath.Join(c.Work, name) }

func TestTheModelSeesASteerOnlyIfItWasTaken(t *testing.T) {
	eachVersion(t, func(t *testing.T, c cli) {
		talk := c.start(agent.Launch{AllowedTools: []string{"Bash"}})
		calls := func(n int) {
			talk.Await("a command", func() bool { return len(talk.OfType(event.TypeToolCall)) == n })
		}
		cancel := func() {
			talk.Cancel()
			end := talk.Finish(agent.Answer{})
			require.Equal(t, event.StatusCancelled, end.Status)
			require.Empty(t, end.Unanswered)
		}

		talk.Say(mockmodel.Script("sh sleep 600"))
		calls(1)
		talk.Send(agent.Message{ID: "cut", Text: "walnut"})
		cancel()

		// Two that come during the last words share a turn of their own.
		talk.Say(mockmodel.Script("say Last words.", "gate late"))
		talk.Await("the last words", func() bool { return len(talk.Unfinished) > 0 })
		talk.Send(agent.Message{ID: "late", Text: "hazel"})
		talk.Send(agent.Message{ID: "later", Text: "almond"})
		c.model.Open("late")
		assert.Equal(t, []string{"late", "later"}, talk.Finish(agent.Answer{}).Unanswered)
		for len(talk.Ends[len(talk.Ends)-1].Unanswered) > 0 {
			talk.Finish(agent.Answer{})
		}

		talk.Say(mockmodel.Script("gate steered", "sh true"))
		talk.Await("the turn", func() bool { return strings.Contains(talk.Output[len(talk.Output)-1], `"requesting"`) })
		talk.Send(agent.Message{ID: "joined", Text: "pecan " + mockmodel.Script("gate cancelled")})
		talk.Apply(agent.Settings{PermissionMode: agent.ModeAcceptEdits}) // its answer shows that the steer has been read
		talk.Await("the answer", func() bool { return strings.Contains(talk.Output[len(talk.Output)-1], "set_permission_mode-") })
		c.model.Open("steered")
		talk.Await("the steer to be taken", func() bool { return slices.Contains(talk.Took, "joined") })
		cancel()
		c.model.Open("cancelled")
		talk.Turn("again")

		assert.Equal(t, []string{"1", "2", "late", "later", "3", "joined", "4"}, talk.Took)
		seen := c.model.LastRequest(t)
		assert.Equal(t, []int{0, 1, 1, 1}, []int{seen.Count("walnut"), seen.Count("pecan"), seen.Count("hazel"), seen.Count("almond")})
		assert.Empty(t, talk.Unknown)
	})
}
