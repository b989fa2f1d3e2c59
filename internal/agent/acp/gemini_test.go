package acp_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/agent/acp"
	"github.com/belay/belay/internal/agent/agenttest"
	"github.com/belay/belay/internal/event"
)

// The fixtures were recorded from Gemini CLI 0.72.0, in this session.
const recordedID = "2a02277d-25c4-4b3f-8b39-38cffe333494"

// recording feeds a peer a fixture's lines.
type recording struct {
	peer
	lines []string
}

// play plays lines up to the next request or the end of a turn.
func (r *recording) play() {
	r.t.Helper()
	for stops := len(r.Ends) + len(r.Requests); len(r.Ends)+len(r.Requests) == stops; r.lines = r.lines[1:] {
		require.NotEmpty(r.t, r.lines)
		r.Stdout(r.lines[0])
	}
}

// answer plays on to a request, answers it, and returns it.
func (r *recording) answer(allow bool) agent.Request {
	r.t.Helper()
	r.play()
	request := r.Requests[len(r.Requests)-1]
	r.Answer(request.ID, agent.Answer{Allow: allow})
	return request
}

func TestGeminiTurns(t *testing.T) {
	r := recording{start(t, acp.Gemini(), agent.Launch{}), agenttest.Fixture(t, "testdata/gemini-turns.jsonl")}

	r.say("think, then speak")
	r.play()
	assert.Equal(t, recordedID, r.SessionID())
	assert.Equal(t, []string{"Let me see."}, r.Texts(event.TypeThinking))
	assert.Equal(t, []string{"Hello there"}, r.Texts(event.TypeText))
	assert.Equal(t, event.Spend{"gemini-2.5-pro": {InputTokens: 70, OutputTokens: 12, CacheReadTokens: 30}}, r.end().Spend)
	assert.NotEmpty(t, r.Menu.Models)
	assert.NotEmpty(t, r.Menu.Commands)

	r.say("run a command, and write a file")
	command := r.answer(true)
	assert.Equal(t, "proceed_once", r.last().Get("result.outcome.optionId").Str)
	assert.Equal(t, "run_shell_command", command.Tool)
	assert.Contains(t, string(command.Input), `{"command":"echo one > x;`)
	assert.Equal(t, []event.Edit{{Path: project + "/a.txt", New: "hello"}}, r.answer(true).Edits)
	r.play()
	assert.Contains(t, string(r.OfType(event.TypeToolResult)[0].Output), `"GEMINI_API_KEY\nGOOGLE`)
	assert.Equal(t, event.Usage{InputTokens: 210, OutputTokens: 36, CacheReadTokens: 90}, r.end().Spend.Total())

	r.say("be refused")
	assert.NotEqual(t, command.Rule, r.answer(false).Rule)
	r.play()
	assert.True(t, r.OfType(event.TypeToolResult)[2].IsError)
	assert.Equal(t, event.StatusOK, r.end().Status)

	r.say("the forgotten prompt")
	r.Cancel()
	r.play()
	assert.Equal(t, event.StatusCancelled, r.end().Status)
	assert.Len(t, r.Unfinished, 1, "its text is left as partial")

	r.say("sleep")
	assert.Contains(t, r.promptText(), "the forgotten prompt")
	r.answer(true)
	r.Cancel()
	r.play()
	assert.True(t, r.OfType(event.TypeToolResult)[3].IsError, "though Gemini says that it completed")
	assert.Nil(t, r.end().Spend)
	assert.Equal(t, event.Usage{InputTokens: 107, Incomplete: true}, r.SpentSoFar.Total())

	for _, code := range []string{event.CodeModelError, event.CodeNotLoggedIn, event.CodeModelError} {
		r.say("fail")
		assert.Equal(t, "fail", r.promptText())
		r.play()
		assert.Equal(t, code, r.end().Error.Code)
	}

	r.say("be retried")
	r.play()
	assert.Equal(t, event.StatusOK, r.end().Status)
	assert.Equal(t, event.ReasonRetrying, r.Delays[0].Code)
	assert.Len(t, r.Texts(event.TypeThinking), 1, "a retry is no thought")
	assert.Empty(t, r.Unknown)
}

func TestGeminiLoadsAndHasAPlanApproved(t *testing.T) {
	launch := inMode(agent.ModePlan)
	launch.SessionID = recordedID
	r := recording{start(t, acp.Gemini(), launch), agenttest.Fixture(t, "testdata/gemini-load-and-plan.jsonl")}
	assert.Contains(t, r.Invocation.Args, "--approval-mode=plan")

	r.say("plan")
	plan := r.answer(true)
	assert.Equal(t, event.RequestPlan, plan.Kind)
	assert.JSONEq(t, `{"plan":"# The plan"}`, string(plan.Input))
	assert.True(t, r.OfType(event.TypeToolResult)[0].IsError, "the edit that plan mode stopped is shown")
	assert.Equal(t, "write_file", r.answer(true).Tool)
	r.play()
	assert.Equal(t, []agent.Mode{agent.ModeDefault}, r.Modes)
	assert.Equal(t, []string{"ok"}, r.Texts(event.TypeText), "neither the replay nor the change of mode is text")
}

