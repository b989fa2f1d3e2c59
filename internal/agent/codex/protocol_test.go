package codex

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/agent/agenttest"
	"github.com/belay/belay/internal/event"
	"github.com/belay/belay/internal/proc"
)

const threadID = "01a2abe1-32b5-7fb3-b5c7-0e50571ed3c0"

func FuzzProtocol(f *testing.F) { agenttest.Fuzz(f, Driver{}) }

// server plays Codex by hand, for what the real one cannot be made to say.
type server struct {
	*agenttest.Dialogue
	t *testing.T
}

// call returns the driver's latest call of a method.
func (s server) call(method string) gjson.Result {
	s.t.Helper()
	for _, line := range slices.Backward(s.Written) {
		if gjson.Get(line, "method").Str == method {
			return gjson.Parse(line)
		}
	}
	require.Fail(s.t, "no call of "+method)
	return gjson.Result{}
}

func (s server) respond(method, outcome string) {
	s.t.Helper()
	s.Stdout(fmt.Sprintf(`{"id":%d,%s}`, s.call(method).Get("id").Int(), outcome))
}

func (s server) notify(method, fields string) {
	s.Stdout(fmt.Sprintf(`{"method":%q,"params":{"threadId":%q,%s}}`, method, threadID, fields))
}

func (s server) lastWritten() string { return s.Written[len(s.Written)-1] }

// opening returns a server that has been asked to open the conversation.
func opening(t *testing.T, launch agent.Launch) server {
	s := server{agenttest.Start(t, Driver{}, launch), t}
	s.Send(agent.Message{Text: "hello"})
	s.respond("initialize", `"result":{}`)
	s.respond("config/read", `"result":{"config":{"model":"usual"}}`)
	s.respond("skills/list", `"result":{}`)
	return s
}

// working returns a server in the turn t1.
func working(t *testing.T, launch agent.Launch) server {
	s := opening(t, launch)
	s.respond("thread/start", `"result":{"thread":{"id":"`+threadID+`"},"model":"usual","cwd":"/w"}`)
	s.respond("turn/start", `"result":{"turn":{"id":"t1"}}`)
	s.notify("turn/started", `"turn":{"id":"t1"}`)
	return s
}

func TestResumeIsRejected(t *testing.T) {
	for name, outcome := range map[string]string{
		"missing":       `"error":{"code":-32600,"message":"no rollout found for thread id x"}`,
		"unreadable":    `"error":{"code":-32603,"message":"failed to read thread: failed to read session metadata"}`,
		"orphaned fork": `"error":{"code":-32600,"message":"invalid paginated history lineage for x: missing source rollout"}`,
		"another":       `"result":{"thread":{"id":"other","preview":"hi"}}`,
		"blank":         `"result":{"thread":{"id":"` + threadID + `","preview":""},"turnsBackwardsCursor":null}`,
	} {
		s := opening(t, agent.Launch{SessionID: threadID})
		s.respond("thread/resume", outcome)
		assert.Equal(t, "RejectResume", s.Calls[len(s.Calls)-1], name)
		assert.Empty(t, s.Sessions, name)
		assert.Empty(t, s.Ends, name)
	}
}

func TestConversationOpenElsewhereIsNotLost(t *testing.T) {
	s := opening(t, agent.Launch{SessionID: threadID})
	s.respond("thread/resume", `"error":{"code":-32600,"message":"thread x already has an active writer"}`)
	assert.Zero(t, s.Rejections)
	assert.Equal(t, event.CodeRefused, s.Ends[0].Error.Code)
	assert.Contains(t, s.Ends[0].Error.Message, "open in another program")

	s.Send(agent.Message{Text: "now"})
	s.respond("thread/resume", `"result":{"thread":{"id":"`+threadID+`","preview":"hi"}}`)
	assert.JSONEq(t, `[{"type":"text","text":"now"}]`, s.call("turn/start").Get("params.input").Raw)
}

func TestSteerThatArrivesAsTheTurnEnds(t *testing.T) {
	s := working(t, agent.Launch{})
	s.Send(agent.Message{Text: "also"})
	s.notify("turn/completed", `"turn":{"id":"t1","status":"completed"}`)
	s.respond("turn/start", `"result":{"turn":{"id":"t2"}}`)
	s.notify("turn/started", `"turn":{"id":"t2"}`)
	assert.Empty(t, s.Ends)
	s.notify("turn/completed", `"turn":{"id":"t2","status":"completed"}`)
	assert.Len(t, s.Ends, 1)
	assert.Zero(t, s.Begun)
}

