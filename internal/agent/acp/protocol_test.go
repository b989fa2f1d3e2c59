package acp_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/agent/acp"
	"github.com/belay/belay/internal/agent/agenttest"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/proc"
)

const (
	project    = "/home/dev/project"
	everything = `{"protocolVersion":1,"agentCapabilities":{"loadSession":true,"promptCapabilities":{"image":true},"mcpCapabilities":{"http":true}}}`
	endTurn    = `{"stopReason":"end_turn"}`
)

// peer plays the agent's side of a dialogue.
type peer struct {
	*agenttest.Dialogue
	t *testing.T
}

func start(t *testing.T, driver acp.Driver, launch agent.Launch) peer {
	t.Helper()
	launch.Cwd = project
	return peer{agenttest.Start(t, driver, launch), t}
}

// prompted returns a peer that has been sent its first prompt.
func prompted(t *testing.T, driver acp.Driver, launch agent.Launch) peer {
	t.Helper()
	p := start(t, driver, launch)
	p.say("hello")
	p.respond("initialize", everything)
	p.respond("session/new", `{"sessionId":"s"}`)
	return p
}

func (p peer) say(text string) { p.Send(agent.Message{ID: text, Text: text}) }

func (p peer) last() gjson.Result { return gjson.Parse(p.Written[len(p.Written)-1]) }

// call returns the latest call, which must be of this method.
func (p peer) call(method string) (call gjson.Result) {
	p.t.Helper()
	for _, line := range p.Written {
		if m := gjson.Parse(line); m.Get("id").Exists() && m.Get("method").Exists() {
			call = m
		}
	}
	require.Equal(p.t, method, call.Get("method").Str)
	return call
}

