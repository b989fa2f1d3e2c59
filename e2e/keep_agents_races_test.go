package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/testkit"
)

func TestAShutdownCancelsNoKeptSessionThatIsStarting(t *testing.T) {
	t.Parallel()
	s := startKeeping(t)
	var ids []string
	for range 8 {
		ids = append(ids, s.NewBlock(nil))
		s.Ask(ids[len(ids)-1], "say first")
	}
	for round := range 4 { // each meets the starts at other points
		for _, id := range ids {
			s.Control(id, "stop")
		}
		server := testkit.FindProcess(t, s.PID())
		for _, id := range ids {
			s.Send(id, fmt.Sprint("say ", id, " in round ", round))
		}
		require.NoError(t, server.Signal(syscall.SIGTERM)) // sooner than Stop can
		testkit.WaitFor(t, "the server's exit", func() bool { return !s.Running() })
		s.Start()

		for _, id := range ids {
			b, m := s.WaitState(id, "idle"), s.Messages(id)[round+1]
			given := 0
			for _, process := range s.ScriptedProcesses(t) {
				given += len(slices.DeleteFunc(process.Prompts, func(prompt string) bool { return !strings.HasSuffix(prompt, m.Text) }))
			}
			if m.Result != nil && m.Result.Status == event.StatusOK {
				assert.Equal(t, m.Text, "say "+m.Result.Text)
				assert.Equal(t, 1, given)
			} else {
				require.True(t, m.State == "held" || m.Result.Status == event.StatusInterrupted, "%s", event.JSON(m))
				assert.True(t, b.Interrupted(), "%s has no banner", event.JSON(m))
				assert.LessOrEqual(t, given, 1)
			}
			s.Patch("/blocks/"+id+"/meta", testkit.JSON{"session:was_interrupted": nil}).Expect(http.StatusOK)
		}
	}
}

func TestAKeptLeadHearsFromEverySubagentOrSaysThatSomeWereCut(t *testing.T) {
	t.Parallel()
	s := testkit.NewServer(t)
	s.KeepAgents()
	s.Start()
	for _, ended := range []int{1, 8, 16} { // subagents, before the kill
		var tasks []testkit.JSON
		for n := range 30 {
			tasks = append(tasks, task(fmt.Sprint("part", n), "say done", 0))
		}
		lead := newLead(s)
		s.Ask(lead, delegating(tasks...))
		testkit.WaitFor(t, "some subagents to end", func() bool {
			return len(slices.DeleteFunc(treeOf(s, lead)[1:], func(b testkit.Block) bool { return b.Result == nil })) >= ended
		})
		s.Kill9()
		s.Start()

		b := s.WaitState(lead, "idle")
		var silent []string
		for _, child := range treeOf(s, lead)[1:] {
			heard := heardFrom(s, lead, child.Name)
			assert.LessOrEqual(t, len(heard), 1, "the completions from %s", child.Name)
			if len(heard) == 0 {
				silent = append(silent, child.Name)
			}
		}
		require.True(t, len(silent) == 0 || b.Interrupted(), "the lead has no banner, and has not heard from %v", silent)

		if b.Interrupted() {
			s.Post("/blocks/"+lead+"/resume", nil).Block()
			assert.False(t, s.WaitSettled(lead).Interrupted())
			for _, name := range silent {
				completionOf(t, s, lead, name)
			}
		}
		s.Control(lead, "stop")
	}
}