func TestCancelFindsACommandThatWasNotAnnounced(t *testing.T) {
	s := working(t, agent.Launch{})
	s.Cancel()
	s.notify("turn/completed", `"turn":{"id":"t1","status":"interrupted"}`)
	s.respond("thread/backgroundTerminals/list", `"result":{"data":[{"itemId":"c","processId":"7","command":"sleep 9"}]}`)
	assert.Equal(t, "7", s.call("thread/backgroundTerminals/terminate").Get("params.processId").Str)
	assert.Empty(t, s.Ends)
	s.respond("thread/backgroundTerminals/terminate", `"result":{}`)
	assert.Equal(t, event.StatusCancelled, s.Ends[0].Status)
	require.Len(t, s.Events, 2)
	assert.JSONEq(t, `{"command":"sleep 9"}`, string(s.Events[0].Input))
	assert.True(t, s.Events[1].IsError)
}

func TestSettingsChangeBetweenTurns(t *testing.T) {
	s := working(t, agent.Launch{Settings: agent.Settings{Model: "chosen", PermissionMode: agent.ModeBypass}})
	s.notify("turn/completed", `"turn":{"id":"t1","status":"completed"}`)
	assert.False(t, s.Apply(agent.Settings{SystemPrompt: "new"}))
	require.True(t, s.Apply(agent.Settings{PermissionMode: agent.ModePlan}))
	s.Send(agent.Message{Text: "next"})
	assert.JSONEq(t, `["usual","readOnly"]`, s.call("turn/start").Get("params.[model,sandboxPolicy.type]").Raw)
}

func TestRateLimitSaysWhenItLifts(t *testing.T) {
	s := working(t, agent.Launch{})
	s.notify("account/rateLimits/updated", `"rateLimits":{"primary":{"usedPercent":100,"resetsAt":1800000000},"secondary":{"usedPercent":40,"resetsAt":1900000000}}`)
	s.notify("turn/completed", `"turn":{"id":"t1","status":"failed","error":{"message":"no more","codexErrorInfo":"usageLimitExceeded"}}`)
	assert.Equal(t, &event.Error{Code: event.CodeRateLimited, Message: "no more", Until: new(time.Unix(1800000000, 0).UTC())}, s.Ends[0].Error)
}

func TestOnlyAPlainReadGoesUnasked(t *testing.T) {
	for fields, asks := range map[string]bool{
		`"command":"/bin/bash -lc 'ls -l'","cwd":"/w"`:                               false,
		`"command":"./bash -lc ls","cwd":"/w"`:                                       true,
		`"command":"/bin/bash -lc ls","cwd":"/etc"`:                                  true,
		`"command":"/bin/bash -lc ls","cwd":"/w","kind":"writeStdin"`:                true,
		`"command":"/bin/bash -lc ls","networkApprovalContext":{"host":"a.invalid"}`: true,
	} {
		s := working(t, agent.Launch{})
		s.Stdout(`{"id":0,"method":"` + askCommand + `","params":{` + fields + `}}`)
		assert.Equal(t, asks, len(s.Requests) == 1, fields)
		assert.Equal(t, !asks, strings.Contains(s.lastWritten(), `"accept"`), fields)
	}
}

func TestMovingAFileOutAsks(t *testing.T) {
	s := working(t, agent.Launch{Settings: agent.Settings{PermissionMode: agent.ModeAcceptEdits}})
	s.notify("item/started", `"item":{"type":"fileChange","id":"c","changes":[{"path":"/w/a","kind":{"type":"update","move_path":"/b"},"diff":"@@"}]}`)
	s.Stdout(`{"id":0,"method":"` + askPatch + `","params":{"itemId":"c"}}`)
	s.respond("command/exec", `"result":{"exitCode":0}`)
	require.Len(t, s.Requests, 1)
	assert.Equal(t, []event.Edit{{Path: "/w/a", Diff: "@@"}}, s.Requests[0].Edits)
	assert.NotEqual(t, "edits", s.Requests[0].Rule)
}

func TestQuestionsAreAnsweredByTheirIDs(t *testing.T) {
	s := working(t, agent.Launch{})
	s.Stdout(`{"id":7,"method":"` + askQuestions + `","params":{"questions":[{"id":"q","header":"H","question":"Which?","options":[{"label":"A"}]}]}}`)
	assert.JSONEq(t, `{"questions":[{"question":"Which?","header":"H","options":[{"label":"A"}]}]}`, string(s.Requests[0].Input))
	s.Answer("7", agent.Answer{Allow: true, Answers: map[string]string{"Which?": "A"}})
	assert.JSONEq(t, `{"id":7,"result":{"answers":{"q":{"answers":["A"]}}}}`, s.lastWritten())
}

func TestLostLinesLeaveNobodyWaiting(t *testing.T) {
	s := working(t, agent.Launch{})
	s.Line(proc.Line{Text: `{"method":"` + askCommand + `","id":3,"params":{"command":"xx`, Dropped: proc.MaxLine + 1})
	assert.Equal(t, "3", gjson.Get(s.lastWritten(), "id").Raw)
	s.Line(proc.Line{Text: `{"method":"turn/completed","params":{"threadId":"` + threadID + `","turn":{"id":"t1","items":[{"text":"xx`, Dropped: proc.MaxLine + 1})
	assert.Equal(t, event.CodeOutputLost, s.Ends[0].Error.Code)
}

