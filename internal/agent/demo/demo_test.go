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