func (p peer) respond(method, result string) {
	p.t.Helper()
	p.Stdout(fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":%s}`, p.call(method).Get("id").Raw, result))
}

func (p peer) fail(method string, code int, message string) {
	p.t.Helper()
	p.Stdout(fmt.Sprintf(`{"id":%s,"error":{"code":%d,"message":%q}}`, p.call(method).Get("id").Raw, code, message))
}

func (p peer) update(kind, fields string) {
	p.Stdout(`{"method":"session/update","params":{"sessionId":"s","update":{"sessionUpdate":"` + kind + `",` + fields + `}}}`)
}

func (p peer) chunk(kind, text string) {
	p.update(kind, `"content":{"type":"text","text":`+string(event.JSON(text))+`}`)
}

// ask requests permission for a call, and returns the option chosen at once, if any.
func (p peer) ask(call string) string {
	written := len(p.Written)
	p.Stdout(`{"id":"r","method":"session/request_permission","params":{"sessionId":"s","toolCall":{` + call + `},"options":[` +
		`{"optionId":"always","kind":"allow_always"},{"optionId":"once","kind":"allow_once"},{"optionId":"no","kind":"reject_once"}]}}`)
	if len(p.Written) == written {
		return ""
	}
	return p.last().Get("result.outcome.optionId").Str
}

func (p peer) promptText() string {
	p.t.Helper()
	var text strings.Builder
	for _, part := range p.call("session/prompt").Get("params.prompt.#.text").Array() {
		text.WriteString(part.Str)
	}
	return text.String()
}

func (p peer) end() agent.TurnEnd {
	p.t.Helper()
	require.NotEmpty(p.t, p.Ends)
	return p.Ends[len(p.Ends)-1]
}

func inMode(mode agent.Mode) agent.Launch {
	return agent.Launch{Settings: agent.Settings{PermissionMode: mode}}
}

func TestRefusesWhatItCannotEnforce(t *testing.T) {
	for field, launch := range map[string]agent.Launch{
		"permission_mode": inMode(agent.ModePlan),
		"allowed_tools":   {AllowedTools: []string{"Read(src/*)"}},
		"tools":           {OnlyTools: []string{}},
		"json_schema":     {JSONSchema: json.RawMessage(`{}`)},
		"isolated":        {Isolated: true},
	} {
		_, _, err := acp.Driver{}.Prepare(launch)
		assert.True(t, fault.Is(err, fault.Invalid), field)
		assert.ErrorContains(t, err, field+": ")
	}
}

func TestACallIsStoredOnceItsInputIsKnown(t *testing.T) {
	p := prompted(t, acp.Driver{}, inMode(agent.ModeBypass))
	p.chunk("agent_message_chunk", "Looking.")
	p.update("tool_call", `"toolCallId":"a","title":"Terminal","kind":"execute","rawInput":{}`)
	assert.Empty(t, p.OfType(event.TypeToolCall))
	p.update("tool_call_update", `"toolCallId":"a","rawInput":{"command": "ls"}`)
	p.update("tool_call_update", `"toolCallId":"a","status":"completed","rawOutput":"x.go"`)
	p.update("tool_call_update", `"toolCallId":"a","status":"completed"`)
	p.update("tool_call", `"toolCallId":"b","kind":"edit","status":"in_progress"`)
	p.update("tool_call_update", `"toolCallId":"b","status":"completed","content":[{"type":"diff","path":"/p","oldText":"1\n2\n3\n4\n5\nold\n6\n","newText":"1\n2\n3\n4\n5\nnew\n6\n"}]`)
	p.update("tool_call", `"toolCallId":"c","title":"never ends"`)
	p.respond("session/prompt", endTurn)

	assert.Equal(t, event.TypeText, p.Events[0].Type)
	calls, results := p.OfType(event.TypeToolCall), p.OfType(event.TypeToolResult)
	require.Len(t, calls, 3)
	require.Len(t, results, 3)
	assert.JSONEq(t, `{"command":"ls"}`, string(calls[0].Input))
	assert.JSONEq(t, `"x.go"`, string(results[0].Output))
	assert.Equal(t, []event.Edit{{Path: "/p", Old: "3\n4\n5\nold\n6\n", New: "3\n4\n5\nnew\n6\n"}}, calls[1].Edits)
	assert.True(t, results[2].IsError)
	assert.Empty(t, p.Texts(event.TypeNotice))
}

func TestModesDecideWhatIsAsked(t *testing.T) {
	edit := func(path string) string {
		return `"toolCallId":"a","kind":"edit","locations":[{"path":"` + path + `"}]`
	}
	const command, ownTool = `"toolCallId":"a","kind":"execute","title":"belay_x"`, `"toolCallId":"a","title":"mcp__belay__subagents"`
	for _, c := range []struct {
		mode       agent.Mode
		call, want string
	}{
		{agent.ModeDefault, edit(project + "/a.go"), ""},
		{agent.ModeDefault, command, ""},
		{agent.ModeDefault, ownTool, "once"},
		{agent.ModeDefault, `"toolCallId":"a","title":"mcp__belay_admin__drop_tables"`, ""},
		{agent.ModeAcceptEdits, edit(project + "/src/a.go"), "once"},
		{agent.ModeDefault, command + `,"rawInput":{"command":"make test"}`, "once"},
		{agent.ModeDefault, command + `,"rawInput":{"command":"make test; rm x"}`, ""},
		{agent.ModeAcceptEdits, edit(project + "/../other/a.go"), ""},
		{agent.ModeAcceptEdits, edit(project + "-2/a.go"), ""},
		{agent.ModeAcceptEdits, edit(project + "/.git/hooks/pre-commit"), ""},
		{agent.ModeAcceptEdits, `"toolCallId":"a","kind":"edit"`, ""},
		{agent.ModeAcceptEdits, command, ""},
		{agent.ModeBypass, command, "once"},
	} {
		launch := inMode(c.mode)
		launch.AllowedTools = []string{"Bash(make:*)"}
		launch.MCPServers = map[string]agent.MCPServer{agent.ToolServer: {URL: "http://127.0.0.1/mcp"}}
		p := prompted(t, acp.Driver{}, launch)
		assert.Equal(t, c.want, p.ask(c.call), "%s: %s", c.mode, c.call)
		assert.Equal(t, c.want == "", len(p.Requests) == 1)
	}
}

func TestARuleCoversOnlyWhatWasShown(t *testing.T) {
	p := prompted(t, acp.Driver{}, agent.Launch{})
	p.ask(`"toolCallId":"a","kind":"execute","rawInput":{"command":"ls","description":"one"}`)
	p.ask(`"toolCallId":"b","kind":"execute","rawInput":{"command":"ls","description":"two"}`)
	p.ask(`"toolCallId":"c","kind":"execute","rawInput":{"command":"rm x"}`)
	p.ask(`"toolCallId":"d","kind":"execute","title":"Terminal"`)
	assert.Equal(t, p.Requests[0].Rule, p.Requests[1].Rule)
	assert.NotEqual(t, p.Requests[0].Rule, p.Requests[2].Rule)
	assert.Empty(t, p.Requests[3].Rule)
}

func TestAnUnaskedEditIsPointedOutOnce(t *testing.T) {
	p := prompted(t, acp.Driver{}, agent.Launch{})
	p.update("tool_call", `"toolCallId":"a","kind":"edit","status":"completed"`)
	p.update("tool_call", `"toolCallId":"b","kind":"delete","status":"completed"`)
	require.Len(t, p.Texts(event.TypeNotice), 1)
	assert.Contains(t, p.Texts(event.TypeNotice)[0], "without asking")
}

func TestWhatIsSaidWithAnAnswerFollowsInTheSameTurn(t *testing.T) {
	const used = `{"stopReason":"end_turn","usage":{"inputTokens":5,"outputTokens":2,"totalTokens":7}}`
	for _, allow := range []bool{false, true} {
		p := prompted(t, acp.Driver{}, agent.Launch{})
		p.ask(`"toolCallId":"a","kind":"execute","title":"npm i"`)
		p.Answer(p.Requests[0].ID, agent.Answer{Allow: allow, Message: "use yarn"})
		p.respond("session/prompt", used)
		assert.Empty(t, p.Ends)
		assert.Contains(t, p.promptText(), "use yarn")
		p.respond("session/prompt", used)
		assert.Equal(t, int64(14), p.end().Spend.Total().Tokens())
		p.say("next")
		assert.Equal(t, "next", p.promptText())
	}
}

func TestRequestThatTheAgentCancelsIsClosed(t *testing.T) {
	p := prompted(t, acp.Driver{}, agent.Launch{})
	p.ask(`"toolCallId":"a"`)
	p.Stdout(`{"id":41,"method":"session/request_permission","params":{"toolCall":{"toolCallId":"b"}}}`)
	p.Stdout(`{"method":"$/cancel_request","params":{"requestId":41}}`)
	assert.Equal(t, []string{p.Requests[1].ID}, p.Withdrawn)
	assert.JSONEq(t, `[41,-32800]`, p.last().Get("[id,error.code]").Raw)
	assert.Empty(t, p.Unknown)
}

func TestFormIsPutToAPerson(t *testing.T) {
	const form = `{"id":41,"method":"elicitation/create","params":{"mode":"form","message":"Seats?","requestedSchema":{"properties":{"n":{"type":"integer"}}}}}`
	p := prompted(t, acp.Driver{}, agent.Launch{Settings: agent.Settings{PermissionMode: agent.ModeBypass}})
	p.Stdout(form)
	p.Answer(p.Requests[0].ID, agent.Answer{Allow: true, Answers: map[string]string{"Seats?\nn": "2"}})
	assert.JSONEq(t, `{"action":"accept","content":{"n":2}}`, p.last().Get("result").Raw)
	p.Stdout(form)
	p.Cancel()
	assert.JSONEq(t, `{"action":"cancel"}`, p.last().Get("result").Raw)
}

func TestCommandRunUnaskedIsShownWithAWarning(t *testing.T) {
	p := prompted(t, acp.Driver{}, agent.Launch{})
	for i, command := range []string{"ls", "touch a", "touch b"} {
		id := fmt.Sprintf(`"toolCallId":"%d",`, i)
		p.update("tool_call", id+`"kind":"execute","status":"pending","rawInput":{"cwd":"/w"}`)
		p.update("tool_call_update", id+`"status":"in_progress","rawInput":{"command":"`+command+`"}`)
		p.update("tool_call_update", id+`"status":"completed"`)
		assert.JSONEq(t, `{"command":"`+command+`"}`, string(p.OfType(event.TypeToolCall)[i].Input))
		assert.Len(t, p.OfType(event.TypeNotice), min(i, 1))
	}
	assert.Contains(t, p.Texts(event.TypeNotice)[0], "ran a command without asking")
}

func TestCancelAnswersEveryRequest(t *testing.T) {
	p := prompted(t, acp.Driver{}, agent.Launch{})
	p.ask(`"toolCallId":"a"`)
	p.Cancel()
	assert.Equal(t, "cancelled", p.last().Get("result.outcome.outcome").Str)
	assert.Equal(t, []string{p.Requests[0].ID}, p.Withdrawn)
	p.ask(`"toolCallId":"b"`)
	assert.Len(t, p.Requests, 1)
	p.fail("session/prompt", -32603, "aborted")
	assert.Equal(t, event.StatusCancelled, p.end().Status)
}

func TestCancelBeforeTheSessionOpens(t *testing.T) {
	p := start(t, acp.Driver{}, agent.Launch{})
	p.say("hello")
	p.Cancel()
	assert.Equal(t, event.StatusCancelled, p.end().Status)
	p.respond("initialize", everything)
	p.respond("session/new", `{"sessionId":"s"}`)
	p.call("session/new")
}

func TestASecondMessageWaitsItsTurn(t *testing.T) {
	p := prompted(t, acp.Driver{}, agent.Launch{})
	p.Send(agent.Message{ID: "2", Text: "look", Attachments: []event.Attachment{{MediaType: "image/png", Data: []byte("GIF89a")}}})
	assert.Equal(t, "hello", p.promptText())
	p.respond("session/prompt", endTurn)
	assert.Equal(t, []string{"2"}, p.end().Unanswered)
	assert.JSONEq(t, `[{"type":"text","text":"look"},{"type":"image","mimeType":"image/gif","data":"R0lGODlh"}]`, p.last().Get("params.prompt").Raw)
}

func TestOnlyAPersonsCommandIsLeftAsOne(t *testing.T) {
	p := prompted(t, acp.Driver{}, agent.Launch{})
	p.update("available_commands_update", `"availableCommands":[{"name":"init","description":"Set up"}]`)
	assert.Equal(t, []agent.Choice{{Name: "init", Description: "Set up"}}, p.Menu.Commands)
	for _, c := range []struct {
		message agent.Message
		want    string
	}{
		{agent.Message{Text: "/init now"}, "/init now"},
		{agent.Message{Text: " /init", Literal: true}, "\u2060 /init"},
		{agent.Message{Text: "$init", Literal: true}, "\u2060$init"},
		{agent.Message{Text: "/tmp is full"}, "\u2060/tmp is full"},
	} {
		p.respond("session/prompt", endTurn)
		p.Send(c.message)
		assert.Equal(t, c.want, p.promptText())
	}
}

func TestSettingsAreSentAfterALoadAndWhenTheyChange(t *testing.T) {
	settings := agent.Settings{Model: "big", PermissionMode: agent.ModeDefault, SystemPrompt: "Be brief."}
	p := start(t, acp.Driver{}, agent.Launch{SessionID: "s", Settings: settings})
	p.say("hello")
	p.respond("initialize", everything)
	p.chunk("agent_message_chunk", "earlier")
	p.respond("session/load", `{"modes":{"currentModeId":"auto","availableModes":[{"id":"auto"},{"id":"default"}]},`+
		`"configOptions":[{"id":"m","category":"model","currentValue":"small","options":[{"group":"g","options":[{"value":"small"},{"value":"big","name":"Big"}]}]}]}`)
	assert.Equal(t, []agent.Choice{{Name: "small"}, {Name: "big", Description: "Big"}}, p.Menu.Models)
	assert.Equal(t, "default", p.last().Get("params.modeId").Str)
	p.respond("session/set_mode", `{}`)
	assert.JSONEq(t, `{"sessionId":"s","configId":"m","value":"big"}`, p.last().Get("params").Raw)
	p.respond("session/set_config_option", `{}`)
	assert.Contains(t, p.promptText(), "Be brief.")
	p.respond("session/prompt", endTurn)
	assert.Empty(t, p.Events, "the replay is not stored again")

	settings.Model = ""
	require.True(t, p.Apply(settings))
	p.say("again")
	assert.Equal(t, "small", p.last().Get("params.value").Str)
	p.fail("session/set_config_option", -32602, "no such model")
	assert.Equal(t, event.CodeUnsupported, p.end().Error.Code)
	assert.Contains(t, p.end().Error.Message, "no such model")
}

func TestAResumeThatDidNotHappenIsRejected(t *testing.T) {
	for name, play := range map[string]func(peer){
		"cannot load": func(p peer) { p.respond("initialize", `{"protocolVersion":1}`) },
		"stale id": func(p peer) {
			p.respond("initialize", everything)
			p.fail("session/load", -32603, "Internal error")
		},
		"nothing replayed": func(p peer) {
			p.respond("initialize", everything)
			p.respond("session/load", `null`)
		},
		"another id": func(p peer) {
			p.respond("initialize", everything)
			p.chunk("agent_message_chunk", "Welcome")
			p.respond("session/load", `{"sessionId":"other"}`)
		},
	} {
		p := start(t, acp.Driver{}, agent.Launch{SessionID: "s"})
		p.say("hello")
		play(p)
		assert.Equal(t, 1, p.Rejections, name)
		assert.Empty(t, p.Sessions, name)
		assert.Empty(t, p.Ends, name)
		assert.NotContains(t, strings.Join(p.Written, ""), "hello", name)
	}
}

func TestAMissingLoginCostsNoConversation(t *testing.T) {
	p := start(t, acp.Driver{}, agent.Launch{SessionID: "s"})
	p.say("hello")
	p.respond("initialize", everything)
	p.fail("session/load", -32000, "Authentication required")
	p.fail("session/new", -32000, "Authentication required")
	require.True(t, p.InputClosed)
	p.Exited(proc.Exit{})
	assert.Zero(t, p.Rejections)
	assert.Equal(t, event.CodeNotLoggedIn, p.end().Error.Code)
}

func TestWhatTheAgentLacksIsSaid(t *testing.T) {
	p := start(t, acp.Driver{}, agent.Launch{OneShot: true, MCPServers: map[string]agent.MCPServer{"docs": {Type: "sse", URL: "http://127.0.0.1/"}}})
	p.say("hello")
	p.respond("initialize", everything)
	assert.Contains(t, p.end().Error.Message, `"docs"`)

	p = start(t, acp.Driver{}, agent.Launch{})
	p.Send(agent.Message{Attachments: []event.Attachment{{Data: []byte("GIF89a")}}})
	p.respond("initialize", `{"protocolVersion":1}`)
	p.respond("session/new", `{"sessionId":"s"}`)
	assert.Equal(t, event.CodeUnsupported, p.end().Error.Code)
}

func TestFailuresHaveTheirOwnCodes(t *testing.T) {
	for code, want := range map[int]string{401: event.CodeNotLoggedIn, 429: event.CodeRateLimited, 400: event.CodeModelError} {
		p := prompted(t, acp.Driver{}, agent.Launch{})
		p.fail("session/prompt", code, "no")
		assert.Equal(t, want, p.end().Error.Code)
	}
	p := prompted(t, acp.Driver{}, agent.Launch{})
	p.respond("session/prompt", `{"stopReason":"refusal"}`)
	assert.Equal(t, event.CodeModelError, p.end().Error.Code)
}

func TestUsageExcludesTheCacheHoweverItIsCounted(t *testing.T) {
	for _, usage := range []string{
		`"inputTokens":70,"outputTokens":12,"totalTokens":112`,
		`"inputTokens":100,"outputTokens":12,"totalTokens":112`,
		`"inputTokens":100,"outputTokens":12,"thoughtTokens":5,"totalTokens":112`,
		`"inputTokens":100,"outputTokens":7,"thoughtTokens":5,"totalTokens":112`,
		`"inputTokens":70,"outputTokens":7,"thoughtTokens":5,"totalTokens":112`,
	} {
		p := prompted(t, acp.Driver{}, agent.Launch{})
		p.respond("session/prompt", `{"stopReason":"end_turn","usage":{"cachedReadTokens":30,`+usage+`}}`)
		assert.Equal(t, event.Usage{InputTokens: 70, OutputTokens: 12, CacheReadTokens: 30}, p.end().Spend.Total(), usage)
	}
}

func TestACumulativeCostIsCountedOnceAcrossProcesses(t *testing.T) {
	turn := func(p peer, total string) float64 {
		p.update("usage_update", `"used":5,"size":9,"cost":{"currency":"USD","amount":`+total+`}`)
		p.respond("session/prompt", endTurn)
		return p.end().Spend.Total().Cost()
	}
	first := prompted(t, acp.Driver{}, agent.Launch{})
	assert.InDelta(t, 0.1, turn(first, "0.1"), 1e-9)
	first.say("more")
	assert.InDelta(t, 0.2, turn(first, "0.3"), 1e-9)
	assert.Equal(t, event.ContextFill{Used: 5, Size: 9}, first.Fill)

	second := start(t, acp.Driver{}, agent.Launch{SessionID: "s", Memo: first.Memo})
	second.say("more")
	second.respond("initialize", `{"protocolVersion":1,"agentCapabilities":{"sessionCapabilities":{"resume":{}}}}`)
	second.respond("session/resume", `{}`)
	assert.InDelta(t, 0.4, turn(second, "0.7"), 1e-9)
}

func TestNeitherSideWaitsOnALineThatWasNotUnderstood(t *testing.T) {
	p := prompted(t, acp.Driver{}, agent.Launch{})
	p.Stdout("Starting up...", "", `{"id":7,"method":"fs/read_text_file"}`)
	assert.Len(t, p.Unknown, 2)
	assert.EqualValues(t, -32601, p.last().Get("error.code").Int())
	p.Line(proc.Line{Text: `{"id":8,"method":"session/request_permission","params":{"x":"aaa`, Dropped: 1 << 30})
	assert.EqualValues(t, 8, p.last().Get("id").Int())
	p.Line(proc.Line{Text: `{"id":3,"result":{"x":"aaa`, Dropped: 1 << 30})
	assert.Equal(t, event.CodeOutputLost, p.end().Error.Code)
}

func TestStricterModeAndPlanUpdateInMidTurn(t *testing.T) {
	const edit = `"toolCallId":"c","kind":"edit","locations":[{"path":"` + project + `/a"}]`
	editing := agent.Launch{Settings: agent.Settings{PermissionMode: agent.ModeAcceptEdits}}
	p := prompted(t, acp.Driver{}, editing)
	assert.Equal(t, "once", p.ask(edit))
	require.True(t, p.SwitchMode(agent.ModeDefault))
	assert.Empty(t, p.ask(edit))
	assert.False(t, prompted(t, acp.Gemini(), editing).SwitchMode(agent.ModePlan))

	p.update("plan", `"entries":[{"content":"Crack","status":"completed"},{"content":"Eat","status":"pending"}]`)
	assert.Equal(t, []event.Todo{{Text: "Crack", Status: event.TodoCompleted}, {Text: "Eat", Status: event.TodoPending}}, p.Checklist)
}