func TestAnswerMustFitItsSchema(t *testing.T) {
	for answer, status := range map[string]event.Status{"4": event.StatusOK, "four": event.StatusError, "[4]": event.StatusError} {
		s := working(t, agent.Launch{JSONSchema: []byte(`{"$schema":"http://json-schema.org/draft-04/schema#","type":"integer"}`)})
		s.notify("item/completed", `"item":{"type":"agentMessage","id":"m","text":"`+answer+`"}`)
		s.notify("turn/completed", `"turn":{"id":"t1","status":"completed"}`)
		assert.Equal(t, status, s.Ends[0].Status, answer)
	}
}

func TestNoiseIsShownOnceOrNever(t *testing.T) {
	first := working(t, agent.Launch{})
	first.notify("warning", `"message":"careful"`)
	first.notify("warning", `"message":"careful"`)
	second := working(t, agent.Launch{Memo: first.Memo})
	second.notify("warning", `"message":"careful"`)
	assert.Len(t, append(first.Events, second.Events...), 1)

	first.Stderr("\x1b[2m2026-01-01T00:00:00Z\x1b[0m \x1b[31mERROR\x1b[0m \x1b[2mcodex_app_server\x1b[0m\x1b[2m:\x1b[0m careful", "    more of it", "panicked")
	first.Stdout("a sentence")
	assert.Equal(t, []proc.Line{{Text: "panicked", Stderr: true}, {Text: "a sentence"}}, first.Unknown)
}

func TestAddressOfAnMCPServerStaysSecret(t *testing.T) {
	const url = "http://127.0.0.1/mcp?key=secret"
	s := opening(t, agent.Launch{MCPServers: map[string]agent.MCPServer{"docs": {URL: url}}})
	s.respond("thread/start", `"error":{"code":-32603,"message":"MCP: cannot reach `+url+`"}`)
	assert.Equal(t, "Codex refused: MCP: cannot reach [a setting of docs]", s.Ends[0].Error.Message)
}

func TestSettingsThatCannotBeHonoured(t *testing.T) {
	for field, launch := range map[string]agent.Launch{
		"tools:":           {OnlyTools: []string{"Read"}},
		"allowed_tools:":   {AllowedTools: []string{"Edit(src/*)"}},
		"mcp_servers:":     {MCPServers: map[string]agent.MCPServer{"old": {Type: "sse"}}},
		"permission_mode:": {Settings: agent.Settings{PermissionMode: "loose"}},
	} {
		_, _, err := Driver{}.Prepare(launch)
		assert.ErrorContains(t, err, field)
	}
	assert.Error(t, Driver{}.CheckSessionID("my-thread"))
}

func TestRefusedSteerBeginsTheNextTurn(t *testing.T) {
	s := working(t, agent.Launch{})
	s.notify("item/completed", `"item":{"type":"userMessage"}`)
	s.Send(agent.Message{ID: "steer", Text: "also"})
	s.respond("turn/start", `"error":{"code":-32600,"message":"cannot steer a review turn"}`)
	written := len(s.Written)
	s.notify("turn/completed", `"turn":{"id":"t1","status":"completed"}`)
	require.Len(t, s.Written, written+1)
	assert.Equal(t, "also", s.call("turn/start").Get("params.input.0.text").Str)
	assert.Empty(t, s.Ends)
	assert.NotContains(t, s.Took, "steer")

	s.respond("turn/start", `"result":{"turn":{"id":"t2"}}`)
	s.notify("item/completed", `"item":{"type":"userMessage","clientId":"steer"}`)
	s.notify("turn/completed", `"turn":{"id":"t2","status":"completed"}`)
	assert.Contains(t, s.Took, "steer")
	assert.Len(t, s.Ends, 1)
}

func TestPlanInMidTurnRefusesWhatIsAskedAndWhatFollows(t *testing.T) {
	s := working(t, agent.Launch{AllowedTools: []string{"Bash(make)"}})
	ask := func(id int, script string) string {
		s.Stdout(fmt.Sprintf(`{"id":%d,"method":%q,"params":{"threadId":%q,"command":"/bin/sh -c %s"}}`, id, askCommand, threadID, script))
		return gjson.Get(s.lastWritten(), "result.decision").Str
	}
	ask(0, "deploy")
	assert.Equal(t, "accept", ask(1, "make"))
	require.True(t, s.SwitchMode(agent.ModePlan))
	assert.JSONEq(t, `{"id":0,"result":{"decision":"decline"}}`, s.lastWritten())
	assert.Equal(t, []string{"0"}, s.Withdrawn)
	assert.Equal(t, "decline", ask(2, "make"))
	assert.Equal(t, "accept", ask(3, "ls"))

	unasking := working(t, agent.Launch{Settings: agent.Settings{PermissionMode: agent.ModeBypass}})
	assert.False(t, unasking.SwitchMode(agent.ModePlan))
}
