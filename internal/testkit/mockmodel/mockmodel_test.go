package mockmodel

import (
	"bytes"
	"io"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/event"
)

// ask sends a conversation that alternates between the user and the model, without streaming.
func ask(t *testing.T, s *Server, contents ...any) (int, gjson.Result) {
	t.Helper()
	var messages []object
	for i, content := range contents {
		messages = append(messages, object{"role": []string{"user", "assistant"}[i%2], "content": content})
	}
	body := event.JSON(object{"messages": messages, "tools": []object{{"name": "mcp__belay__subagents"}}})
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, s.URL+"/v1/messages", bytes.NewReader(body))
	require.NoError(t, err)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, gjson.GetBytes(answer, "content.0")
}

func TestAScriptGoesOnAfterItsCallAndMayHoldAnother(t *testing.T) {
	s := Start(t)
	inner := Script("sh ls", "say child")
	prompt := Script(`call subagents {"tasks":[{"prompt":"`+inner+`"}]}`, "say got", "quote")

	_, call := ask(t, s, prompt)
	assert.Equal(t, "mcp__belay__subagents", call.Get("name").Str)
	assert.Equal(t, inner, call.Get("input.tasks.0.prompt").Str)

	_, answer := ask(t, s, prompt, []any{call.Value()}, []object{{"type": "tool_result", "tool_use_id": call.Get("id").Str, "content": "started"}})
	assert.Equal(t, "got started", answer.Get("text").Str)
	assert.Equal(t, AnthropicUsage().Plus(AnthropicUsage()), s.Usage())
}

func TestAQuotedScriptDoesNotPlay(t *testing.T) {
	s := Start(t)
	old := Script("say old")
	for _, step := range [][2]string{
		{old, "old"},
		{"<history>" + old + "</history> go on", "ok"},
		{"<history>" + old + "</history> " + Script("say new"), "new"},
		{"again " + old, "old"},
	} {
		_, answer := ask(t, s, step[0])
		assert.Equal(t, step[1], answer.Get("text").Str, step[0])
	}
}

func TestAFaultPassesAfterItsTimes(t *testing.T) {
	s := Start(t)
	for _, want := range []int{429, 429, 200} {
		status, _ := ask(t, s, Script("status 429 2 1", "say through"))
		assert.Equal(t, want, status)
	}
	assert.Equal(t, AnthropicUsage(), s.Usage())
}
