package pi

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/agent/agenttest"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/proc"
)

const (
	runStarted = `{"type":"agent_start"}`
	runSettled = `{"type":"agent_settled","aborted":false}`
)

func FuzzProtocol(f *testing.F) { agenttest.Fuzz(f, Driver{}) }

func response(command, data string) string {
	return `{"type":"response","command":"` + command + `","success":true,"data":` + data + `}`
}

func lastWritten(d *agenttest.Dialogue) string { return d.Written[len(d.Written)-1] }

// prompted returns a dialogue whose first prompt has this disposition.
func prompted(t *testing.T, disposition string) *agenttest.Dialogue {
	d := agenttest.Start(t, Driver{}, agent.Launch{})
	d.Send(agent.Message{Text: "hello"})
	d.Stdout(response("get_state", `{"sessionId":"s1"}`), response("prompt", `{"disposition":"`+disposition+`"}`))
	return d
}

func TestResumeIsRejectedBeforeThePromptIsSent(t *testing.T) {
	for name, line := range map[string]proc.Line{
		"blank":   {Text: response("get_state", `{"sessionId":"s1","messageCount":0}`)},
		"another": {Text: response("get_state", `{"sessionId":"s2","messageCount":4}`)},
	} {
		d := agenttest.Start(t, Driver{}, agent.Launch{SessionID: "s1"})
		d.Send(agent.Message{Text: "hello"})
		d.Line(proc.Line{Text: "Warning: No project session found with id 's1'; creating a new session with that id.", Stderr: true})
		assert.Zero(t, d.Rejections, "it is not killed while it starts")
		d.Line(line)
		assert.Equal(t, 1, d.Rejections, name)
		assert.Empty(t, d.Sessions, name)
		assert.Empty(t, d.Ends, name)
		assert.NotContains(t, strings.Join(d.Written, ""), "hello", name)
	}
}

func TestSteerThatArrivesAsTheRunSettles(t *testing.T) {
	d := prompted(t, "started")
	d.Send(agent.Message{Text: "also"})
	d.Stdout(runStarted, runSettled, response("prompt", `{"disposition":"started"}`), runStarted)
	assert.Empty(t, d.Ends)
	d.Stdout(runSettled)
	assert.Len(t, d.Ends, 1)
}

func TestExtensionsCommandEndsItsTurn(t *testing.T) {
	d := agenttest.Start(t, Driver{}, agent.Launch{})
	d.Send(agent.Message{Text: "/handoff"})
	d.Stdout(response("get_state", `{"sessionId":"s1"}`), response("prompt", `{"disposition":"handled"}`))
	d.Stdout(response("get_state", `{"sessionId":"s2"}`))
	assert.Equal(t, []string{"s1", "s2"}, d.Sessions)
	assert.Equal(t, event.StatusOK, d.Ends[0].Status)

	d.Stdout(runStarted, runSettled)
	assert.Equal(t, 1, d.Begun)
	assert.Len(t, d.Ends, 2)
}

func TestUsageOutsideRepliesCountsAndUnknownCostIsNull(t *testing.T) {
	d := prompted(t, "started")
	d.Stdout(
		`{"type":"entry_appended","entry":{"type":"usage","model":"warm","usage":{"cacheRead":50,"cost":{"total":0.5}}}}`,
		`{"type":"message_end","message":{"role":"assistant","model":"local","stopReason":"stop","usage":{"input":7,"cost":{"total":0}}}}`,
		runSettled)
	assert.Equal(t, event.Spend{"warm": {CacheReadTokens: 50, CostUSD: new(0.5)}, "local": {InputTokens: 7}}, d.Ends[0].Spend)
}

func TestAnotherExtensionsDialogsReachAPerson(t *testing.T) {
	d := prompted(t, "started")
	d.Stdout(`{"type":"extension_ui_request","id":"a","method":"select","title":"Which?","options":["A"]}`)
	assert.JSONEq(t, `{"questions":[{"question":"Which?","options":[{"label":"A"}]}]}`, string(d.Requests[0].Input))
	d.Answer("a", agent.Answer{Allow: true, Answers: map[string]string{"Which?": "A"}})
	assert.JSONEq(t, `{"type":"extension_ui_response","id":"a","value":"A"}`, lastWritten(d))

	d.Stdout(`{"type":"extension_ui_request","id":"b","method":"confirm","title":"Sure?"}`)
	d.Answer("b", agent.Answer{})
	assert.JSONEq(t, `{"type":"extension_ui_response","id":"b","confirmed":false}`, lastWritten(d))
}

