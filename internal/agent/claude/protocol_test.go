package claude

import (
	"encoding/json"
	"fmt"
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

const (
	sessionID = "11111111-1111-4111-8111-111111111111"
	initFrame = `{"type":"system","subtype":"init","session_id":"` + sessionID + `"}`
	idleFrame = `{"type":"system","subtype":"session_state_changed","state":"idle"}`
	busyFrame = `{"type":"system","subtype":"session_state_changed","state":"running"}`
	oneTask   = `{"type":"system","subtype":"background_tasks_changed","tasks":[{"task_id":"a"}]}`
	noTasks   = `{"type":"system","subtype":"background_tasks_changed","tasks":[]}`
	unasked   = `,"origin":{"kind":"task-notification"}`
)

func success(text, more string) string {
	return `{"subtype":"success","is_error":false,"num_turns":1,"result":"` + text + `","type":"result"` +
		`,"model_usage_since_last_result":{"m":{"inputTokens":100,"outputTokens":20,"costUSD":0.5}}` + more + `}`
}

func says(text string) string {
	return `{"type":"assistant","message":{"id":"msg_1","model":"m","content":[{"type":"text","text":"` + text +
		`"}],"usage":{"input_tokens":100,"output_tokens":1}},"parent_tool_use_id":null,"session_id":"` + sessionID + `"}`
}

func streamed(ev string) string { return `{"type":"stream_event","event":` + ev + `}` }

func textDelta(text string) string {
	return streamed(`{"type":"content_block_delta","delta":{"type":"text_delta","text":"` + text + `"}}`)
}

func messageStart(id string) string {
	return streamed(`{"type":"message_start","message":{"id":"` + id + `","model":"m","usage":{"input_tokens":100,"output_tokens":1}}}`)
}

func asks(tool, input string) string {
	return `{"type":"control_request","request_id":"r","request":{"subtype":"can_use_tool","tool_name":"` + tool + `","input":` + input + `}}`
}

func lastWritten(d *agenttest.Dialogue, path string) gjson.Result {
	return gjson.Get(d.Written[len(d.Written)-1], path)
}

// send sends a message, and returns a maker of its receipts.
func send(d *agenttest.Dialogue, id string) func(state string) string {
	d.Send(agent.Message{ID: id, Text: "text of " + id})
	uuid := lastWritten(d, "uuid").Str
	return func(state string) string {
		return `{"type":"command_lifecycle","command_uuid":"` + uuid + `","state":"` + state + `"}`
	}
}

// begin returns a dialogue in its first turn.
func begin(t *testing.T, launch agent.Launch) *agenttest.Dialogue {
	d := agenttest.Start(t, Driver{}, launch)
	receipt := send(d, "first")
	d.Stdout(busyFrame, receipt("queued"), receipt("started"), initFrame)
	return d
}

func TestARetriedStreamRefillsItsItemAndEachMessageCountsOnce(t *testing.T) {
	d := begin(t, agent.Launch{})
	d.Stdout(messageStart("msg_0"), textDelta("lost"), `{"type":"system","subtype":"api_retry","attempt":1,"error":"unknown"}`)
	assert.Empty(t, d.Unfinished)
	assert.Equal(t, event.ReasonRetrying, d.Delays[0].Code)

	d.Stdout(messageStart("msg_1"), textDelta("kept"))
	item := d.Unfinished[0]
	d.Stdout(says("kept"), says(`and \"more\"`), streamed(`{"type":"message_delta","usage":{"output_tokens":20}}`))
	texts := d.OfType(event.TypeText)
	assert.Equal(t, []string{"kept", `and "more"`}, d.Texts(event.TypeText))
	assert.Equal(t, []string{item, ""}, []string{texts[0].Item, texts[1].Item})
	assert.Equal(t, event.Spend{"m": {InputTokens: 200, OutputTokens: 21}}, d.SpentSoFar)
	assert.Equal(t, int64(120), d.Fill.Used)
	assert.Empty(t, d.Unknown)
}

func TestAMessageCancelledInTheQueueEndsItsTurnWithoutAResult(t *testing.T) {
	d := begin(t, agent.Launch{})
	late := send(d, "late")
	d.Cancel()
	d.Stdout(late("queued"), success("done", ""))
	require.Len(t, d.Ends, 1)
	assert.Equal(t, []string{"late"}, d.Ends[0].Unanswered)

	d.Stdout(late("cancelled"), idleFrame)
	require.Len(t, d.Ends, 2)
	assert.Equal(t, event.StatusCancelled, d.Ends[1].Status)
}

func TestIdleFromTheLastTurnDoesNotEndTheNext(t *testing.T) {
	d := begin(t, agent.Launch{})
	d.Stdout(success("done", ""))
	send(d, "second")
	d.Stdout(idleFrame)
	assert.Len(t, d.Ends, 1)
}

func TestAFinishedTaskCountsUntilItsTurnBeginsOrTheCLIIsIdle(t *testing.T) {
	d := begin(t, agent.Launch{})
	d.Stdout(oneTask, success("started", ""), idleFrame, noTasks)
	assert.Equal(t, 1, d.Tasks)
	d.Stdout(busyFrame, initFrame)
	assert.Equal(t, []string{"BeginTurn", "Background"}, d.Calls[len(d.Calls)-2:])
	assert.Zero(t, d.Tasks)

	d.Stdout(oneTask, noTasks, success("told in the same turn", unasked))
	assert.Equal(t, 1, d.Tasks)
	d.Stdout(idleFrame)
	assert.Zero(t, d.Tasks)
	assert.Len(t, d.Ends, 2)
}

func TestABackgroundSubagentThatIsCutKeepsItsTokens(t *testing.T) {
	for name, before := range map[string]func(*agenttest.Dialogue){
		"at work":                func(*agenttest.Dialogue) {},
		"done, and not yet told": func(d *agenttest.Dialogue) { d.Stdout(noTasks) },
		"as a turn begins":       func(d *agenttest.Dialogue) { send(d, "second") },
	} {
		d := begin(t, agent.Launch{})
		d.Stdout(oneTask, success("started", ""), strings.Replace(says("working"), "null", `"call"`, 1))
		before(d)
		assert.Zero(t, d.Begun, name)
		d.Exited(proc.Exit{Code: 143})
		assert.Equal(t, 1, d.Begun, name)
		assert.Equal(t, int64(101), d.SpentSoFar.Total().Tokens(), name)
	}
}

func TestARunWithABackgroundTaskEndsOnceWithEverythingSpent(t *testing.T) {
	d := begin(t, agent.Launch{OneShot: true})
	assert.True(t, d.InputClosed)
	d.Stdout(oneTask, noTasks, initFrame, success("started", `,"permission_denials":[{"tool_name":"Bash"}]`), success("finished", unasked), idleFrame)
	assert.Empty(t, d.Ends)
	d.Exited(proc.Exit{})
	require.Len(t, d.Ends, 1)
	assert.Equal(t, "finished", d.Ends[0].Text)
	assert.Equal(t, []event.Denial{{Tool: "Bash", ToolKind: event.ToolCommand}}, d.Ends[0].Denied)
	assert.Equal(t, event.Usage{InputTokens: 200, OutputTokens: 40, CostUSD: event.Dollars(1)}, d.Ends[0].Spend.Total())
}

func TestARunThatTimesOutWaitingForItsTaskIsNoSuccess(t *testing.T) {
	d := begin(t, agent.Launch{OneShot: true})
	d.Stdout(oneTask, success("started", ""))
	d.Exited(proc.Exit{Code: -1, Signal: "SIGKILL", TimedOut: true})
	assert.Empty(t, d.Ends)
	assert.Equal(t, event.Dollars(0.5), d.SpentSoFar.Total().CostUSD)
}

func TestASubscriptionLimitSaysWhenItLifts(t *testing.T) {
	d := begin(t, agent.Launch{})
	d.Stdout(`{"type":"rate_limit_event","rate_limit_info":{"status":"allowed","resetsAt":1}}`,
		`{"type":"rate_limit_event","rate_limit_info":{"status":"rejected","resetsAt":1798180036,"rateLimitType":"five_hour"}}`,
		`{"type":"assistant","message":{"model":"<synthetic>","content":[{"type":"text","text":"Limit"}]},"error":"rate_limit"}`,
		`{"type":"result","subtype":"success","is_error":true,"result":"Limit"}`)
	assert.Equal(t, &event.Error{Code: event.CodeRateLimited, Message: "Limit", Until: new(time.Unix(1798180036, 0).UTC())}, d.Ends[0].Error)
	assert.Equal(t, []string{"The five hour limit has been reached."}, d.Texts(event.TypeNotice))
	assert.Equal(t, d.Ends[0].Error.Until, d.OfType(event.TypeNotice)[0].Until)
	assert.Len(t, d.Events, 1)
}

func TestAFallbackIsANoticeAndTheTurnNamesTheModelThatAnswered(t *testing.T) {
	d := begin(t, agent.Launch{Settings: agent.Settings{Model: "asked"}})
	d.Stdout(`{"type":"system","subtype":"model_refusal_fallback","fallback_model":"m","content":"Switched to M."}`, says("done"), success("done", ""))
	assert.Equal(t, []string{"Switched to M."}, d.Texts(event.TypeNotice))
	assert.Equal(t, "m", d.Ends[0].Model)
}

func TestTextThatWaitsForTheVersionKeepsItsPlaceAndCanBeCancelled(t *testing.T) {
	const version = `{"type":"control_response","response":{"subtype":"success","request_id":"get_binary_version-1","response":{"version":"2.1.248"}}}`
	for _, cancel := range []bool{false, true} {
		d := agenttest.Start(t, Driver{}, agent.Launch{})
		d.Send(agent.Message{ID: "a", Text: "@file", Literal: true})
		d.Send(agent.Message{ID: "b", Text: "next"})
		want := `["@file","next"]`
		if cancel {
			d.Cancel()
			require.Len(t, d.Ends, 1)
			want = `[]`
		}
		d.Stdout(version)
		assert.JSONEq(t, want, gjson.Get("["+strings.Join(d.Written, ",")+"]", "#.message.content").Raw)
	}
}

func TestEveryControlRequestGetsAnAnswer(t *testing.T) {
	d := begin(t, agent.Launch{Settings: agent.Settings{PermissionMode: agent.ModePlan}})
	d.Stdout(asks("mcp__belay__subagents", "{}"))
	assert.Equal(t, "allow", lastWritten(d, "response.response.behavior").Str)
	d.Line(proc.Line{Text: asks("Write", `{"content":"xx`), Dropped: 70 << 20})
	assert.Equal(t, "deny", lastWritten(d, "response.response.behavior").Str)
	d.Stdout(`{"type":"control_request","request_id":"r","request":{"subtype":"new_kind"}}`)
	assert.Equal(t, "error", lastWritten(d, "response.subtype").Str)
	assert.Empty(t, d.Requests)

	d.Stdout(asks("AskUserQuestion", `{"questions": [{"question": "<Which>?"}]}`))
	d.Answer("r", agent.Answer{Allow: true, Answers: map[string]string{"<Which>?": "This"}})
	assert.JSONEq(t, `{"questions":[{"question":"<Which>?"}],"answers":{"<Which>?":"This"}}`, lastWritten(d, "response.response.updatedInput").Raw)
}

func TestAllowAlwaysCoversNoMoreThanItSeemsTo(t *testing.T) {
	for call, rule := range map[[2]string]string{
		{"Bash", `{"command":"go test"}`}:                       "Bash go test",
		{"Write", `{"file_path":"/project/a.go"}`}:              "edit",
		{"Edit", `{"file_path":"/project/x/b.go"}`}:             "edit",
		{"Edit", `{"file_path":"/project/.git/config"}`}:        "edit /project/.git/config",
		{"Edit", `{"file_path":"/project/../etc/hosts"}`}:       "edit /project/../etc/hosts",
		{"Edit", `{"file_path":"/project2/a.go"}`}:              "edit /project2/a.go",
		{"WebFetch", `{"url":"https://example.com/page?x=y#"}`}: "WebFetch example.com",
	} {
		assert.Equal(t, rule, ruleFor(gjson.Parse(asks(call[0], call[1])).Get("request"), "/project"))
	}
}

func TestMessageIDsOfTwoProcessesNeverCollide(t *testing.T) {
	a, b := agenttest.Start(t, Driver{}, agent.Launch{}), agenttest.Start(t, Driver{}, agent.Launch{})
	assert.NotEqual(t, send(a, "1")("queued"), send(b, "1")("queued"))
}

func TestSecretsAndPromptsStayOutOfArgv(t *testing.T) {
	d := agenttest.Start(t, Driver{}, agent.Launch{
		Settings:   agent.Settings{SystemPrompt: "secret"},
		MCPServers: map[string]agent.MCPServer{agent.ToolServer: {URL: "http://127.0.0.1/secret", Headers: map[string]string{"Authorization": "secret"}}},
		OnlyTools:  []string{},
	})
	args := strings.Join(d.Invocation.Args, "|")
	assert.NotContains(t, args, "secret")
	assert.Contains(t, args, "--allowedTools|mcp__belay|--tools||")
	assert.Equal(t, "http", gjson.GetBytes(d.Invocation.Files["mcp.json"], "mcpServers.belay.type").Str)

	_, _, err := Driver{}.Prepare(agent.Launch{Settings: agent.Settings{PermissionMode: agent.ModeBypass}, Privileged: true})
	assert.ErrorContains(t, err, "root")
}

// totalled is the result of a CLI that reports running totals only. A token costs a cent.
func totalled(turn, total int, withTokens bool) string {
	frame := fmt.Sprintf(`{"type":"result","subtype":"success","total_cost_usd":%v`, float64(total)/100)
	if withTokens {
		frame += fmt.Sprintf(`,"usage":{"input_tokens":%d},"modelUsage":{"m":{"inputTokens":%d,"costUSD":%v}}`, turn, total, float64(total)/100)
	}
	return frame + "}"
}

func TestRunningTotalsAreCountedOnceAcrossAResume(t *testing.T) {
	orderly, killed := proc.Exit{Code: 143}, proc.Exit{Code: -1, Signal: "SIGKILL"}
	for name, c := range map[string]struct {
		exit       proc.Exit
		reads      int
		withTokens bool
	}{
		"they go on":                           {orderly, 70, true},
		"they go on, even after a kill":        {killed, 70, true},
		"they start again":                     {orderly, 40, true},
		"they fall back after a kill":          {killed, 40, true},
		"a cost alone goes on":                 {orderly, 70, false},
		"a cost alone falls back after a kill": {killed, 40, false},
	} {
		t.Run(name, func(t *testing.T) {
			first := begin(t, agent.Launch{})
			first.Stdout(totalled(10, 10, c.withTokens), initFrame, totalled(20, 30, c.withTokens))
			first.Exited(c.exit)
			second := begin(t, agent.Launch{SessionID: sessionID, Memo: first.Memo})
			second.Stdout(totalled(40, c.reads, c.withTokens))

			var costs []float64
			for _, end := range append(first.Ends, second.Ends...) {
				costs = append(costs, end.Spend.Total().Cost())
			}
			assert.Equal(t, []float64{0.1, 0.2, 0.4}, costs)
		})
	}
}

func TestAnAdoptedConversationsPastIsNotCharged(t *testing.T) {
	d := begin(t, agent.Launch{SessionID: sessionID})
	d.Stdout(totalled(40, 940, true))
	assert.Equal(t, event.Usage{InputTokens: 40, CostUSD: event.Dollars(0.4), Estimated: true}, d.Ends[0].Spend.Total())
}

func FuzzOutput(f *testing.F) {
	f.Add(strings.Join([]string{initFrame, messageStart("a"), textDelta("x"), says("x"), oneTask, success("x", ""), noTasks, idleFrame}, "\n"), false)
	f.Add(asks("AskUserQuestion", "null")+"\n"+asks("MultiEdit", `{"edits":[{}]}`)+"\n"+totalled(1, 2, true), true)
	f.Add(`{"type":"user","message":{"content":[{"type":"tool_result","content":[{"type":"image"},1]}]}}`+"\n"+says("\xff")[:90], false)
	f.Fuzz(func(t *testing.T, output string, oneShot bool) {
		d := agenttest.Start(t, Driver{}, agent.Launch{SessionID: sessionID, OneShot: oneShot})
		send(d, "first")
		for line := range strings.SplitSeq(output, "\n") {
			if d.Line(proc.Line{Text: line}) && d.Rejections == 0 {
				require.True(t, json.Valid([]byte(strings.ToValidUTF8(line, "\uFFFD"))), "a line that is not JSON was taken for a frame")
			}
		}
		for _, request := range d.Requests {
			d.Answer(request.ID, agent.Answer{Allow: true, Answers: map[string]string{"q": "a"}})
		}
		d.Exited(proc.Exit{})
		_, err := json.Marshal([]any{d.Events, d.Ends, d.Requests, d.SpentSoFar})
		require.NoError(t, err)
	})
}

// quietSink takes events, and nothing else, at no cost.
type quietSink struct{ agenttest.Recorder }

func (*quietSink) Event(event.Event) {}

func BenchmarkTextFrame(b *testing.B) {
	_, p, err := Driver{}.Prepare(agent.Launch{})
	require.NoError(b, err)
	line, sink := proc.Line{Text: says(strings.Repeat("lorem ipsum ", 23))}, new(quietSink)
	b.SetBytes(int64(len(line.Text)))
	b.ReportAllocs()
	for b.Loop() {
		p.Line(sink, line)
	}
}
