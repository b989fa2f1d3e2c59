package demo

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/agent/agenttest"
	"github.com/belay/belay/internal/event"
)

func TestAMessageIsTakenWhenTheDemoBeginsToAnswerIt(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_STATE_HOME", "")
	d := agenttest.Start(t, Driver{}, agent.Launch{})
	d.Send(agent.Message{ID: "first", Text: "hang"})
	d.Send(agent.Message{ID: "cut", Text: "say walnut"})
	d.Cancel()
	d.Send(agent.Message{ID: "next", Text: "recall"})

	inputs := make(chan input, len(d.Written))
	for _, line := range d.Written {
		var in input
		require.NoError(t, json.Unmarshal([]byte(line), &in))
		inputs <- in
	}
	close(inputs)
	require.NoError(t, serve(inputs, func(o output) { d.Stdout(string(event.JSON(o))) }))

	assert.Equal(t, []string{"first", "next"}, d.Took)
	require.Len(t, d.Ends, 2)
	assert.Equal(t, "You have said:\n\n> hang", d.Ends[1].Text)
}

// live is a dialogue with a demo that runs in this process.
type live struct {
	*agenttest.Dialogue
	inputs  chan input
	outputs chan output
	written int
}

func startLive(t *testing.T, mode agent.Mode) *live {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_STATE_HOME", "")
	t.Chdir(t.TempDir())
	l := &live{
		Dialogue: agenttest.Start(t, Driver{}, agent.Launch{Settings: agent.Settings{PermissionMode: mode}}),
		inputs:   make(chan input, 100), outputs: make(chan output, 1000),
	}
	served := make(chan error)
	go func() { served <- serve(l.inputs, func(o output) { l.outputs <- o }) }()
	t.Cleanup(func() {
		close(l.inputs)
		assert.NoError(t, <-served)
	})
	return l
}

func (l *live) await(condition func() bool) {
	for !condition() {
		for ; l.written < len(l.Written); l.written++ {
			var in input
			_ = json.Unmarshal([]byte(l.Written[l.written]), &in)
			l.inputs <- in
		}
		l.Stdout(string(event.JSON(<-l.outputs)))
	}
}

func TestTheDemoKeepsAChecklistAndTasks(t *testing.T) {
	l := startLive(t, agent.ModeBypass)
	l.Send(agent.Message{Text: "todo a, b\ntick\nexplore\nbackground echo hi; sleep 600\ntimer 1h"})
	l.await(func() bool { return len(l.Ends) == 1 && len(l.TaskOutputs) == 1 })
	assert.Equal(t, []event.Todo{{Text: "a", Status: event.TodoCompleted}, {Text: "b", Status: event.TodoInProgress}}, l.Checklist)
	assert.Equal(t, event.Spend{"demo": TurnUsage(), helperModel: TurnUsage()}, l.Ends[0].Spend)
	assert.Equal(t, "hi\n", l.TaskOutputs[l.Reported[0].ID])
	assert.Equal(t, 1, l.Tasks, "a timer does not count")

	l.StopTask(l.Reported[0].ID)
	l.await(func() bool { return l.Tasks == 0 })
	assert.Equal(t, event.TaskStopped, l.Reported[2].Status)

	for i, text := range []string{"background exit 3", "timer 1ms"} {
		l.Send(agent.Message{Text: text})
		l.await(func() bool { return len(l.Ends) == 3+2*i })
	}
	assert.Equal(t, new(3), l.Reported[4].ExitCode)
	assert.Equal(t, []string{"The background command has failed.", "The timer has fired."}, []string{l.Ends[2].Text, l.Ends[4].Text})
	assert.Equal(t, []int{2, 0}, []int{l.Begun, l.Tasks})
}

func TestPlanChosenInMidTurnRefusesACallThatWasAlreadyAsked(t *testing.T) {
	l := startLive(t, agent.ModeDefault)
	l.Send(agent.Message{Text: "write a.txt text"})
	l.await(func() bool { return len(l.Requests) == 1 })
	require.True(t, l.SwitchMode(agent.ModePlan))
	l.Answer(l.Requests[0].ID, agent.Answer{Allow: true})
	l.await(func() bool { return len(l.Ends) == 1 })
	assert.NoFileExists(t, "a.txt")
}