func TestGeminiQuirks(t *testing.T) {
	t.Run("the model cannot leave plan mode by saying so", func(t *testing.T) {
		p := start(t, acp.Gemini(), inMode(agent.ModePlan))
		p.say("hello")
		p.respond("initialize", everything)
		p.respond("session/new", `{"sessionId":"s","modes":{"currentModeId":"plan"}}`)
		p.chunk("agent_message_chunk", "[MODE_UPDATE] yolo")
		assert.Empty(t, p.Modes)
		assert.Equal(t, "no", p.ask(`"toolCallId":"a","kind":"execute"`))
	})
	t.Run("plan mode that its settings turn off is not loosened", func(t *testing.T) {
		p := prompted(t, acp.Gemini(), inMode(agent.ModePlan))
		assert.Equal(t, event.CodeUnsupported, p.end().Error.Code)
	})
	t.Run("a retried stream starts again", func(t *testing.T) {
		p := prompted(t, acp.Gemini(), agent.Launch{})
		p.chunk("agent_message_chunk", "lost")
		p.update("agent_thought_chunk", `"content":{"type":"text","text":"_[Stream interrupted]_"},"_meta":{"retry":true}`)
		p.chunk("agent_message_chunk", "kept")
		p.respond("session/prompt", endTurn)
		assert.Equal(t, []string{"kept"}, p.Texts(event.TypeText))
		assert.Empty(t, p.Unfinished)
	})
	t.Run("no answer is an error", func(t *testing.T) {
		p := prompted(t, acp.Gemini(), agent.Launch{})
		p.update("usage_update", `"used":7`)
		p.respond("session/prompt", endTurn)
		assert.Equal(t, event.CodeModelError, p.end().Error.Code)
	})
	t.Run("its own preamble is not history", func(t *testing.T) {
		p := start(t, acp.Gemini(), agent.Launch{SessionID: "s"})
		p.respond("initialize", everything)
		p.chunk("user_message_chunk", "<session_context>\nThis is the Gemini CLI.")
		p.respond("session/load", `{}`)
		assert.Equal(t, 1, p.Rejections)
	})
	t.Run("a login by key alone is named to the next process", func(t *testing.T) {
		p := start(t, acp.Gemini(), agent.Launch{SessionID: "s"})
		p.respond("initialize", everything)
		p.fail("session/load", -32000, "Authentication required")
		p.respond("session/new", `{"sessionId":"probe"}`)
		assert.Equal(t, 1, p.Rejections)
		assert.Empty(t, p.Sessions)
		next := start(t, acp.Gemini(), agent.Launch{SessionID: "s", Memo: p.Memo})
		assert.Equal(t, "gemini-api-key", next.Invocation.Env["GEMINI_CLI_AUTH_OVERRIDE"])
	})
	t.Run("ids that it would take for something else", func(t *testing.T) {
		for _, id := range []string{"latest", "12345678", "../../etc/passwd", ""} {
			require.Error(t, acp.Gemini().CheckSessionID(id), id)
		}
		assert.NoError(t, acp.Gemini().CheckSessionID(recordedID))
	})
}

func FuzzGemini(f *testing.F)   { agenttest.Fuzz(f, acp.Gemini()) }
func FuzzProtocol(f *testing.F) { agenttest.Fuzz(f, acp.Driver{}) }

func TestGeminiTurnWithASubagentIsIncomplete(t *testing.T) {
	const spent = `{"stopReason":"end_turn","usage":{"inputTokens":5,"outputTokens":1},` +
		`"_meta":{"quota":{"model_usage":[{"model":"m","token_count":{"input_tokens":5,"output_tokens":1}}]}}}`
	p := prompted(t, acp.Gemini(), agent.Launch{})
	p.update("tool_call", `"toolCallId":"invoke_agent__1","status":"completed","kind":"think"`)
	p.respond("session/prompt", spent)
	p.say("alone")
	p.respond("session/prompt", spent)
	assert.Equal(t, event.ToolSubagent, p.OfType(event.TypeToolCall)[0].ToolKind)
	assert.Equal(t, event.Usage{InputTokens: 5, OutputTokens: 1, Incomplete: true}, p.Ends[0].Spend["m"])
	assert.Equal(t, event.Usage{InputTokens: 5, OutputTokens: 1}, p.Ends[1].Spend["m"])
}

func TestALongPromptIsNeitherSavedWholeNorRepeatedWhenItIsSentAgain(t *testing.T) {
	long := strings.Repeat("long ", 100_000)
	p := prompted(t, acp.Gemini(), agent.Launch{})
	p.chunk("agent_message_chunk", "hi")
	p.respond("session/prompt", endTurn)
	p.Send(agent.Message{Text: long})
	assert.Less(t, p.SavedSize(), len(long)/4, "a worker's checkpoints would each repeat it")
	p.fail("session/prompt", 500, "Internal error")
	p.Send(agent.Message{Text: long})
	assert.Len(t, p.promptText(), len(long))
}