func TestEditsAreShown(t *testing.T) {
	d := prompted(t, "started")
	d.Stdout(`{"type":"tool_execution_start","toolCallId":"c","toolName":"edit","args":{"path":"a","edits":[{"oldText":"x","newText":"y"}]}}`)
	assert.Equal(t, []event.Edit{{Path: "a", Old: "x", New: "y"}}, d.Events[0].Edits)
}

func TestLostAnswerIsAnError(t *testing.T) {
	d := prompted(t, "started")
	d.Line(proc.Line{Text: `{"type":"message_end","message":{"role":"assistant","content":[{"text":"xx`, Dropped: proc.MaxLine + 1})
	d.Stdout("a sentence", runSettled)
	assert.Equal(t, event.CodeOutputLost, d.Ends[0].Error.Code)
	assert.Len(t, d.Unknown, 2)
}

func TestSettingsThatCannotBeHonoured(t *testing.T) {
	for field, launch := range map[string]agent.Launch{
		"json_schema:":     {JSONSchema: []byte(`{"type":"array"}`)},
		"mcp_servers:":     {MCPServers: map[string]agent.MCPServer{"a b": {Command: "x"}}},
		"permission_mode:": {Settings: agent.Settings{PermissionMode: "loose"}},
		"session_id:":      {SessionID: "../x.jsonl"},
	} {
		_, _, err := Driver{}.Prepare(launch)
		assert.ErrorContains(t, err, field)
	}
}

func TestStoreFollowsTheEnvironment(t *testing.T) {
	root := func(env map[string]string) string {
		return store{}.Root(func(name string) string { return env[name] }, "/h")
	}
	assert.Equal(t, "/h/.pi/agent/sessions", root(nil))
	assert.Equal(t, "/h/other/sessions", root(map[string]string{"PI_CODING_AGENT_DIR": "~/other"}))
	assert.Equal(t, "/flat", root(map[string]string{"PI_CODING_AGENT_DIR": "/other", "PI_CODING_AGENT_SESSION_DIR": "/flat"}))

	placed, err := store{}.Place(t.Context(), nil, "/flat", "1Z_a.jsonl", agent.SessionRef{ID: "a"}, agent.SessionRef{ID: "b", Cwd: "/w"})
	require.NoError(t, err)
	assert.Equal(t, "/flat/1Z_b.jsonl", placed)
}

func userSaid(text string) string {
	return `{"type":"message_end","message":{"role":"user","content":"` + text + `"}}`
}

func TestSteerThatMissesItsRunBeginsTheNext(t *testing.T) {
	for name, lines := range map[string][]string{
		"refused":   {`{"type":"response","command":"prompt","success":false,"error":"compacting"}`},
		"left over": {`{"type":"queue_update","steering":["also"]}`, response("prompt", `{"disposition":"queued"}`), userSaid("an extension's")},
	} {
		d := prompted(t, "started")
		d.Stdout(userSaid("hello"))
		d.Send(agent.Message{ID: "steer", Text: "also"})
		d.Stdout(lines...)
		d.Stdout(runSettled)
		assert.Equal(t, 2, strings.Count(strings.Join(d.Written, ""), "also"), name)
		assert.Empty(t, d.Ends, name)
		assert.NotContains(t, d.Took, "steer", name)

		d.Stdout(response("prompt", `{"disposition":"started"}`), userSaid("also"), runSettled)
		assert.Contains(t, d.Took, "steer", name)
		assert.Len(t, d.Ends, 1, name)
	}
}

func TestAnswerCutAtTheOutputLimitIsNotOK(t *testing.T) {
	d := prompted(t, "started")
	d.Stdout(`{"type":"message_end","message":{"role":"assistant","stopReason":"length","content":[{"type":"text","text":"half"}]}}`, runSettled)
	assert.Equal(t, []string{"half"}, d.Texts(event.TypeText))
	assert.Equal(t, event.CodeModelError, d.Ends[0].Error.Code)
}
